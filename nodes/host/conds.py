"""Processed conditioning: when and where it acts, and its embedded guidance."""

import uuid
from itertools import product
from math import inf
from typing import Any

from comfy.conds import CONDRegular
from torch import Tensor

from ...sampling.safeguard import differ_in_one_word

type Conds = list[dict[str, Any]]

TIMED = {"timestep_start", "timestep_end"}
LIMITING = {"area", "mask", "strength", *TIMED}


def active(conds: Conds, sigma: Tensor) -> Conds:
    """The conds that run at this sigma. ComfyUI answers a branch that has none with zeros."""
    now = sigma.flatten()[0]

    def runs(cond: dict[str, Any]) -> bool:
        if not TIMED & cond.keys():  # comparing would wait for the device
            return True
        return not (now > cond.get("timestep_start", inf) or now < cond.get("timestep_end", -inf))

    return [*filter(runs, conds)]


def identity(conds: Conds) -> tuple[Any, ...]:
    return tuple(cond["uuid"] for cond in conds)


def near_negative(positive: Conds, negative: Conds) -> bool:
    """Whether the negative is a prompt with one word changed."""
    prompts, negatives = (
        [cond["cross_attn"].flatten(end_dim=-2) for cond in conds if "cross_attn" in cond]
        for conds in (positive, negative)
    )
    return any(differ_in_one_word(a, b.to(a.device)) for a, b in product(prompts, negatives))


def may_leave_holes(conds: Conds) -> bool:
    """Whether some part of the latent may get no prediction from these conds."""
    return all(LIMITING & cond.keys() for cond in conds)


def has_guidance_input(model: Any) -> bool:
    """Schnell, Klein and Chroma carry a guidance cond too, but their networks do not read it."""
    return bool(model.model_config.unet_config.get("guidance_embed"))


def embedded_guidance(model: Any, conds: Conds) -> float:
    """0 if there is none."""
    if not has_guidance_input(model):
        return 0.0
    inputs = (cond["model_conds"] for cond in conds)
    return max((float(each["guidance"].cond.max()) for each in inputs if "guidance" in each), default=0.0)


def scale_guidance(conds: Conds, factor: Tensor | float) -> Conds:
    """Copies whose embedded guidance is multiplied by `factor`."""
    copies = [{**cond, "uuid": uuid.uuid4(), "model_conds": dict(cond["model_conds"])} for cond in conds]
    for inputs in (cond["model_conds"] for cond in copies):
        if "guidance" in inputs:
            inputs["guidance"] = CONDRegular(inputs["guidance"].cond * factor)
    return copies
