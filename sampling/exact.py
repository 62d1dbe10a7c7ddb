"""Exact mode: iterate the operator, then make the guided call from there."""

from functools import partial

import torch
from torch import Tensor

from . import safeguard
from .algorithms import G, H, Residual, cfg_mp, cfg_mp_plus
from .model import Model, norm, ratio, zero
from .projection import Past, Projection
from .schedule import Step
from .settings import Settings

RIDGE = 1e-8  # the authors', on the sampler's latent. It depends on the latent's size, so the safeguard does without


def exact(settings: Settings, model: Model, step: Step, past: Past) -> Projection:
    """Costs 2K calls, and one more for the safeguard to measure the gap. It keeps no memory."""
    origin, first = zero(model.x), None
    q = torch.ones_like(model.x[:, :1])
    if settings.safeguard:
        v_u, v_c = model.v_u(origin), model.v_c(origin)
        q, first = safeguard.relative_gap(v_c, model.confine(v_c - v_u)), v_c if step.uses_H else v_u
        del v_u, v_c
    b = safeguard.added(settings, model, step, q, planned_cfg(model, past))
    assumed, final = (None, None) if model.free else (origin, b)  # a gap that costs a call is not measured again
    if not b.any():
        return Projection(model.guided(origin, origin, assumed), q, final, moved=0 * q)

    a = b * step.h / settings.residuals
    f = partial(H if step.uses_H else G, model, a=a, reach=safeguard.reach(settings, step, q))
    f_0 = f(origin, first=first)
    del first
    move = iterate(settings, model, f, f_0)
    moved = ratio(norm(move), norm(f_0)) * a / step.h + 0 * q  # not finite if any prediction was not
    move = torch.where(moved.isfinite(), move, 0.0)
    return Projection(model.guided(move, move, assumed), q, final, move, planned=b, moved=moved)


def planned_cfg(model: Model, past: Past) -> Tensor:
    """The stated cfg, or the stronger one that a patch made of the same number last time."""
    w = past.w(model)
    if past.outcome is None:
        return w
    stronger = (past.outcome.cfg == model.g * w) & (past.outcome.w > w + safeguard.NO_CFG)
    return torch.where(stronger, past.outcome.w, w)


def iterate(settings: Settings, model: Model, f: Residual, f_0: Tensor) -> Tensor:
    if not settings.anderson:
        return cfg_mp(f, f_0, settings.iterations)
    m, beta = settings.anderson_window, settings.anderson_damping
    ridge = 0.0 if settings.safeguard else RIDGE / model.k**2
    return cfg_mp_plus(f, f_0, settings.iterations, m, beta, settings.safeguard, ridge)
