"""A trust region for Anderson steps.

G descends a potential in very short steps, so successive residuals are nearly equal. A secant through them points
far beyond where it holds, or is mostly rounding noise. Such a step is replaced by one along the residual to the edge
of the region. Every test is a ratio of norms, so neither the latent's size nor the step count enters.
"""

import math

import torch
from torch import Tensor

from .settings import Settings
from .vectors import dot, norm

SLACK = 1.0  # first residuals by which k Anderson iterations may outrun k plain ones
MIN_CHANGE = 0.25  # a secant is believed once the residual has changed by this share of itself
LEAST, MOST = 0.1, 0.4  # of the unguided step, that a projection with embedded guidance is allowed to move


def limit(settings: Settings, embedded: bool) -> float:
    """The unguided step in first halves of the operator, or infinity where that step does not bound the move.

    With a negative, the residual does not depend on cfg. With embedded guidance it grows in proportion to the
    guidance, so a region that is counted in residuals would grow too.
    """
    guarding = settings.anderson and settings.safeguard and settings.iterations > 1
    return 1 / settings.step_fraction if embedded and guarding else math.inf


def longest_move(limit: float, half: Tensor, residual: Tensor) -> Tensor:
    """What the guidance's own push leaves of the unguided step, from the norms of a first half and its residual.

    To first order the residual is to the first half as that push is to the step.
    """
    return (limit * (half - residual).clamp(LEAST * half, MOST * half)).nan_to_num(math.inf, math.inf)


def held_back(longest: Tensor, expected: Tensor, found: Tensor) -> Tensor:
    """A finite `longest`, cut to one `expected` residual where the norm `found` further on has clearly grown."""
    grown = longest.isfinite() & (found > (1 + MIN_CHANGE) * expected)
    return torch.where(grown, longest.minimum(expected), longest)


def region(unit: Tensor, iteration: int, longest: Tensor) -> Tensor:
    """Its radius after so many iterations. `unit` is the first residual's norm."""
    return ((iteration + SLACK) * unit).clamp(max=longest)


def guard(
    proposal: Tensor, move: Tensor, residual: Tensor, change: Tensor, radius: Tensor, damping: float
) -> tuple[Tensor, Tensor]:
    """The iterate to take in place of Anderson's `proposal`, and for which items that is another one.

    `move` is the current iterate, and `change` its residual less the one before.
    """
    size = norm(residual)
    trusted = (norm(change) >= MIN_CHANGE * size) & (norm(proposal) <= radius) & (dot(proposal, move) >= 0)
    stretch = damping * ((radius - norm(move)) / size).clamp(max=1 + SLACK)
    return torch.where(trusted, proposal, torch.addcmul(move, stretch, residual), out=proposal), ~trusted
