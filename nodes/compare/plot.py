"""The plot: what each projection added to the scale at each step, beside the gap along each run."""

import math
from collections import defaultdict
from statistics import fmean

from PIL import Image

from ..drawing.chart import Line, chart
from ..drawing.layout import below, beside
from ..drawing.text import ACCENT, Text, block, font
from .columns import Column, Columns, Trial
from .figures import scale

COLOURS = ("#8b93a7", "#f0e442", "#56b4ff", "#ff8a3c", "#2fd6a0", "#e58fd0")  # for as many columns as a sheet can have
SIZE = 16


def by_step(trial: Trial, column: Column, name: str) -> dict[int, float]:
    """A field of `Record`, as its mean over seeds and batch items. Of video with audio, it is the video's."""
    found: dict[int, list[float]] = defaultdict(list)
    for results in trial.by_seed.values():
        for step, record in results[column].run.records():
            values = getattr(record, name)
            found[step] += filter(math.isfinite, values[: len(values) // record.streams])
    return {step: fmean(values) for step, values in found.items() if values}


def plot(columns: Columns, trial: Trial) -> Image.Image:
    (name, setting), steps = scale(columns, trial), sum(stage.steps for stage in trial.ours)
    colours = dict(zip(columns.all, COLOURS, strict=False))
    if not trial.alike:  # its steps are other ones
        del colours[columns.plain]
    added = [Line(colours[column], by_step(trial, column, "added")) for column in columns.projected]
    # A gap of 0 is one that the run had no need to measure.
    gaps = [Line(colours[c], {step: gap for step, gap in by_step(trial, c, "gap").items() if gap}) for c in colours]
    charts = beside([chart(f"Added to {name}", added, steps), chart("Prediction gap", gaps, steps)], SIZE)
    names = [Text(column.name, SIZE, colour) for column, colour in colours.items()]
    legend = beside([block([name], round(font(SIZE).getlength(name.words)) + 1) for name in names], 2 * SIZE)
    note = (
        f"CFG raised adds what {columns.chosen.name} added. The gap is how much the prompt changes the model's "
        "prediction, on the steps where a run measures or estimates it. A smaller gap is not a better picture."
    )
    title = block([Text(f"{name} {setting}", 2 * SIZE, ACCENT)], charts.width)
    return below([title, legend, charts, block([Text(note, SIZE)], charts.width)], SIZE // 2, margin=SIZE)
