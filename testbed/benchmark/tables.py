"""Runs as Markdown tables."""

import os
import platform
from dataclasses import dataclass, replace

import cpuinfo
import torch
from torch import Tensor

from sampling.settings import Mode

from ..markdown import Row, markdown
from ..statistics import interval, margin
from . import measures
from .measures import frechet, share
from .projected import Projected
from .rivals import CFG
from .runs import Run


def hardware() -> str:
    processor = cpuinfo.get_cpu_info()["brand_raw"]
    return f"{os.cpu_count()} cores of an {processor}, Python {platform.python_version()}, PyTorch {torch.__version__}"


def calls(run: Run) -> str:
    return f"{measures.calls(run):.3g}"


def mark(gain: Tensor) -> str:
    if abs(gain[0]) <= margin(gain):
        return ""
    return " ▲" if gain[0] > 0 else " ▼"


def projected(run: Run) -> Projected:
    assert isinstance(run.method, Projected)
    return run.method


def in_mode(run: Run, mode: Mode) -> Run:
    return replace(run, method=replace(projected(run), settings=replace(projected(run).settings, mode=mode)))


@dataclass
class Table:
    """Each group's first run is what its others are compared with."""

    title: str
    groups: list[dict[str, Run]]
    note: str = ""

    def runs(self) -> list[Run]:
        return [each for group in self.groups for run in group.values() for each in self.needs(run)]

    def needs(self, run: Run) -> list[Run]:
        return [run]

    def row(self, name: str, run: Run, base: Run) -> Row:
        row = {"Model": str(run.model), "Method": name, "cfg": f"{run.cfg:g}", "Calls": calls(run)}
        row |= {"Right, %": f"{share(run)[0]:.1f}", "Change": "", "FD": f"{frechet(run)[0]:.1f}", "FD change": ""}
        row |= {"Contrast": "", "Burnt, %": f"{share(run, 'burnt')[0]:.1f}"}
        if run != base:
            row["Change"] = interval(share(run) - share(base), "+.1f")
            row["FD change"] = interval(frechet(run) - frechet(base), "+.1f")
            row["Contrast"] = f"{measures.contrast(run, base)[0]:.2f}"
        return row

    def body(self) -> str:
        return markdown(
            [self.row(name, run, next(iter(group.values()))) for group in self.groups for name, run in group.items()]
        )

    def section(self) -> str:
        sizes = " or ".join(f"{size:,}" for size in sorted({run.images for run in self.runs()}))
        return f"## {self.title}\n\n{f'{sizes} images a row. {self.note}'.strip()}\n\n{self.body()}\n"


class Grid(Table):
    """Groups of a baseline and one run, as a line per model and schedule and a column per cfg."""

    def body(self) -> str:
        lines: dict[tuple[str, str], Row] = {}
        marks, contrasts = [], []
        for group in self.groups:
            (_, base), (steps, run) = group.items()
            right, distance = share(run) - share(base), frechet(run) - frechet(base)
            marks += [mark(right), mark(-distance)]
            contrasts.append(float(measures.contrast(run, base)[0]))
            line = lines.setdefault((str(run.model), steps), {"Model": str(run.model), "Steps": steps})
            line[f"cfg {run.cfg:g}"] = (
                f"{right[0]:+.1f}{marks[-2]} / {distance[0]:+.1f}{marks[-1]} / {contrasts[-1]:.2f}"
            )
        tally = f"Of {len(marks)} changes, {marks.count(' ▲')} are gains and {marks.count(' ▼')} are losses."
        return f"{markdown([*lines.values()])}\n\n{tally} The lowest contrast is {min(contrasts):.3f}."


class FromFast(Table):
    """Runs of lean mode, against the same settings in fast mode."""

    def needs(self, run: Run) -> list[Run]:
        return [run, in_mode(run, Mode.FAST)]

    def row(self, name: str, run: Run, base: Run) -> Row:
        fast, sampler = in_mode(run, Mode.FAST), projected(run).sampler
        case = f"{sampler.steps} steps, {sampler.name}, {sampler.scheduler}"
        if sampler.denoise < 1:
            case += f", denoise {sampler.denoise:g}"
        if name != "lean":
            case += f", {name}"
        row = {"Model": str(run.model), "Case": case, "cfg": f"{run.cfg:g}", "Calls": calls(run)}
        return row | {"fast's calls": calls(fast), "Distance, %": interval(measures.distance(run, fast))}


class FromExact(Table):
    """Runs of fast mode, against the same settings in exact mode and with plain CFG."""

    def needs(self, run: Run) -> list[Run]:
        return [run, in_mode(run, Mode.EXACT), replace(run, method=CFG(projected(run).sampler))]

    def row(self, name: str, run: Run, base: Run) -> Row:
        _, exact, plain = self.needs(run)
        row = {"Model": str(run.model), "Method": name, "cfg": f"{run.cfg:g}", "Calls": calls(run)}
        return row | {"exact's calls": calls(exact), "Off": interval(measures.off(run, exact, plain), ".2f")}
