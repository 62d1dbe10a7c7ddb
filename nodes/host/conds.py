"""Processed conditioning: when and where it acts, and its embedded guidance."""

import uuid
from typing import Any

import torch
from comfy.conds import CONDRegular

Conds = list[dict[str, Any]]
LIMITING = {"area", "mask", "strength", "timestep_start", "timestep_end"}


def active(conds: Conds, sigma: float) -> list[bool]:
    """Which conds run at this sigma. ComfyUI answers a branch that has none with zeros."""
    at = torch.tensor(sigma)  # compared in float32, as ComfyUI does
    return [bool(float(c.get("timestep_end", sigma)) <= at <= float(c.get("timestep_start", sigma))) for c in conds]


def may_leave_holes(conds: Conds) -> bool:
    """Whether some part of the latent may get no prediction from these conds."""
    return all(LIMITING & cond.keys() for cond in conds)


def embeds_guidance(model: Any, conds: Conds) -> bool:
    """Schnell, Klein and Chroma carry a guidance cond too, so the network must also have the input."""
    values = [cond["model_conds"]["guidance"].cond for cond in conds if "guidance" in cond["model_conds"]]
    return bool(model.model_config.unet_config.get("guidance_embed")) and any(value.any() for value in values)


def scale_guidance(conds: Conds, factor: float) -> Conds:
    """Copies whose embedded guidance is multiplied by `factor`."""
    copies = [{**cond, "uuid": uuid.uuid4(), "model_conds": dict(cond["model_conds"])} for cond in conds]
    for inputs in (cond["model_conds"] for cond in copies):
        if "guidance" in inputs:
            inputs["guidance"] = CONDRegular(inputs["guidance"].cond * factor)
    return copies
