"""Fast mode: the whole projection from the two calls that CFG makes anyway.

A projection worth b and the guided step together add h [w v_c(z) + b v_c(z - a v_u(z)) - (w + b - 1) v_u(z)], for a
point z along the move. To first order the two conditional terms are one call at their weighted mean,

    y = z - a b / (w + b) v_u(z),    velocity = v_c(y) + (w + b - 1) (v_c(y) - v_u(z)).

z and y are forecast from earlier calls, so that both branches still share a batch.
"""

import torch
from torch import Tensor

from . import safeguard
from .history import History, Trend, remember
from .model import Model, zero
from .projection import Past, Projection
from .schedule import Step
from .settings import Settings

LEAD = 0.9  # the share of the move at which z lies: between the iterates' mean and the guided step's 1
SHRINK = 8.0  # while it is not measured, q is taken to fall no faster than s to this power


def fast(settings: Settings, model: Model, step: Step, past: Past) -> Projection:
    history: History | None = past.memory
    if history and not model.free and not may_add(settings, model, step, past, history).any():
        return unmeasured(model, history)._replace(memory=history)
    z, y = points(settings, model, step, past, history)
    guided = model.guided(z, y)
    q = safeguard.relative_gap(guided.v_c, guided.gap)
    history = remember(history, model, step, z, guided, q)
    latest = history.gap.last  # fast forecasts no gap, so it need not hold the one before
    return Projection(guided, q, memory=history._replace(gap=Trend(latest, latest)))


def may_add(settings: Settings, model: Model, step: Step, past: Past, history: History) -> Tensor:
    """The most that the safeguard might allow by now. Where there was no gap, one may have opened."""
    lowest = history.q.last.value * (step.level / history.q.last.level) ** SHRINK
    return safeguard.added(settings, model, step, lowest.clamp(min=2 * safeguard.NO_GAP), past.w(model))


def unmeasured(model: Model, history: History) -> Projection:
    """The plain step, where v_u would cost a call of its own and nothing could be added."""
    origin, q = zero(model.x), history.q.last.value
    return Projection(model.guided(origin, origin, origin), q, b=torch.zeros_like(q))


def points(settings: Settings, model: Model, step: Step, past: Past, history: History | None) -> tuple[Tensor, Tensor]:
    """z and y. They leave x only once something has been added, so that a run which adds nothing is stock's."""
    origin = zero(model.x)
    if history is None or past.outcome is None:
        return origin, origin
    q, w = history.q_at(step.level), past.w(model)
    b = safeguard.added(settings, model, step, q, w).masked_fill(past.outcome.added == 0, 0.0)
    if not b.any():
        return origin, origin
    z = model.confine(LEAD * step.h * b * history.gap_at(history.denoised.last.level))
    reach = safeguard.reach(settings, step, q) * (b / (w + b)).nan_to_num(0)
    if not settings.safeguard and history.q.before is history.q.last:
        reach = 2 * reach  # the first call had no v_u to go by, so the second makes up its drift
    v_first = model.confine(history.denoised_at(step.level).sub_(model.x).sub_(z)).div_(step.s)
    return z, torch.addcmul(z, reach, v_first, value=-1)
