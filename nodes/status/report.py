"""What one run did."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from math import isfinite
from statistics import fmean
from typing import Any

from ...sampling.settings import Settings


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
    BELOW_1 = "Nothing added: below 1, cfg or guidance asks for less of the prompt. Raise it above 1 to project."
    NEAR_NEGATIVE = (
        "Nothing added: the negative is nearly the same text as the prompt, so more guidance would overshoot. To "
        "project, use an empty or unrelated negative."
    )
    HIGH_GUIDANCE = (
        "Nothing added: the guidance is so high that CFG-MP could add less than a tenth to it, which is not worth the "
        "model calls. That is normal for Flux Fill."
    )
    GUIDANCE_0 = "Not projected: this model's guidance is 0 or disabled. Set it with FluxGuidance, for example to 3.5."
    CFG_1 = (
        "Not projected: cfg is 1, as is normal for Turbo and Lightning models. On other models, raise cfg and use a "
        "real negative prompt, which may be empty."
    )
    NO_NEGATIVE = (
        "Not projected: this guider has no negative prompt. If the model takes one, use CFGGuider with cfg above 1."
    )


@dataclass(frozen=True)
class Record:
    """One guided call in the projected range. The lists are `Outcome`'s: a value per batch item, stream by stream."""

    step: int
    embedded: bool  # the projection adds to embedded guidance, and not to cfg
    doubled: bool  # cfg guides on top of embedded guidance
    streams: int
    w: list[float]
    cfg: list[float]
    added: list[float]
    ceiling: list[float]
    push: list[float]
    q: list[float]
    gap: list[float]
    capped: list[float]
    unguided: list[float]
    broken: list[float]


@dataclass(frozen=True)
class Report:
    settings: Settings
    steps: int = 0
    calls: int = 0
    records: list[Record] = field(default_factory=list)
    plain: set[Plain] = field(default_factory=set)  # why some calls were not projected
    uncounted: bool = False  # another pack's cache may have answered some of the calls
    saved: int = 0  # the calls that lean left out
    spareable: bool = False  # it had a negative or guidance 0 to leave out
    paired: bool = False  # a patch needs both branches at every step, so lean ran as fast

    @property
    def projected(self) -> int:
        return len({record.step for record in self.records if any(record.added)})

    def figures(self) -> dict[str, Any]:
        """For scripts: the model calls, and q at each step as a mean over the batch, or None where it is unknown."""
        found: dict[int, list[float]] = defaultdict(list)
        for record in self.records:
            found[record.step] += filter(isfinite, record.q)
        return {"calls": self.calls, "q": [fmean(found[step]) if found[step] else None for step in range(self.steps)]}

    def reason(self) -> Plain:
        """For a run without records."""
        unseen = Plain.UNKNOWN_GUIDER if self.steps else Plain.NO_STEPS
        return next((reason for reason in Plain if reason in self.plain), unseen)
