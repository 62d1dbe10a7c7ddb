"""Fast mode: the whole projection from the two calls that CFG makes anyway.

A projection worth b and the guided step together add h [w v_c(z) + b v_c(z - a v_u(z)) - (w + b - 1) v_u(z)], for a
point z along the move. To first order the two conditional terms are one call at their weighted mean,

    y = z - a b / (w + b) v_u(z),    velocity = v_c(y) + (w + b - 1) (v_c(y) - v_u(z)).

z and y are predicted from earlier calls, so that both branches still share a batch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from . import safeguard
from .model import Model
from .projection import Projection
from .schedule import ROUNDING, Step
from .settings import Mode, Settings
from .vectors import zero

LEAD = 0.8  # the share of the move at which z lies: between the iterates' mean and the guided step's 1
SHRINK = 4.0  # while it is not measured, the gap is taken to fall with s to this power


class Measurement(NamedTuple):
    level: Tensor
    q: Tensor
    denoised: Tensor  # D of the operator's first branch
    gap: Tensor


State = tuple[Measurement, ...]  # the last two, oldest first


def fast(settings: Settings, model: Model, step: Step, state: State | None) -> tuple[Projection, State | None]:
    """One guided call of fast or lean mode."""
    z = y = origin = zero(model.x)
    lean, assumed = settings.mode is Mode.LEAN, None
    if state:
        before, last = state[0], state[-1]
        shrunk = (step.level / last.level) ** SHRINK
        if (lean and step.fades_gap) or (not model.free and no_headroom(settings, model, step, shrunk * last.q)):
            v_c, gap = model.guided(origin, origin, model.confine(shrunk * last.gap))
            return Projection(v_c, gap, last.q, b=0 * last.q), state
        trend = (step.level - last.level) / (last.level - before.level)  # how much of the last change should repeat
        trend = torch.where(before.level > last.level * ROUNDING, trend.clamp(0, 1), 0.0)
        q = last.q * (last.q / before.q).nan_to_num(1, 1, 1) ** trend
        b = safeguard.added(settings, model, step, q, model.w)
        owed = 2 if len(state) == 1 else 1  # the first call had no v_u to go by, so the second makes up its drift
        reach = owed * safeguard.reach(settings, step, q) * (b / (model.w + b)).nan_to_num(0)
        z = model.confine(LEAD * b * step.h * last.gap)
        v_first = model.confine(torch.lerp(before.denoised, last.denoised, 1 + trend) - model.x - z) / step.s
        y = torch.addcmul(z, reach, v_first, value=-1)
        del v_first
        if lean and step.reuses_gap:
            assumed = model.confine(torch.lerp(before.gap, last.gap, 1 + trend))

    v_c, gap = model.guided(z, y, assumed)
    q = safeguard.relative_gap(v_c, gap)
    if assumed is None:
        denoised = model.x + z + step.s * torch.addcmul(v_c, step.uses_H - 1, gap)
        latest = Measurement(step.level, *(t.nan_to_num(0, 0, 0) for t in (q, denoised, gap)))
        older = [each if lean else each._replace(gap=origin) for each in state[-1:]] if state else []  # saves a latent
        state = *older, latest
    return Projection(v_c, gap, q), state


def no_headroom(settings: Settings, model: Model, step: Step, q: Tensor) -> bool:
    """Whether no item has any even at this q, so that v_u is not worth a call of its own."""
    return bool((q > safeguard.NO_GAP).all() and not safeguard.added(settings, model, step, q, model.w).any())
