"""The plot: what each projection added to the scale at each step, beside the gap along each run."""

from PIL import Image

from ..drawing.chart import Line, chart
from ..drawing.layout import below, beside
from ..drawing.text import ACCENT, Text, block, font
from .column import Columns
from .figures import Figures, by_step

COLOURS = ("#8b93a7", "#f0e442", "#56b4ff", "#ff8a3c", "#2fd6a0", "#e58fd0")  # for as many columns as a sheet can have
SIZE = 16


def plot(columns: Columns, figures: Figures, steps: int) -> Image.Image:
    colours = dict(zip(columns.all, COLOURS, strict=False))
    added = [Line(colours[column], by_step(column, "added")) for column in columns.projected]
    # A gap of 0 is one that the run had no need to measure.
    gaps = [Line(colours[c], {step: gap for step, gap in by_step(c, "gap").items() if gap}) for c in columns.all]
    charts = beside([chart(f"Added to {figures.scale_name}", added, steps), chart("Prediction gap", gaps, steps)], SIZE)
    names = [Text(column.name, SIZE, colour) for column, colour in colours.items()]
    legend = beside([block([name], round(font(SIZE).getlength(name.words)) + 1) for name in names], 2 * SIZE)
    note = (
        f"CFG raised adds what {columns.chosen.name} added. The gap is how much the prompt changes the model's "
        "prediction, on the steps where a run measures or estimates it. A smaller gap is not a better picture."
    )
    title = block([Text(figures.title, 2 * SIZE, ACCENT)], charts.width)
    return below([title, legend, charts, block([Text(note, SIZE)], charts.width)], SIZE // 2, margin=SIZE)
