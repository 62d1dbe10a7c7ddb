"""One method's results over all seeds, and its figures."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from torch import Tensor

from ..host.report import Record as StepRecord
from ..host.report import Report


@dataclass
class Column:
    name: str
    reports: list[Report] = field(default_factory=list)  # one per seed
    latents: list[Any] = field(default_factory=list)  # one per seed
    pictures: list[Tensor] = field(default_factory=list)  # one per seed and batch item

    def cost(self) -> str:
        seconds = fmean(report.seconds for report in self.reports)
        return f"{self.reports[0].steps} steps, {self.reports[0].calls} calls, {seconds:.1f} s"

    def by_step(self, name: str) -> dict[int, list[float]]:
        """A field of `StepRecord` for each projected step, over seeds and batch items."""
        steps = self.reports[0].records
        return {i: [value for report in self.reports for value in getattr(report.records[i], name)] for i in steps}

    def records(self) -> list[StepRecord]:
        return [record for report in self.reports for record in report.records.values()]

    def length(self) -> float:
        """The mean move, in first residuals."""
        return fmean(length for record in self.records() for length in record.length)

    def summary(self) -> str:
        pairs = [pair for r in self.records() for pair in zip(r.gap_before, r.gap_after, strict=True) if pair[0] > 0]
        if not pairs:
            return f"{self.name}: {self.cost()}."
        change = fmean(after / before - 1 for before, after in pairs)
        guarded = fmean(flag for record in self.records() for flag in record.guarded)
        return f"{self.name}: {self.cost()}, gap {change:+.1%} a step, safeguard on {guarded:.0%} of projections."
