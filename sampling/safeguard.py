"""The safeguard: fill the headroom that cfg leaves, and no more.

To first order, a projection of L residuals adds b = L * step_fraction to cfg. Everything here is decided for each batch
item from q = |v_c - v_u| / |v_c|, so neither the latent's size nor the step count enters.
"""

import torch
from torch import Tensor

from .model import Model
from .schedule import Step
from .settings import Settings
from .vectors import dot, norm

DRIFT = 0.3  # the most that the operator's drift may be, as a share of the gap
NO_GAP = 1e-4  # a q below this is rounding


def relative_gap(v_c: Tensor, gap: Tensor) -> Tensor:
    """q. It is 0 where nothing may move."""
    return norm(gap) / norm(v_c).clamp(min=torch.finfo(gap.dtype).tiny)


def ceiling(settings: Settings, model: Model, q: Tensor) -> Tensor:
    """The cfg at which guidance pushes by the whole budget. Embedded guidance g has already pushed by 1 - 1/g gaps."""
    return settings.safeguard_budget / q + 1 / model.g


def added(settings: Settings, model: Model, step: Step, q: Tensor, w: Tensor | float) -> Tensor:
    """b. With embedded guidance one gap is worth g, so the most that may be added to that guidance is b / g gaps.

    A long step overshoots, and leaves little noise in which later steps can mend that. So b shrinks by s_next / s.
    """
    b = settings.residuals * step.a / step.h * torch.ones_like(q)
    if not settings.safeguard:
        return b
    headroom = (ceiling(settings, model, q) - w * model.gain).clamp(min=0)
    return torch.where(q > NO_GAP, headroom.minimum(b / model.g) * (1 - step.h / step.s), 0.0)


def reach(settings: Settings, step: Step, q: Tensor) -> Tensor:
    """How far the operator's first half goes.

    Even where both branches agree, G drifts by about reach / s of the velocity. That drift fades the picture.
    """
    return step.a.minimum(DRIFT * q * step.s) if settings.safeguard else step.a


def forwards(alpha: Tensor) -> Tensor:
    """An older iterate's weight in Anderson's step. Above 1 it would turn the latent back, so it is left out."""
    return torch.where(alpha > 1, 0.0, alpha)


def shortened(plain: Tensor, step: Tensor, radius: Tensor) -> Tensor:
    """plain + theta step, with the largest theta up to 1 that keeps its norm within `radius`.

    `plain` is the iterate without mixing and `step` is what Anderson adds to it. Scaling their sum instead would let
    each iteration magnify the last one's error in direction.
    """
    along, square = dot(plain, step), dot(step, step)
    room = (radius**2 - dot(plain, plain)).clamp(min=0)
    theta = (((along**2 + square * room).sqrt() - along) / square).nan_to_num(0).clamp(max=1)
    z = torch.addcmul(plain, theta, step)
    return z * (radius / norm(z)).nan_to_num(1).clamp(max=1)  # for a residual that has grown
