"""The step function of each mode, and the control that they are compared with."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .exact import exact
from .fast import fast
from .model import Model
from .projection import Projection
from .safeguard import relative_gap
from .schedule import Step
from .settings import Mode, Settings
from .vectors import zero

StepFunction = Callable[[Settings, Model, Step, Any], tuple[Projection, Any]]  # the last of each is its state
STEP_FUNCTIONS: dict[Mode, StepFunction] = {Mode.FAST: fast, Mode.LEAN: fast, Mode.EXACT: exact}


def raised(b: Callable[[Step], Tensor | float] = lambda step: 0.0) -> StepFunction:
    """Plain CFG with b more on the projected steps, a number or (batch, 1). By default it only measures the gap."""

    def step_function(settings: Settings, model: Model, step: Step, state: None) -> tuple[Projection, None]:
        origin = zero(model.x)
        v_c, gap = model.guided(origin, origin)
        q = relative_gap(v_c, gap)
        return Projection(v_c, gap, q, b=b(step) * (step.a > 0) * torch.ones_like(q)), None

    return step_function
