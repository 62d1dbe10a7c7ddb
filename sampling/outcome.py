"""What one projection did, and the one place where a broken one is dropped."""

from typing import NamedTuple

import torch
from torch import Tensor

from .solver import Solution
from .vectors import norm


class Outcome(NamedTuple):
    """One value per batch item, left on the device until the run ends."""

    length: Tensor  # of the move, in first residuals
    guarded: Tensor
    dropped: Tensor  # the residual was zero or not finite, so the latent stayed where it was


def settle(solution: Solution) -> tuple[Tensor, Outcome]:
    """The move to apply, which is zero for each item whose solve broke."""
    length = norm(solution.move) / solution.unit
    sound = length.isfinite()
    outcome = Outcome(torch.where(sound, length, 0.0), solution.guarded & sound, ~sound)
    return solution.move.masked_fill_(~sound, 0.0), outcome
