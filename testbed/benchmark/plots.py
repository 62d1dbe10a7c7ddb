"""Some of the studies as pictures."""

from pathlib import Path

from matplotlib.figure import Figure

from . import statistics
from .runs import Run
from .studies import Study


def right(run: Run) -> tuple[float, float]:
    samples = statistics.share(run.load()["right"])
    return float(samples[0]), 1.96 * float(samples[1:].std())


def rivals(study: Study, figure: Figure) -> None:
    axes, rows = figure.subplots(), sorted(study.rows, key=lambda row: right(row[1]))
    values, errors = zip(*(right(run) for _, run in rows), strict=True)
    labels = [f"{name} ({run.load()['cost'][0, 0]:.0f} calls)" for name, run in rows]
    axes.barh(labels, values, xerr=errors, color=["tab:orange" if "fast" in label else "silver" for label in labels])
    axes.set_xlabel("prompts right, %")


def sweep(study: Study, figure: Figure) -> None:
    accuracy, distance = figure.subplots(1, 2)
    for name in dict(study.rows):
        runs = [run for label, run in study.rows if label == name]
        scales = [run.cfg for run in runs]
        accuracy.errorbar(scales, *zip(*map(right, runs), strict=True), fmt=".-", capsize=3, label=name)
        distance.plot(scales, [statistics.frechet(run)[0] for run in runs], ".-")
    accuracy.set(xlabel="cfg", ylabel="prompts right, %")
    distance.set(xlabel="cfg", ylabel="Frechet distance")
    accuracy.legend()


def operators(study: Study, figure: Figure) -> None:
    for axes, operator in zip(figure.subplots(1, 2, sharey=True), "GH", strict=True):
        for name, run in (row for row in study.rows if row[0].startswith(operator)):
            changes = 100 * run.load()["r"].mean(dim=0)
            axes.plot(range(1, len(changes) + 1), changes, ".-", label=name)
        axes.set(xlabel="step", ylabel="r, %")
        axes.set_yscale("symlog", linthresh=5)
        axes.legend(fontsize="small")


PLOTS = {
    "Rivals at equal calls": rivals,
    "Sweep of cfg": sweep,
    "Sweep of cfg on the held-out model": sweep,
    "G against H": operators,
}


def draw(study: Study, docs: Path) -> str:
    """Write the study's plot if it has one, and return the Markdown that shows it."""
    if (plot := PLOTS.get(study.title)) is None:
        return ""
    model = study.rows[0][1].model
    figure, name = Figure(figsize=(9, 4.5), layout="constrained"), f"images/{plot.__name__}-{model}.png"
    figure.suptitle(f"{study.title} ({model})")
    plot(study, figure)
    figure.savefig(docs / name)
    return f"\n![{study.title}]({name})\n"
