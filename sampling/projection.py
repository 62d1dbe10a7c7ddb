"""The projection as a change to the guided velocity.

Moving x by m and then taking an Euler step of length h is the same as stepping from x with v(x + m) + m / h. A mode
evaluates the branches where they belong, the guider mixes them, and `shift` gives what to add to the mix.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import safeguard
from .model import Guided, Model, dot, norm, ratio
from .schedule import Step
from .settings import Settings


class Projection(NamedTuple):
    """What a mode has found, before the guider has shown its cfg."""

    guided: Guided
    q: Tensor  # |gap| / |v_c|
    b: Tensor | None = None  # what to add to cfg, if the safeguard is not to decide
    move: Tensor | None = None  # m
    planned: Tensor | float = 0.0  # the b that the move was made for
    moved: Tensor | float = 0.0  # the b that it amounts to
    saved: bool = False  # a forecast stood in for the unconditional call
    memory: Any = None  # for the mode's next call


class Outcome(NamedTuple):
    """One value per row. cfg, added and ceiling are in the units that the user typed: cfg, or embedded guidance."""

    w: Tensor  # the cfg that the guider's mix shows
    cfg: Tensor  # as typed, or else w
    added: Tensor
    ceiling: Tensor  # the cfg that would use up the budget
    push: Tensor  # the budget that cfg has used
    q: Tensor
    gap: Tensor  # its norm
    capped: Tensor  # the iterations were the limit, and not the budget
    unguided: Tensor  # the guider applied no guidance, so none was added
    broken: Tensor  # a prediction was not finite, so nothing was added


class Past(NamedTuple):
    """What is left of the last call with the same prompts."""

    outcome: Outcome | None = None
    memory: Any = None

    def w(self, model: Model) -> Tensor:
        """The cfg that the guider is expected to apply. Infinite if that is not known yet."""
        if model.cfg is not None:
            return model.cfg * torch.ones_like(model.x[:, :1])
        return self.applied(model)

    def applied(self, model: Model) -> Tensor:
        """The cfg that it applied last time, which a patch may have changed from the stated one."""
        return self.outcome.w if self.outcome else torch.full_like(model.x[:, :1], math.inf)


def shift(
    settings: Settings, model: Model, step: Step, projection: Projection, guidance: Tensor
) -> tuple[Tensor, Outcome]:
    """The velocity to add to the guided one. `guidance` is that velocity less v_c, from which cfg is read."""
    gap, q = projection.guided.gap, projection.q
    size = norm(gap)
    w = 1 + (dot(guidance, gap) / size**2).nan_to_num(0, 0, 0)
    b = safeguard.added(settings, model, step, q, w) if projection.b is None else projection.b
    rest = b - projection.planned
    velocity = rest * gap
    if projection.move is not None:
        velocity.add_(projection.move, alpha=1 / step.h)
    broken = ~(size + projection.moved).isfinite()
    added = (projection.moved + rest).masked_fill(broken, 0.0)

    ceiling = safeguard.ceiling(settings, model, q) / model.gain
    capped = (ceiling - w) * model.gain * model.g >= settings.most
    push = (w * model.gain - 1 / model.g) * q
    typed = w if model.cfg is None else model.cfg * torch.ones_like(w)
    if model.free:  # a patch may make the typed cfg act as another. Take the two to grow in proportion
        ceiling = torch.where(w > 1 + safeguard.NO_CFG, 1 + (ceiling - 1) * ratio(typed - 1, w - 1), ceiling)
    typed, added, ceiling = (model.g * value for value in (typed, added / model.gain, ceiling))
    unguided = safeguard.unguided(settings, model, q, w)
    return velocity.masked_fill_(broken, 0.0), Outcome(
        w, typed, added, ceiling, push, q, size, capped, unguided, broken
    )
