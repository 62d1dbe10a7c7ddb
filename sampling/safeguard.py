"""A trust region for Anderson steps.

G descends a potential in very short steps, so successive residuals are nearly equal. A secant through them points
far beyond where it holds, or is mostly rounding noise. Such a step is replaced by one along the residual to the edge
of the region. Every test is a ratio of norms, so neither the latent's size nor the step count enters.
"""

import torch
from torch import Tensor

from .vectors import dot, norm

SLACK = 1.0  # first residuals by which k Anderson iterations may outrun k plain ones
MIN_CHANGE = 0.25  # a secant is believed once the residual has changed by this share of itself


def guard(
    proposal: Tensor, move: Tensor, residual: Tensor, change: Tensor, unit: Tensor, iteration: int, damping: float
) -> tuple[Tensor, Tensor]:
    """The iterate to take in place of Anderson's `proposal`, and for which items that is another one.

    `move` is the current iterate, `change` its residual less the one before, and `unit` the first residual's norm.
    """
    radius, size = (iteration + SLACK) * unit, norm(residual)
    trusted = (norm(change) >= MIN_CHANGE * size) & (norm(proposal) <= radius) & (dot(proposal, move) >= 0)
    stretch = damping * ((radius - norm(move)) / size).clamp(max=1 + SLACK)
    return torch.where(trusted, proposal, torch.addcmul(move, stretch, residual), out=proposal), ~trusted
