"""Processed conditioning: when and where it acts, and its embedded guidance."""

import uuid
from typing import Any

from comfy.conds import CONDRegular
from torch import Tensor

Conds = list[dict[str, Any]]
TIMED = {"timestep_start", "timestep_end"}
LIMITING = {"area", "mask", "strength", *TIMED}


def active(conds: Conds, sigma: Tensor) -> list[bool]:
    """Which conds run at this sigma. ComfyUI answers a branch that has none with zeros.

    Like ComfyUI, it reads sigma from the device only for a cond with a timestep range.
    """
    return [
        not TIMED & c.keys() or bool(c.get("timestep_end", sigma) <= sigma <= c.get("timestep_start", sigma))
        for c in conds
    ]


def may_leave_holes(conds: Conds) -> bool:
    """Whether some part of the latent may get no prediction from these conds."""
    return all(LIMITING & cond.keys() for cond in conds)


def embedded_guidance(model: Any, conds: Conds) -> float:
    """0 if there is none. Schnell, Klein and Chroma carry a guidance cond too, so the network must have the input."""
    if not model.model_config.unet_config.get("guidance_embed"):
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
