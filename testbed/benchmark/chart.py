"""Prompts right against model calls."""

from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from . import statistics
from .runs import Run

BOLD = {"fast": "#d95f02", "lean": "#1b7837", "lean, dpmpp_2m": "#5aae61", "CFG (KSampler)": "black"}


def draw(runs: dict[str, Run], target: Path) -> None:
    """`runs` are named "method, N steps"."""
    lines = defaultdict(list)
    for name, run in runs.items():
        lines[name.rpartition(", ")[0]].append((statistics.calls(run), float(statistics.share(run)[0])))
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    axes, markers = figure.subplots(), cycle("sv^D<>PXph*")
    for (name, points), shade in zip(
        sorted(lines.items(), key=lambda line: -line[1][0][1]), cycle("04569"), strict=False
    ):
        style: dict[str, Any] = {"color": BOLD.get(name), "marker": "o", "linewidth": 2.5, "zorder": 3}
        if name not in BOLD:
            style = {"color": f"C{shade}", "marker": next(markers), "linewidth": 0.8, "alpha": 0.65}
        axes.plot(*zip(*points, strict=True), label=f"CFG-MP {name}" if name[:4] in ("fast", "lean") else name, **style)
    first = next(iter(runs.values()))
    error = statistics.margin(statistics.share(first))
    axes.set_title(f"{first.model}, a small test model. Each method at its best cfg; each point is ±{error:.0f}.")
    axes.set(xscale="log", xlabel="model calls per picture", ylabel="prompts drawn right, %")
    axes.set_xticks(ticks := [20, 28, 40, 68, 124], [str(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(target)
