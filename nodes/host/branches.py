"""The two branches of one guided call, read from what the guider asks for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...sampling.settings import Unconditional
from ..status.report import Plain
from .conds import Conds, active, has_guidance_input
from .known import BRANCH_SCALES, NEGATIVES, STREAM_SCALES
from .options import KEEP_NEGATIVE
from .refusal import Refusal
from .request import Request


@dataclass(frozen=True)
class Branch:
    model: Any
    conds: Conds
    slot: int


@dataclass(frozen=True)
class Branches:
    cond: Branch
    uncond: Branch
    free: bool  # the guider asks for the unconditional branch anyway
    guided: bool  # and mixes it in, at a cfg other than 1
    guidance: float = 0.0  # embedded, if the unconditional branch is the prompt at guidance 0

    @property
    def batched(self) -> bool:
        """Whether one request holds both. DualModel asks for each alone."""
        return self.free and self.uncond.slot != self.cond.slot


def stated_scales(guider: Any) -> list[Any]:
    """Every scale that the user has typed. A scheduling guider may hold a list in place of a number."""
    for names in (BRANCH_SCALES, STREAM_SCALES.values()):
        if all(hasattr(guider, name) for name in names):
            return [getattr(guider, name) for name in names]
    return [getattr(guider, "cfg", None)]


def at_cfg_1(guider: Any) -> bool:
    return all(isinstance(scale, int | float) and math.isclose(scale, 1) for scale in stated_scales(guider))


def stated_cfg(guider: Any, number: int, steps: int, streams: int) -> list[float] | None:
    """For each stream, at the step of this number. None where the guider guides by something other than it states."""
    scales = stated_scales(guider)
    if streams == len(STREAM_SCALES) and all(hasattr(guider, name) for name in STREAM_SCALES.values()):
        return scales
    cfg = scales[0][number] if isinstance(scales[0], list) and len(scales[0]) == steps else scales[0]
    return [cfg] * streams if isinstance(cfg, int | float) and cfg != 1 else None


def asked_for(guider: Any, request: Request) -> tuple[Branch | None, Branch | None]:
    """ComfyUI's order is positive, negative. Guiders with more branches each have their own, so there names decide."""
    slots = [None if conds is None else Branch(request.model, conds, slot) for slot, conds in enumerate(request.conds)]
    if len(slots) > 2:
        named = {name: each for each in slots for name, conds in guider.conds.items() if each and each.conds is conds}
        return named.get("positive"), next((named[name] for name in NEGATIVES if name in named), None)
    if getattr(guider, "uncond_inner", None) is not None and not at_cfg_1(guider):  # DualModel asks for it next
        return slots[0], Branch(guider.uncond_inner, guider._uncond_conds, 0)
    return slots[0], slots[1] if len(slots) == 2 else None


def choose(
    guider: Any, request: Request, wanted: Unconditional, at_guidance_0: Callable[[Conds], tuple[float, Conds]]
) -> Branches | Plain:
    """The branches, or why this call has none. `at_guidance_0` gives the embedded guidance and conds without it."""
    cond, uncond = asked_for(guider, request)
    if cond is None or (len(request.conds) == 1 and uncond is None and not at_cfg_1(guider)):
        return Plain.UNKNOWN_GUIDER
    # NAG, cfg_pp samplers and PerpNeg run the negative at cfg 1 too. Otherwise, a guider that asks for it uses it.
    forced = request.options.get(KEEP_NEGATIVE) or len(request.conds) > 2
    guided = uncond is not None and not (forced and at_cfg_1(guider))
    negative = next(filter(None, map(guider.conds.get, NEGATIVES)), None)

    if wanted is Unconditional.NEGATIVE or (wanted is Unconditional.AUTO and guided):
        if uncond:
            return Branches(cond, uncond, True, guided)
        if negative and not hasattr(guider, "uncond_inner"):
            return Branches(cond, Branch(cond.model, negative, len(request.conds) - 1 - cond.slot), False, guided)
        raise Refusal("unconditional is 'negative prompt', but this guider has no negative to run", "Choose 'auto'")
    guidance, zeroed = at_guidance_0(cond.conds)
    if guidance > 0:
        return Branches(cond, replace(cond, conds=zeroed), False, guided, guidance)
    if wanted is Unconditional.ZERO_GUIDANCE:
        raise Refusal(
            "unconditional is 'zero guidance', but this model has no guidance input, or its guidance is 0 or disabled",
            "Choose 'auto'",
        )
    if has_guidance_input(request.model):
        return Plain.GUIDANCE_0
    return Plain.CFG_1 if negative else Plain.NO_NEGATIVE


def cost_of_negative(request: Request, branches: Branches, calls: int) -> int:
    """From the calls that the request took without it. Each cond costs one, or one for each context window."""
    rest = request.without(branches.uncond.slot) if branches.batched else request
    ran = sum(len(active(conds, request.sigma)) for conds in rest.conds if conds)
    return calls * len(active(branches.uncond.conds, request.sigma)) // ran
