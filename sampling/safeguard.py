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
EMBEDDED_SHARE = 0.4  # of the sampler's own step, that a projection with embedded guidance may move


def limit(settings: Settings, embedded: bool) -> float:
    """A bound on the whole move, in first halves of the operator.

    With a negative, the residual does not depend on cfg. With embedded guidance it grows in proportion to the
    guidance, so a region that is counted in residuals would grow too.
    """
    guarding = settings.anderson and settings.safeguard and settings.iterations > 1
    return EMBEDDED_SHARE / settings.step_fraction if embedded and guarding else math.inf


def region(unit: Tensor, iteration: int, longest: Tensor | float) -> Tensor:
    """Its radius after so many iterations. `unit` is the first residual's norm."""
    return ((iteration + SLACK) * unit).clamp(max=longest)


def held_back(longest: Tensor, expected: Tensor, found: Tensor) -> Tensor:
    """`longest`, cut to one `expected` residual where the residual `found` further along it has clearly grown."""
    size = norm(expected)
    return torch.where(dot(found, expected) > (1 + MIN_CHANGE) * size**2, longest.minimum(size), longest)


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
