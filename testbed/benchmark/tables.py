"""Runs as Markdown tables."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cpuinfo
import torch

from sampling.settings import Mode

from . import statistics
from .projected import Projected
from .rivals import CFG
from .runs import Run
from .statistics import frechet, interval, share

Row = dict[str, str]


def hardware() -> str:
    processor = cpuinfo.get_cpu_info()["brand_raw"]
    return f"{os.cpu_count()} cores of an {processor}, Python {platform.python_version()}, PyTorch {torch.__version__}"


def markdown(rows: Sequence[Row]) -> str:
    names = max((list(row) for row in rows), key=len)
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def changes(run: Run, base: Run) -> list[torch.Tensor]:
    """The paired differences in prompts right, FD and burning."""
    return [share(run) - share(base), frechet(run) - frechet(base), share(run, "burnt") - share(base, "burnt")]


def verdicts(run: Run, base: Run) -> list[int]:
    """For each of `changes`: 1 if it is a gain beyond its interval, -1 if it is such a loss, and otherwise 0."""
    gains = [sign * samples for sign, samples in zip((1, -1, -1), changes(run, base), strict=True)]
    return [int(gain[0].sign()) * bool(gain[0].abs() > statistics.margin(gain)) for gain in gains]


@dataclass
class Table:
    """Each group's first run is what its others are compared with."""

    title: str
    groups: list[dict[str, Run]]
    note: str = ""

    def runs(self) -> list[Run]:
        return [run for group in self.groups for run in group.values()]

    def rows(self, group: dict[str, Run]) -> list[Row]:
        base, rows = next(iter(group.values())), []
        for name, run in group.items():
            right, distance, _ = changes(run, base)
            rows.append(
                {"Model": run.model, "Method": name, "cfg": f"{run.cfg:g}", "Calls": f"{statistics.calls(run):.3g}"}
                | {"Right, %": f"{share(run)[0]:.1f}", "Change": interval(right, "+.1f") * (run != base)}
                | {"FD": f"{frechet(run)[0]:.2f}", "FD change": interval(distance, "+.2f") * (run != base)}
                | {"Burnt, %": f"{share(run, 'burnt')[0]:.1f}"}
            )
        return rows

    def body(self) -> str:
        return markdown([row for group in self.groups for row in self.rows(group)])

    def section(self) -> str:
        sizes = " or ".join(f"{size:,}" for size in sorted({run.images for run in self.runs()}))
        facts = f"{sizes} images a row, in {self.runs()[0].precision}."
        return f"## {self.title}\n\n{' '.join([facts, self.note]).strip()}\n\n{self.body()}\n"


class Grid(Table):
    """Groups of a baseline and one run, as a line per model and schedule and a column per cfg."""

    def body(self) -> str:
        lines: dict[tuple[str, str], Row] = {}
        found: list[int] = []
        for group in self.groups:
            (_, base), (name, run) = group.items()
            found += (marks := verdicts(run, base))
            figures = zip(changes(run, base), ("+.1f", "+.1f", "+.1f"), marks, strict=True)
            cell = " / ".join(f"{value[0]:{form}}" + ("", " ▲", " ▼")[mark] for value, form, mark in figures)
            lines.setdefault((run.model, name), {"Model": run.model, "Steps": name})[f"cfg {run.cfg:g}"] = cell
        tally = f"Of {len(found)} figures, {found.count(1)} are gains and {found.count(-1)} are losses."
        return f"{markdown([*lines.values()])}\n\n{tally}"


class Distances(Table):
    """Runs of fast mode, against the same settings in exact mode and with plain CFG."""

    @staticmethod
    def twins(run: Run) -> list[Run]:
        assert isinstance(method := run.method, Projected)
        exact = Projected(replace(method.settings, mode=Mode.EXACT), method.sampler)
        return [run, replace(run, method=exact), replace(run, method=CFG(method.sampler))]

    def runs(self) -> list[Run]:
        return [twin for run in super().runs() for twin in self.twins(run)]

    def rows(self, group: dict[str, Run]) -> list[Row]:
        return [
            {"Model": run.model, "Case": name, "cfg": f"{run.cfg:g}"}
            | {"Calls": f"{statistics.calls(run):.3g}", "exact's calls": f"{statistics.calls(exact):.3g}"}
            | {"exact's effect, %": f"{statistics.effect(exact, plain):.1f}"}
            | {"Off": interval(statistics.off(run, exact, plain), ".2f")}
            for name, (run, exact, plain) in ((name, self.twins(run)) for name, run in group.items())
        ]
