"""Reports as the text on a node: what was added, what limited it, and what it cost."""

from collections.abc import Iterator, Sequence
from math import ceil, floor
from statistics import median
from typing import NamedTuple

from ...sampling.safeguard import NO_GAP
from ...sampling.settings import LIMITS, Mode, Settings
from .report import Plain, Report

STREAMS = ("video", "audio")  # as ComfyUI packs them
LOWEST_CFG = 1.2  # that is worth advising
SAME_PREDICTIONS = (
    "Nothing to project: the model predicts the same with and without the prompt. Check that the two prompts differ, "
    "and that the mask leaves something to paint."
)
USE_CFG_1 = "This model has a guidance input and is made for cfg 1. Set cfg to 1, and CFG-MP adds to its guidance."


class Row(NamedTuple):
    """One stream of one batch item, at one call."""

    scale: str  # what the user typed it as, such as "cfg" or "audio cfg"
    step: tuple[int, int]  # the run, and the step in it
    item: int
    doubled: bool
    cfg: float
    added: float
    ceiling: float
    push: float
    q: float
    capped: float
    unguided: float
    broken: float


def rows(reports: Sequence[Report]) -> Iterator[Row]:
    for run, report in enumerate(reports):
        for r in report.records:
            values = zip(r.cfg, r.added, r.ceiling, r.push, r.q, r.capped, r.unguided, r.broken, strict=True)
            for index, row in enumerate(values):
                stream, item = divmod(index, len(r.q) // r.streams)
                scale = "guidance" if r.embedded else "cfg"
                if r.streams == len(STREAMS):
                    scale = f"{STREAMS[stream]} {scale}"
                yield Row(scale, (run, r.step), item, r.doubled, *row)


def summary(reports: Sequence[Report]) -> str:
    """Of the runs that one sampler node made, such as an upscaler's tiles. The outcome comes first."""
    first, found = reports[0], [*rows(reports)]
    if first.reason() is Plain.REPLACED:
        return Plain.REPLACED.value
    lines = [] if found else [first.reason().value]
    for scale in dict.fromkeys(row.scale for row in found):
        lines += effect(first.settings, scale, [row for row in found if row.scale == scale])
    lines += [cost(reports), saving(reports), *warnings(reports, found)]
    return "\n".join(dict.fromkeys(filter(None, lines)))


def effect(settings: Settings, scale: str, found: list[Row]) -> list[str]:
    """What was added to one scale, and how to get more."""
    if all(row.broken for row in found):
        return []
    measured = [row for row in found if row.q > NO_GAP and not row.broken]
    if not measured:
        return [SAME_PREDICTIONS]
    guided = [row for row in measured if not row.unguided]
    if not guided and max(row.cfg for row in measured) > 1:
        return [f"Nothing added: a patch or the guider switches {scale} off on these steps."]
    if not guided:
        return [f"{scale} {typed(measured)} was left alone: nothing is added at 1 or below."]
    acted = [row for row in guided if row.added]
    if acted:
        outcome = f"{scale} {typed(acted)} acted as {reached(acted)}."
    else:
        outcome = f"Nothing added: {scale} {typed(guided)} already pushes as hard as safeguard_budget allows."
    return [outcome, USE_CFG_1 if any(row.doubled for row in guided) else limit(settings, scale, guided)]


def typed(found: list[Row]) -> str:
    values = [row.cfg for row in found]
    low, high = (f"{round(value, 2) + 0.0:g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def reached(acted: list[Row]) -> str:
    digits = 1 if max(row.added for row in acted) >= 0.1 else 2
    values = [row.cfg + row.added for row in acted]
    low, high = (f"{value:.{digits}f}" for value in (min(values), max(values)))
    if low == high:
        return high
    if float(low) <= round(min(row.cfg for row in acted), 2):
        return f"up to {high}"
    return f"{low} to {high}"


def limit(settings: Settings, scale: str, guided: list[Row]) -> str:
    """Which of the two limits held. A step counts for the budget if that held back any of its pictures."""
    if not settings.safeguard:
        return ""
    by_budget = {row.step for row in guided if not row.capped}
    by_iterations = {row.step for row in guided} - by_budget
    if not by_budget:
        return "iterations was the limit, and a larger safeguard_budget would add no more."
    if by_iterations:
        return (
            f"The limit was safeguard_budget on {count(len(by_budget), 'step')} and iterations on {len(by_iterations)}."
        )
    remedies = " or ".join(ways_to_more(settings, scale, guided))
    if any(row.added for row in guided):
        return (
            f"safeguard_budget was the limit. For more, {remedies}." if remedies else "safeguard_budget was the limit."
        )
    return f"For an effect, {remedies}." if remedies else ""


def ways_to_more(settings: Settings, scale: str, guided: list[Row]) -> Iterator[str]:
    """The values are those at which half of the steps would get something."""
    ceiling = floor(10 * median(row.ceiling for row in guided)) / 10
    if LOWEST_CFG <= ceiling <= min(row.cfg for row in guided):
        yield f"lower {scale} below {ceiling:g}"
    push = ceil(20 * median(row.push for row in guided)) / 20
    if max(push, settings.safeguard_budget) < LIMITS["safeguard_budget"][1]:
        yield f"raise safeguard_budget above {max(push, settings.safeguard_budget):g}"


def cost(reports: Sequence[Report]) -> str:
    calls, projected = sum(report.calls for report in reports), sum(report.projected for report in reports)
    if not calls:
        return ""
    text = count(calls, "model call")
    if projected:
        text = f"Projected {projected} of {count(sum(report.steps for report in reports), 'step')} in {text}"
    if len(reports) > 1:
        text += f" over {len(reports)} runs"
    if reports[0].uncounted:
        text += ", counting any that a cache answered"
    return f"{text}."


def saving(reports: Sequence[Report]) -> str:
    first, saved = reports[0], sum(report.saved for report in reports)
    if first.settings.mode is not Mode.LEAN or Plain.OFF in first.plain or not first.calls:
        return ""
    if saved:
        return f"lean saved {count(saved, 'call')}."
    if first.paired:
        return "lean saved no calls: a patch on this model, such as NAG or SAG, needs the negative at every step."
    if not any(report.spareable for report in reports):
        return "lean saved no calls: there were none that it could leave out."
    return "lean saved no calls: leaving any out would have changed the picture. It saves more with more steps."


def warnings(reports: Sequence[Report], found: list[Row]) -> Iterator[str]:
    if broken := sorted({row.item + 1 for row in found if row.broken}):
        yield (
            f"The model gave invalid numbers (NaN) for batch item {', '.join(map(str, broken))}, so some steps were "
            "not projected. Try a higher precision."
        )
    reasons = set().union(*(report.plain for report in reports)) if found else set()
    if Plain.INACTIVE in reasons:
        yield "Steps on which a timestep range switches a prompt off are plain."
    if Plain.NEAR_NEGATIVE in reasons:
        yield "Nothing was added where the negative is nearly the same text as the prompt."


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
