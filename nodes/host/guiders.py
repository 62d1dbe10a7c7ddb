"""Where each of ComfyUI's guiders keeps its two branches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from comfy.samplers import CFGGuider

from .conds import Conds
from .refusal import Refusal


@dataclass(frozen=True)
class Source:
    """One branch. Patches such as IPAdapter tell branches apart by slot, so it keeps the one its guider gives it."""

    model: Any
    conds: Conds
    slot: int
    slots: int = 2


@dataclass(frozen=True)
class Layout:
    cond: Source
    uncond: Source | None
    guided: bool  # the user's scale makes the negative count
    calls: int  # per guided prediction
    thrifty_calls: int  # the same, where the guider may skip a branch whose weight is zero
    announces: bool  # it shows its raw predictions to pre-CFG functions


def is_one(scale: float) -> bool:
    return math.isclose(scale, 1.0)


def source(guider: Any, name: str, slot: int, slots: int = 2) -> Source:
    return Source(guider.inner_model, guider.conds[name], slot, slots)


def plain(guider: Any) -> Layout:
    uncond = source(guider, "negative", 1) if "negative" in guider.conds else None
    guided = uncond is not None and not is_one(guider.cfg)
    return Layout(source(guider, "positive", 0), uncond, guided, 2 if uncond else 1, 1 + guided, announces=True)


def dual_cfg(guider: Any) -> Layout:
    guided = not (is_one(guider.cfg1) and is_one(guider.cfg2))
    thrifty_calls = 1 + guided if not guider.nested and is_one(guider.cfg2) else 3
    cond, uncond = source(guider, "positive", 2, 3), source(guider, "negative", 0, 3)
    return Layout(cond, uncond, guided, 3, thrifty_calls, announces=False)


def perp_neg(guider: Any) -> Layout:
    guided = not is_one(guider.cfg)
    thrifty_calls = 1 + guided if math.isclose(guider.neg_scale, 0.0) else 3
    cond, uncond = source(guider, "positive", 0, 3), source(guider, "empty_negative_prompt", 2, 3)
    return Layout(cond, uncond, guided, 3, thrifty_calls, announces=True)


def dual_model(guider: Any) -> Layout:
    loaded = guider.uncond_inner is not None  # it is not at cfg 1
    uncond = Source(guider.uncond_inner, guider._uncond_conds, 0, 1) if loaded else None
    return Layout(source(guider, "positive", 0, 1), uncond, loaded, 1 + loaded, 1 + loaded, announces=False)


# ComfyUI loads these files under names made from their paths, so importing the classes would give other objects.
OVERRIDES: dict[tuple[str, str], Callable[[Any], Layout]] = {
    ("nodes_custom_sampler", "Guider_DualCFG.predict_noise"): dual_cfg,
    ("nodes_custom_sampler", "Guider_DualModel.predict_noise"): dual_model,
    ("nodes_perpneg", "Guider_PerpNeg.predict_noise"): perp_neg,
    ("nodes_lt", "Guider_LTXAVDualCFG.predict_noise"): plain,
}


def unknown(guider: Any) -> Refusal:
    return Refusal(
        f"the guider {type(guider).__name__} combines its predictions in its own way, so its unconditional branch is "
        "not known",
        "Use CFGGuider, BasicGuider, DualCFGGuider, PerpNegGuider or DualModelGuider",
    )


def layout(guider: Any) -> Layout:
    def inherited(name: str) -> bool:
        return getattr(getattr(guider, name, None), "__func__", None) is getattr(CFGGuider, name)

    if inherited("__call__") and inherited("outer_predict_noise") and "positive" in guider.conds:
        if inherited("predict_noise"):
            return plain(guider)
        method = guider.predict_noise
        for (module, name), read in OVERRIDES.items():
            if getattr(method, "__qualname__", None) == name and method.__module__.endswith(module):
                return read(guider)
    raise unknown(guider)
