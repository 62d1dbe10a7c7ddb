"""What a comparison says: settings as a user would type them, and each picture's scale, cost and difference."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ...sampling.settings import Mode, Settings
from ..host.branches import stated_scales
from ..status.report import Report
from ..status.wording import count, saving, summary
from ..trials.latents import streams
from .columns import Column, Columns, Result, Trial

ALWAYS_SHOWN = ("iterations", "mode", "safeguard_budget")
SETS_GUIDANCE = (
    "This model has a guidance input, so cfg_values sets guidance and cfg is 1. For real cfg, set unconditional to "
    "'negative prompt'."
)
MAY_BURN = "This model is made for cfg 1, and real cfg on top of its guidance can burn the picture."


@dataclass(frozen=True)
class Picture:
    column: Column
    latent: Tensor  # a batch of one
    scale: str  # such as "cfg 2 + 0.8"
    cost: str  # empty if it was not sampled
    same_as: Column | None  # further left


@dataclass(frozen=True)
class Block:
    """One seed and batch item: a row of pictures for each cfg value."""

    title: str
    rows: list[list[Picture]]


def typed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value.value if isinstance(value, Enum) else f"{value:g}"


def scale(columns: Columns, trial: Trial) -> tuple[str, str]:
    """Its name, and its setting in each stage. A guider's several scales have slashes between them."""
    run = next(iter(trial.by_seed.values()))[columns.chosen].run
    if embedded := [record.cfg[0] for _, record in run.records() if record.embedded]:
        return "guidance", " then ".join(dict.fromkeys(f"{value:.4g}" for value in embedded))
    by_stage = [stated_scales(stage.guider) for stage in trial.ours]
    if not all(isinstance(value, int | float) for values in by_stage for value in values):
        return "cfg", "as set"
    return "cfg", " then ".join(dict.fromkeys("/".join(map(typed, values)) for values in by_stage))


def rise(result: Result, item: int) -> str:
    """What was added, on average over the projected range."""
    added = fmean([record.added[item] for _, record in result.run.records()] or [0.0])
    if added <= 0:
        return " + 0"
    return f" + {added:.1f}" if added >= 0.1 else f" + {max(added, 0.01):.2f}"


def cost(result: Result) -> str:
    """The pictures of a batch each go through every call, and share its time."""
    if result.skipped:
        return ""
    seconds = result.run.seconds / len(streams(result.samples)[0])
    return f"{count(result.run.calls, 'call')}, {seconds:.{1 if seconds >= 1 else 2}f} s"


def row(columns: Columns, trial: Trial, seed: int, item: int) -> list[Picture]:
    results, setting = trial.by_seed[seed], " ".join(scale(columns, trial))
    pictures: list[Picture] = []
    for column in columns.all:
        latent = streams(results[column].samples)[0][item : item + 1]
        same_as = next((other.column for other in pictures if torch.equal(other.latent, latent)), None)
        added = rise(results[columns.chosen if column == columns.raised else column], item)
        pictures.append(
            Picture(
                column, latent, setting if column == columns.plain else setting + added, cost(results[column]), same_as
            )
        )
    return pictures


def blocks(columns: Columns, trials: Sequence[Trial], batch: int) -> list[Block]:
    return [
        Block(
            f"seed {seed}, batch item {item + 1}" if batch > 1 else f"seed {seed}",
            [row(columns, trial, seed, item) for trial in trials],
        )
        for seed in trials[0].by_seed
        for item in range(batch)
    ]


def settings_line(sampling: str, settings: Settings) -> str:
    """Columns are named after `anderson`. Other settings are left out while they have their defaults."""
    shown = [
        f"{field.name} {typed(getattr(settings, field.name))}"
        for field in fields(Settings)
        if field.name in ALWAYS_SHOWN or (field.name != "anderson" and getattr(settings, field.name) != field.default)
    ]
    return ", ".join([sampling, *shown])


def scale_notes(columns: Columns, trials: Sequence[Trial], listed: bool) -> list[str]:
    """For a model with a guidance input. `listed` is whether cfg_values set the scale."""
    runs = [results[columns.chosen].run for trial in trials for results in trial.by_seed.values()]
    records = [record for run in runs for _, record in run.records()]
    if any(record.doubled for record in records):
        remedy = "For cfg_values to set guidance, set unconditional to 'auto'." if listed else "Set cfg to 1."
        return [f"{MAY_BURN} {remedy}"]
    return [SETS_GUIDANCE] if listed and any(record.embedded for record in records) else []


def difference(pairs: Sequence[tuple[Picture, Picture]]) -> str:
    """The mean distance between the latents, as a share of the second one's spread."""
    shares = (torch.dist(a.latent, b.latent) / (b.latent - b.latent.mean()).norm().clamp(min=1e-12) for a, b in pairs)
    share = fmean(map(float, shares))
    return f"{share:.1%}" if math.isfinite(share) else "an unknown amount"


def exact_notes(columns: Columns, found: Sequence[Block]) -> list[str]:
    if Mode.EXACT not in columns.by_mode:
        return []
    rows = [{picture.column: picture for picture in pictures} for block in found for pictures in block.rows]
    fast, plain = (
        difference([(pictures[column], pictures[columns.by_mode[Mode.EXACT]]) for pictures in rows])
        for column in (columns.by_mode[Mode.FAST], columns.plain)
    )
    return [f"fast differs from exact by {fast}, and plain CFG differs from exact by {plain}."]


def pooled(reports: Sequence[Report]) -> Report:
    """The seeds of one stage as one run, so that each step counts once. It has no calls: the captions give those."""
    records = [record for report in reports for record in report.records]
    return replace(reports[0], calls=0, records=records)


def outcomes(columns: Columns, trials: Sequence[Trial]) -> Iterator[str]:
    """What was added at each cfg value and what limited it, and then the cost of the whole comparison."""
    everything = [result for trial in trials for results in trial.by_seed.values() for result in results.values()]
    for trial in trials:
        by_stage = zip(*(results[columns.chosen].run.reports for results in trial.by_seed.values()), strict=True)
        yield summary([*map(pooled, by_stage)]).replace("\n", " ")
    lean = [report for result in everything for report in result.run.reports if report.settings.mode is Mode.LEAN]
    if lean and not any(report.saved for report in lean):
        yield saving(lean)
    sampled = [result.run.calls for result in everything if not result.skipped]
    total = f"{count(len(sampled), 'run')} took {count(sum(sampled), 'model call')}."
    skipped = len(everything) - len(sampled)
    yield f"{total} Skipped {count(skipped, 'repeat')}." if skipped else total


def listing(found: Sequence[Block]) -> Iterator[str]:
    """The captions as text."""
    for block in found:
        for pictures in block.rows:
            yield f"\n{block.title}"
            for picture in pictures:
                parts = [picture.scale, picture.cost or "skipped"]
                if picture.same_as:
                    parts.append(f"same as {picture.same_as.name}")
                elif picture is not pictures[0]:
                    parts.append(f"differs from CFG by {difference([(picture, pictures[0])])}")
                yield f"{picture.column.name}: {'; '.join(parts)}"
