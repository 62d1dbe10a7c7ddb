"""What a sheet says: settings as a user would type them, costs and differences."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum
from statistics import fmean
from typing import Any

from ...sampling.settings import Mode, Settings
from ..status.wording import summary
from ..trials.latents import streams
from ..trials.stages import Stage
from .column import Column, Columns
from .scales import single_cfg

PER_COLUMN = ("mode", "anderson")
ALWAYS_SHOWN = ("iterations", "safeguard_budget")


@dataclass(frozen=True)
class Figures:
    title: str  # the scale
    shared: str  # the settings of all columns
    captions: list[list[str]]  # for each column
    notes: list[str]
    scale_name: str

    def text(self, columns: Columns) -> str:
        lines = [f"{c.name}: {'; '.join(caption)}" for c, caption in zip(columns.all, self.captions, strict=True)]
        return "\n".join([f"{self.title}: {self.shared}", *lines, *self.notes])


def typed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.value if isinstance(value, Enum) else f"{value:g}"


def by_step(column: Column, name: str) -> dict[int, float]:
    """A field of `Record`, as its mean over seeds and batch items."""
    found = defaultdict(list)
    for step, record in (pair for run in column.runs for pair in run.records()):
        for value in filter(math.isfinite, getattr(record, name)):
            found[step].append(value)
    return {step: fmean(values) for step, values in found.items()}


def difference(column: Column, reference: Column) -> str:
    """The distance between their latents, as a share of the reference's spread."""
    pairs = [(streams(a)[0], streams(b)[0]) for a, b in zip(column.samples, reference.samples, strict=True)]
    share = fmean(float((a - b).square().mean().sqrt() / b.std().clamp(min=1e-12)) for a, b in pairs)
    return f"{share:.1%}" if math.isfinite(share) else "an unknown amount"


def cost(column: Column) -> str:
    calls, seconds = fmean(run.calls for run in column.runs), fmean(run.seconds for run in column.runs)
    return f"{calls:.0f} model calls, {seconds:.{1 if seconds >= 1 else 2}f} s"


def scale(columns: Columns, stages: Sequence[Stage]) -> tuple[str, str]:
    """Its name, and its setting in each stage."""
    embedded = [record.cfg[0] for _, record in columns.plain.runs[0].records() if record.embedded]
    if embedded:
        return "guidance", "guidance " + " then ".join(dict.fromkeys(f"{value:.4g}" for value in embedded))
    values = dict.fromkeys(single_cfg(stage.guider) for stage in stages)
    return "cfg", "the guider's cfg" if None in values else "cfg " + " then ".join(map(typed, values))


def rise(columns: Columns, stages: Sequence[Stage], name: str) -> str:
    """Over the projected range. It starts from the cfg as typed, which a patch such as CFGNorm keeps out of records."""
    added = by_step(columns.chosen, "added").values()
    if not any(added):
        return "not raised: nothing was added"
    starts = [
        record.cfg[0] if record.embedded else single_cfg(stage.guider)
        for stage, report in zip(stages, columns.plain.runs[0].reports, strict=True)
        for record in report.records
    ]
    if known := [start for start in starts if start is not None]:
        return f"raised to {name} {fmean(known) + fmean(added):.1f} on average"
    return f"raised by {fmean(added):.1f} on average"


def describe(columns: Columns, stages: Sequence[Stage], sampling: str) -> Figures:
    """`sampling` names the steps and the sampler."""
    (name, title), settings = scale(columns, stages), columns.chosen.settings
    shown = [
        f"{field.name} {typed(getattr(settings, field.name))}"
        for field in fields(Settings)
        if field.name in ALWAYS_SHOWN
        or (field.name not in PER_COLUMN and getattr(settings, field.name) != field.default)
    ]
    how = ["no projection", rise(columns, stages, name)]
    how += [", ".join(f"{key} {typed(getattr(c.settings, key))}" for key in PER_COLUMN) for c in columns.projected]
    captions = [[title, method, cost(column)] for column, method in zip(columns.all, how, strict=True)]
    for caption, column in zip(captions[1:], columns.all[1:], strict=True):
        caption.append(f"differs from CFG by {difference(column, columns.plain)}")
    outcome = summary([report for run in columns.chosen.runs for report in run.reports])
    notes = [f"{columns.chosen.name}: " + outcome.replace("\n", " ")]
    if exact := columns.by_mode.get(Mode.EXACT):
        fast, plain = (difference(column, exact) for column in (columns.by_mode[Mode.FAST], columns.plain))
        notes.append(f"fast differs from exact by {fast}, and plain CFG differs from exact by {plain}.")
    return Figures(title, ", ".join([sampling, *shown]), captions, notes, name)
