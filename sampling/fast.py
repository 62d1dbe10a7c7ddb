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
from .schedule import Step
from .settings import Mode, Settings

LEAD = 0.8  # the share of the move at which z lies: between the iterates' mean and the guided step's 1
SHRINK = 4.0  # q is taken to fall no faster than s to this power


class Measurement(NamedTuple):
    level: Tensor
    q: Tensor
    denoised: Tensor  # D of the operator's first branch
    gap: Tensor


State = tuple[Measurement, Measurement]  # the last two, oldest first


def fast(settings: Settings, model: Model, step: Step, state: State | None) -> tuple[Projection, State | None]:
    """One guided call of fast or lean mode."""
    z = y = origin = model.x.new_zeros(()).expand_as(model.x)
    lean, assumed = settings.mode is Mode.LEAN, None
    if state:
        before, last = state
        if (lean and step.unguided) or (not model.free and out_of_headroom(settings, model, step, last)):
            return Projection(*model.guided(origin, origin, origin), last.q, b=0 * last.q), state
        trend = ((step.level - last.level) / (last.level - before.level)).nan_to_num(0, 0, 0).clamp(0, 1)
        q = last.q * (last.q / before.q).nan_to_num(1, 1, 1) ** trend
        b = safeguard.added(settings, model, step, q, model.w)
        z = model.confine(LEAD * b * step.h * last.gap)
        v_first = model.confine(torch.lerp(before.denoised, last.denoised, 1 + trend) - model.x - z) / step.s
        y = torch.addcmul(z, safeguard.reach(settings, step, q) * (b / (model.w + b)).nan_to_num(0), v_first, value=-1)
        del v_first
        if lean and step.reuses_gap:
            assumed = model.confine(torch.lerp(before.gap, last.gap, 1 + trend))

    v_c, gap = model.guided(z, y, assumed)
    q = safeguard.relative_gap(v_c, gap)
    if assumed is None:
        denoised = model.x + z + step.s * torch.addcmul(v_c, step.uses_H - 1, gap)
        latest = Measurement(step.level, *(t.nan_to_num(0, 0, 0) for t in (q, denoised, gap)))
        older = state[1] if state else latest
        state = older if lean else older._replace(gap=origin), latest  # only lean needs the older gap
    return Projection(v_c, gap, q), state


def out_of_headroom(settings: Settings, model: Model, step: Step, last: Measurement) -> bool:
    """Whether the gap cannot have shrunk enough since it was measured to leave any, so that v_u is not worth a call."""
    q = last.q * (step.level / last.level) ** SHRINK
    return bool((q > safeguard.NO_GAP).all() and not safeguard.added(settings, model, step, q, model.w).any())
