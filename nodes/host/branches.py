"""The two branches of one guided call, read from what the guider asks for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...sampling.settings import Unconditional
from ..status.report import Plain
from .conds import Conds
from .refusal import Refusal
from .request import Request

NEGATIVES = ("empty_negative_prompt", "negative", "xt_negative", "middle")  # the least conditional first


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
    cfg: Any  # as the guider states it: a number, a list by step, or None
    guidance: float = 0.0  # embedded, if the unconditional branch is the prompt at guidance 0


def stated_scales(guider: Any) -> list[Any]:
    """DualCFG has two, and leaves `cfg` at 1. A scheduling guider may hold a list."""
    return [guider.cfg1, guider.cfg2] if hasattr(guider, "cfg2") else [getattr(guider, "cfg", None)]


def at_cfg_1(guider: Any) -> bool:
    return all(isinstance(scale, int | float) and math.isclose(scale, 1) for scale in stated_scales(guider))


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
    forced = request.options.get("disable_cfg1_optimization") or len(request.conds) > 2
    guided = uncond is not None and not (forced and at_cfg_1(guider))
    stated = stated_scales(guider)[0]
    cfg = 1.0 if not guided else stated if isinstance(stated, int | float | list) and stated != 1 else None
    negative = None if hasattr(guider, "uncond_inner") else next(filter(None, map(guider.conds.get, NEGATIVES)), None)

    if wanted is Unconditional.NEGATIVE or (wanted is Unconditional.AUTO and guided):
        if uncond:
            return Branches(cond, uncond, True, cfg)
        if negative:
            return Branches(cond, Branch(cond.model, negative, len(request.conds) - 1 - cond.slot), False, cfg)
        raise Refusal(
            "unconditional is 'negative prompt', but this guider has no negative to run",
            "Choose 'auto'",
        )
    guidance, zeroed = at_guidance_0(cond.conds)
    if guidance > 0:
        return Branches(cond, replace(cond, conds=zeroed), False, cfg, guidance)
    if wanted is Unconditional.ZERO_GUIDANCE:
        raise Refusal(
            "unconditional is 'zero guidance', but this model has no guidance input, or its guidance is 0 or disabled",
            "Choose 'auto'",
        )
    return Plain.CFG_1 if any(map(guider.conds.get, NEGATIVES)) else Plain.NO_NEGATIVE
