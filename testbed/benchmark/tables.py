"""The studies as Markdown."""

import os
import platform
from collections.abc import Sequence
from dataclasses import replace

import cpuinfo
import torch

from sampling.settings import Mode

from . import judge, statistics
from .methods import Plain, Projected
from .runs import Run
from .statistics import interval
from .studies import Study


def hardware() -> str:
    processor = cpuinfo.get_cpu_info()["brand_raw"]
    return f"{os.cpu_count()} cores of an {processor}, Python {platform.python_version()}, PyTorch {torch.__version__}"


def markdown(rows: Sequence[dict[str, str]]) -> str:
    """Columns that are empty throughout are left out."""
    names = [name for name in max(rows, key=len) if any(row.get(name) for row in rows)]
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def beside_exact(run: Run, study: Study) -> dict[str, str]:
    """Filled for a fast run whose study also has its exact and plain twins."""
    method, runs = run.method, [other for _, other in study.rows]
    if isinstance(method, Projected) and method.settings.mode is Mode.FAST:
        exact = replace(run, method=replace(method, settings=replace(method.settings, mode=Mode.EXACT)))
        plain = replace(run, method=Plain(method.steps, method.sampler))
        if exact in runs and plain in runs:
            return {
                "Off": interval(statistics.off(run, exact, plain), ".2f"),
                "r less exact's": interval(statistics.gap_change(run) - statistics.gap_change(exact), "+.2f"),
            }
    return {}


def row(name: str, run: Run, study: Study) -> dict[str, str]:
    data, first = run.load(), study.rows[0][1]
    calls, seconds = data["cost"].median(dim=0).values.tolist()
    cells = {"Method": name, "cfg": f"{run.cfg:g}", "Calls": f"{calls:.0f}", "Seconds": f"{seconds:.3f}"}
    cells["r, %"] = interval(statistics.gap_change(run), "+.2f") if "r" in data else ""
    right, frechet = statistics.share(data["right"]), statistics.frechet(run)
    by_kind = (100 * data["right"][data["kind"] == index].float().mean() for index in range(len(judge.KINDS)))
    return cells | {
        "Right, %": interval(right),
        "Change": "" if run == first else interval(right - statistics.share(first.load()["right"]), "+.1f"),
        " / ".join(judge.KINDS).capitalize(): " / ".join(f"{value:.0f}" for value in by_kind),
        "FD": interval(frechet, ".2f"),
        "FD change": "" if run == first else interval(frechet - statistics.frechet(first), "+.2f"),
        "Burnt, %": f"{100 * data['burnt'].float().mean():.1f}",
        **beside_exact(run, study),
    }


def section(study: Study) -> str:
    first = study.rows[0][1]
    table = markdown([row(name, run, study) for name, run in study.rows])
    return f"## {study.title}\n\n`{first.model}`, {first.images} images a row.\n\n{table}\n"
