"""What runs did, as figures and as the text on a node."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import ceil, floor, isfinite
from statistics import fmean, median
from typing import Any

from ...sampling.safeguard import NO_GAP
from ...sampling.settings import Settings

LITTLE = 0.1  # of what was asked for: below it, the node says how to get more
SAME_PREDICTIONS = (
    "Nothing to project: the model predicts the same with and without the prompt. Check that the two prompts differ, "
    "and that the mask leaves something to paint."
)


class Plain(Enum):
    """Why sampling was plain, with the remedy. Where several apply, the first is told."""

    REPLACED = "Not used: a CFG-MP node nearer the sampler has replaced this one."
    OFF = "Off: iterations is 0. Raise it to project."
    NO_STEPS = "Not projected: there are no steps to run."
    OUT_OF_RANGE = (
        "Not projected: no step lies between start_percent and end_percent, as happens with a low denoise or a late "
        "stage. To project it, set them to 0 and 1."
    )
    ONE_STEP = "Not projected: the safeguard leaves the final step alone, and there is no other. Use more steps."
    INACTIVE = "Not projected: a timestep range switches a prompt off on these steps. Widen that range."
    UNKNOWN_GUIDER = (
        "Not projected: this guider or sampler runs the model in a way of its own. Use CFGGuider and a sampler from "
        "KSamplerSelect."
    )
    CFG_1 = (
        "Not projected: cfg is 1, as is normal for Turbo and Lightning models. On other models, raise cfg and use a "
        "real negative prompt, which may be empty."
    )
    NO_NEGATIVE = (
        "Not projected: this guider has no negative prompt. If the model takes one, use CFGGuider with cfg above 1."
    )


@dataclass(frozen=True)
class Record:
    """One guided call in the projected range. The lists are `Outcome`'s, with a value per batch item."""

    step: int
    embedded: bool
    cfg: list[float]
    added: list[float]
    ceiling: list[float]
    push: list[float]
    q: list[float]
    gap: list[float]
    broken: list[float]


@dataclass(frozen=True)
class Report:
    settings: Settings
    steps: int = 0
    calls: int = 0
    records: list[Record] = field(default_factory=list)
    plain: set[Plain] = field(default_factory=set)  # why some calls were not projected
    uncounted: bool = False  # another pack's cache may have answered some of the calls
    skips_nothing: bool = False  # lean had to run as fast

    @property
    def projected(self) -> int:
        return len({record.step for record in self.records if any(record.added)})

    def figures(self) -> dict[str, Any]:
        """For scripts: the model calls, and q at each step as a mean over the batch, or None where it is unknown."""
        found = defaultdict(list)
        for record in self.records:
            found[record.step] += filter(isfinite, record.q)
        return {"calls": self.calls, "q": [fmean(found[step]) if found[step] else None for step in range(self.steps)]}

    def reason(self) -> Plain:
        """For a run without records."""
        unseen = Plain.UNKNOWN_GUIDER if self.steps else Plain.NO_STEPS
        return next((reason for reason in Plain if reason in self.plain), unseen)


def span(values: Sequence[float], form: str = ".1f") -> str:
    low, high = (format(round(value, 1) + 0.0, form) for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def effect(settings: Settings, records: list[Record]) -> list[str]:
    """What was added to one kind of guidance."""
    word = "guidance" if records[0].embedded else "cfg"
    items = [item for r in records for item in zip(r.cfg, r.added, r.ceiling, r.push, r.q, r.broken, strict=True)]
    measured = [values for *values, q, broken in items if q > NO_GAP and not broken]
    if not measured:
        return [] if all(broken for *_, broken in items) else [SAME_PREDICTIONS]
    scales, amounts, ceilings, pushes = zip(*measured, strict=True)
    acted = [(cfg, cfg + added) for cfg, added, *_ in measured if added]
    if acted:
        given, raised = zip(*acted, strict=True)
        reached = f"up to {max(raised):.1f}" if span([min(raised)]) == span(given) != span(raised) else span(raised)
        lines = [f"{word} {span(given, 'g')} acted as {reached}."]
    else:
        lines = [f"Nothing added: {word} {span(scales, 'g')} leaves no headroom."]
    if settings.safeguard and fmean(amounts) < LITTLE * settings.residuals * settings.step_fraction:
        ceiling, push = floor(10 * median(ceilings)) / 10, ceil(20 * median(pushes)) / 20
        remedies = [f"lower {word} below {ceiling:g}"] * (1.2 <= ceiling <= min(scales))
        remedies += [f"raise safeguard_budget above {push:g}"] * (settings.safeguard_budget < push < 10)
        lines += [f"For {'more' if acted else 'an effect'}, {' or '.join(remedies)}."] * bool(remedies)
    return lines


def summary(reports: Sequence[Report]) -> str:
    """Of the runs that one sampler node made, such as an upscaler's tiles. The outcome comes first."""
    first, records = reports[0], [record for report in reports for record in report.records]
    if first.reason() is Plain.REPLACED:
        return Plain.REPLACED.value
    calls = f"{sum(report.calls for report in reports)} model calls"
    calls += (
        f" over {len(reports)} runs" * (len(reports) > 1) + ", counting any that a cache answered" * first.uncounted
    )
    if not records:
        return first.reason().value + f"\n{calls}." * any(report.calls for report in reports)
    kinds = ([record for record in records if record.embedded is embedded] for embedded in (False, True))
    lines = [line for kind in kinds if kind for line in effect(first.settings, kind)]
    projected, steps = (sum(getattr(report, name) for report in reports) for name in ("projected", "steps"))
    lines.append(f"Projected {projected} of {steps} steps in {calls}." if projected else f"{calls}.")
    if broken := sorted({item + 1 for record in records for item, flag in enumerate(record.broken) if flag}):
        lines.append(
            f"The model gave invalid numbers (NaN) for batch item {', '.join(map(str, broken))}, so some steps were "
            "not projected. Try a higher precision."
        )
    if any(Plain.INACTIVE in report.plain for report in reports):
        lines.append("Steps on which a timestep range switches a prompt off are plain.")
    if first.skips_nothing:
        lines.append("lean ran as fast, because NAG and Flux KV Cache need the negative at every step.")
    return "\n".join(lines)
