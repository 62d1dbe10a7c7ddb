"""K fixed-point iterations, plain or Anderson-mixed. The solver knows nothing of models."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .anderson import Anderson
from .operators import Opening
from .safeguard import guard, region
from .settings import Settings


class Solution(NamedTuple):
    move: Tensor  # z_K - z_0
    unit: Tensor  # per item, the norm of the first residual
    guarded: Tensor  # per item, whether the safeguard replaced a step


def solve(settings: Settings, start: Callable[[], Opening], residual_at: Callable[[Tensor], Tensor]) -> Solution:
    """`start()` evaluates the operator at z_0, and `residual_at(m)` at z_0 + m."""
    move, unit, longest = start()
    guarded = torch.zeros_like(unit, dtype=torch.bool)
    mixer = Anderson(settings, move) if settings.anderson else None
    move = move * (longest / unit).clamp(max=1)
    for iteration in range(2, settings.iterations + 1):
        residual = residual_at(move)
        if mixer is None:
            move = move + residual
            continue
        proposal, change = mixer.mix(move, residual)
        if settings.safeguard:
            radius = region(unit, iteration, longest)
            proposal, replaced = guard(proposal, move, residual, change, radius, mixer.damping)
            guarded |= replaced
        move = proposal
        del change  # not to be held through the next model calls
    return Solution(move, unit, guarded)
