"""Prompts right at equal calls, for the methods that a user chooses between."""

from pathlib import Path

from matplotlib.figure import Figure

from ..statistics import margin
from .measures import share
from .projected import Projected
from .runs import Run

OURS, STOCK = "#d95f02", "#8a94a0"


def draw(groups: list[dict[str, Run]], target: Path) -> None:
    """A panel for each group, whose first run is KSampler's."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    figure.suptitle("Small test models, about 40 model calls a picture, each method at its best cfg")
    for axes, group in zip(figure.subplots(1, len(groups), sharey=True, sharex=True), groups, strict=True):
        runs = [*group.values()]
        names = [f"CFG-MP {name}" if isinstance(run.method, Projected) else name for name, run in group.items()]
        colours = [OURS if isinstance(run.method, Projected) else STOCK for run in runs]
        values, errors = [float(share(run)[0]) for run in runs], [margin(share(run)) for run in runs]
        axes.bar_label(axes.barh(names, values, xerr=errors, color=colours), fmt="%.0f", padding=3)
        axes.axvline(values[0], color="black", linewidth=0.8, linestyle=":")
        axes.set(title=str(runs[0].model), xlabel="prompts drawn right, %", xlim=(0, 100), ylim=(len(runs) - 0.4, -0.6))
    figure.savefig(target)
