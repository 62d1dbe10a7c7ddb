"""Which calls get which step function. The nodes, the benchmark and the tests all sample through this."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from . import safeguard
from .exact import exact
from .fast import fast
from .lean import lean
from .model import Model, zero
from .projection import Outcome, Past, Projection, shift
from .schedule import Step
from .settings import Mode, Settings

type StepFunction = Callable[[Settings, Model, Step, Past], Projection]

STEP_FUNCTIONS: dict[Mode, StepFunction] = {Mode.FAST: fast, Mode.LEAN: lean, Mode.EXACT: exact}


class Driver:
    """One run. Each guided call asks `project` before the guider mixes the branches, and `finish` after it."""

    def __init__(self, settings: Settings, control: StepFunction | None = None) -> None:
        """`control` takes the place of the mode's step function."""
        self.settings, self.control = settings, control
        self.past = Past()
        self.prompts: Hashable = None

    def allowed(self, model: Model, step: Step) -> Step:
        """The step, which is not projected if the safeguard objects."""
        if safeguard.objection(self.settings, model):
            return step._replace(projected=False)
        return step

    def acts_on(self, step: Step, free: bool) -> bool:
        """Where the guider would run v_u, lean saves calls outside the projected range too."""
        return step.projected or (self.settings.mode is Mode.LEAN and free)

    def project(self, model: Model, step: Step, prompts: Hashable = None) -> Projection | None:
        """None where the call is plain. When `prompts` changes, earlier calls are forgotten."""
        step = self.allowed(model, step)
        if not self.acts_on(step, model.free):
            return None
        if prompts != self.prompts:
            self.prompts, self.past = prompts, Past()
        projection = (self.control or STEP_FUNCTIONS[self.settings.mode])(self.settings, model, step, self.past)
        self.past = self.past._replace(memory=projection.memory)
        return projection

    def finish(self, model: Model, step: Step, projection: Projection, guidance: Tensor) -> tuple[Tensor, Outcome]:
        """The velocity to add to the guider's mix. `guidance` is that mix less v_c."""
        velocity, outcome = shift(self.settings, model, self.allowed(model, step), projection, guidance)
        self.past = self.past._replace(outcome=outcome)
        return velocity, outcome


def raised(b: Callable[[Step], Tensor | float] = lambda step: 0.0) -> StepFunction:
    """The control: plain CFG with b more, a number or (rows, 1). By default it only measures the gap."""

    def step_function(settings: Settings, model: Model, step: Step, past: Past) -> Projection:
        origin = zero(model.x)
        guided = model.guided(origin, origin)
        q = safeguard.relative_gap(guided.v_c, guided.gap)
        return Projection(guided, q, b=b(step) * torch.ones_like(q))

    return step_function
