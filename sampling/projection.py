"""The projection as a change to the guided velocity.

Moving x by m and then taking an Euler step of length h is the same as stepping from x with v(x + m) + m / h. A mode
evaluates the branches where they belong, the guider mixes them, and `shift` gives what to add to the mix.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from . import safeguard
from .model import Model
from .schedule import Step
from .settings import Settings
from .vectors import dot, norm


class Projection(NamedTuple):
    """What a mode has found, before the guider has shown its cfg."""

    v_c: Tensor
    gap: Tensor  # v_c - v_u
    q: Tensor  # |gap| / |v_c|
    b: Tensor | None = None  # what to add to cfg, if the safeguard is not to decide
    move: Tensor | None = None  # m, if the operator was iterated
    planned: Tensor | float = 0.0  # the b that the move was made for
    moved: Tensor | float = 0.0  # the b that it amounts to


class Outcome(NamedTuple):
    """One value per batch item. With embedded guidance, cfg, added and ceiling are in its units."""

    cfg: Tensor  # as the guider applied it
    added: Tensor
    ceiling: Tensor  # the cfg that would leave no headroom
    push: Tensor  # the budget that the cfg has used
    q: Tensor
    gap: Tensor  # its norm
    broken: Tensor  # a prediction was not finite, so nothing was added


def shift(
    settings: Settings, model: Model, step: Step, projection: Projection, guidance: Tensor
) -> tuple[Tensor, Outcome]:
    """The velocity to add to the guided one. `guidance` is that velocity less v_c, from which cfg is read."""
    _, gap, q, b, move, planned, moved = projection
    size = norm(gap)
    w = 1 + (dot(guidance, gap) / size**2).nan_to_num(0, 0, 0)
    rest = (safeguard.added(settings, model, step, q, w) if b is None else b) - planned
    velocity = rest * gap if move is None else torch.addcmul(move / step.h, rest, gap)
    sound = (size + moved).isfinite()
    added, ceiling = torch.where(sound, moved + rest, 0.0), safeguard.ceiling(settings, model, q)
    cfg, added, ceiling = (model.g * value for value in (w, added / model.gain, ceiling / model.gain))
    outcome = Outcome(cfg, added, ceiling, (w * model.gain - 1 / model.g) * q, q, size, ~sound)
    return torch.where(sound, velocity, 0.0), outcome
