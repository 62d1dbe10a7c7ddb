"""The chart and the contact sheet."""

import textwrap

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import ImageOps

from ..statistics import interval, margin
from .scores import Scores

SHOWN, TILE = 9, 256  # prompts on the sheet, and the most pixels of each picture's side
PLAIN, PROJECTED = "dimgrey", "#d95f02"


def chart(scores: list[Scores], measured: Scores | None) -> Figure:
    """`measured` is the arm whose q is shown."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, 2 if measured else 1, squeeze=False)[0]
    draw_changes(panels[0], scores)
    if measured:
        draw_q(panels[1], measured)
    return figure


def draw_changes(axes: Axes, scores: list[Scores]) -> None:
    for row, each in enumerate(scores):
        change, colour = each.change(scores[0]), PLAIN if each.arm.plain else PROJECTED
        axes.errorbar(float(change[0]), row, xerr=margin(change), fmt="o", color=colour, capsize=3 if row else 0)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks(range(len(scores)), [f"{each.arm.label} ({each.calls:.0f} calls)" for each in scores])
    axes.set(title="Prompts right, with 95% intervals", xlabel=f"points more than {scores[0].arm.label}")
    axes.invert_yaxis()


def draw_q(axes: Axes, measured: Scores) -> None:
    low, middle, high = measured.q.nanquantile(torch.tensor([0.25, 0.5, 0.75]), dim=0)
    steps = range(1, len(middle) + 1)
    axes.fill_between(steps, low, high, color=PROJECTED, alpha=0.2, linewidth=0, label="half of the pictures")
    axes.plot(steps, middle, "o-", color=PROJECTED, markersize=4, label="median")
    axes.set(title=f"The gap q: {measured.arm.label}", xlabel="step", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def sheet(scores: list[Scores], title: str) -> Figure:
    """A row for each arm, of the first prompts at their first seed. Nothing is picked."""
    seeds, prompts = scores[0].study.seeds, len(scores[0].right)
    shown = min(SHOWN, prompts)
    figure = Figure(figsize=(max(1.2 * shown + 2.4, 8), 1.35 * len(scores) + 1.2), layout="constrained")
    figure.suptitle(f"{title}: the first {shown} of {prompts} prompts")
    for each, row in zip(scores, figure.subplots(len(scores), shown, squeeze=False), strict=True):
        label = f"{each.arm.label}\n{each.calls:.0f} calls\n{each.right.mean():.0f}% of {len(each.samples)} right"
        if each is not scores[0]:
            label += f"\n{interval(each.change(scores[0]), '+.0f')} points"
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=11)
        for axes, sample, right in zip(row, each.samples[::seeds], each.verdicts[::seeds], strict=False):
            axes.imshow(ImageOps.contain(sample.picture(), (TILE, TILE)))
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel("right" if right else "wrong", color="darkgreen" if right else "firebrick", labelpad=1)
            if each is scores[0]:
                words = textwrap.fill(sample.prompt.prompt, 16, break_on_hyphens=False, max_lines=5)
                axes.set_title(words, fontsize=9, parse_math=False)
    return figure
