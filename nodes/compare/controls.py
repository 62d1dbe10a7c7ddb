"""The step functions that the projection is compared with. They make no model call that their picture does not need,
so they record the gap only where the guider runs both branches."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...sampling.driver import StepFunction, raised
from ...sampling.model import zero
from ...sampling.projection import Past, Projection
from ...sampling.schedule import Step
from ...sampling.settings import Settings
from ..host.conds import scale_guidance
from ..host.denoiser import Denoiser
from ..status.report import Report


def plain(settings: Settings, model: Any, step: Step, past: Past) -> Projection:
    """Stock sampling, with records."""
    if model.free:
        return raised()(settings, model, step, past)
    origin, nothing = zero(model.x), torch.zeros_like(model.x[:, :1])
    return Projection(model.guided(origin, origin, origin), q=nothing, b=nothing)


def replaying(report: Report) -> StepFunction:
    """Stock sampling with the scale raised by what the reported run added, for each step and batch item."""
    calls = defaultdict(list)
    for record in report.records:
        calls[record.step].append(record.added)
    by_step = {number: torch.tensor(added).mean(dim=0) for number, added in calls.items()}

    def step_function(settings: Settings, model: Any, step: Step, past: Past) -> Projection:
        added = by_step.get(step.number)
        if added is None or not added.any():
            return plain(settings, model, step, past)
        if model.branches.guidance:
            raise_guidance(model, 1 + added[: len(model.request.x)] / model.g)  # the first stream's rows
            return plain(settings, model, step, past)
        b = added[:, None].to(model.x) * model.gain
        return raised(lambda step: b)(settings, model, step, past)

    return step_function


def raise_guidance(model: Denoiser, factor: Tensor) -> None:
    """For this call alone. The conds keep their uuids, by which caches know them."""
    conds, prompt = list(model.request.conds), model.branches.cond
    scaled = scale_guidance(prompt.conds, factor)
    conds[prompt.slot] = [new | {"uuid": old["uuid"]} for new, old in zip(scaled, prompt.conds, strict=True)]
    model.request = replace(model.request, conds=conds)
