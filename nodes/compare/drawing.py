"""The sheet and the plot. Only this file needs matplotlib."""

from statistics import fmean

import numpy as np
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from .column import Column

DPI = 100
NARROWEST, WIDEST, TALLEST_SHEET = 256, 1024, 16384  # pixels


def to_image(figure: Figure) -> Tensor:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return torch.from_numpy(np.array(canvas.buffer_rgba())[None, ..., :3]).float() / 255


def sheet(columns: list[Column]) -> Tensor:
    """A column per method and a row per picture, with each method's name above it and its cost below."""
    rows, (height, width, _) = len(columns[0].pictures), columns[0].pictures[0].shape
    tile = max(NARROWEST, min(width, WIDEST, TALLEST_SHEET * width // (height * rows)))
    band, body = tile // 6, rows * tile * height / width
    figure = Figure(figsize=(len(columns) * tile / DPI, (body + 2 * band) / DPI), dpi=DPI)
    edge = band / (body + 2 * band)
    grid = figure.add_gridspec(rows, len(columns), left=0, right=1, bottom=edge, top=1 - edge, wspace=0.02, hspace=0.02)
    for index, column in enumerate(columns):
        for row, picture in enumerate(column.pictures):
            axes = figure.add_subplot(grid[row, index])
            axes.imshow(picture.nan_to_num().clamp(0, 1).numpy())
            axes.set_axis_off()
        centre = (index + 0.5) / len(columns)
        figure.text(centre, 1 - edge / 2, column.name, ha="center", va="center", size=tile / 23, weight="bold")
        figure.text(centre, edge / 2, column.cost(), ha="center", va="center", size=tile / 26)
    return to_image(figure)


def gap_plot(columns: list[Column]) -> Tensor:
    figure = Figure(figsize=(10.24, 4.2), dpi=DPI, layout="constrained")
    gaps, changes = figure.subplots(1, 2)
    for column, colour in zip(columns, ("tab:blue", "tab:orange"), strict=True):
        before, after, guarded = (column.by_step(name) for name in ("gap_before", "gap_after", "guarded"))
        steps = np.array(list(before)) + 1
        start, end = (np.array([fmean(values) for values in series.values()]) for series in (before, after))
        change = 100 * (end / np.where(start > 0, start, np.nan) - 1)
        gaps.plot(steps, start, "--", color=colour, label=f"{column.name}, before")
        gaps.plot(steps, end, ".-", color=colour, label=f"{column.name}, after")
        changes.plot(steps, change, ".-", color=colour, label=column.name)
        if any(acted := [any(flags) for flags in guarded.values()]):
            changes.plot(steps[acted], change[acted], "ko", fillstyle="none", markersize=9, label="safeguard acted")
    gaps.set(title="Prediction gap", ylabel="|conditional - unconditional|, denoised")
    changes.set(title="Change by the projection (below 0: the gap shrank)", ylabel="r, %")
    changes.axhline(0, color="grey", linewidth=0.8)
    for axes in (gaps, changes):
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return to_image(figure)
