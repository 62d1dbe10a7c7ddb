"""Lean mode: fast mode, with a forecast in place of the unconditional call wherever that is accurate enough.

Each real call shows how far the forecast would have missed. That miss decides how many of the next calls are left out,
and the part of it that the calls left out have put into the latent is taken back.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from . import fast, safeguard
from .history import History, remember
from .model import Guided, Model, norm, ratio
from .projection import Past, Projection
from .schedule import Step
from .settings import Settings

TOLERANCE = 0.0135  # of the expected error
OWN_TOLERANCE = 0.05  # where v_u is a call of its own, and only what is added rests on the gap
GROWTH = 2.0  # a miss grows with the distance from the last real call to this power
SMOOTH = 0.5  # it counts as at least this share of the gap, since the errors of a smooth gap add up
FADING, SETTLED = 14.0, 0.08  # it counts less as the gap fades, by this power of the fading and down to this share
LONG = 0.2  # a step with this h / s counts double, since a late error goes straight into the picture


class Memory(NamedTuple):
    history: History
    miss: Tensor | float = math.inf  # at the last real call
    span: int = 1  # the calls over which that miss came about
    skipped: int = 0  # since then
    exposure: Tensor | float = 0.0  # the sum over them of h, the gap's weight, and the distance from that call


def lean(settings: Settings, model: Model, step: Step, past: Past) -> Projection:
    memory: Memory | None = past.memory
    if memory is None:
        first = fast.fast(settings, model, step, past)
        return first._replace(memory=Memory(first.memory))
    if not model.free and not fast.may_add(settings, model, step, past, memory.history).any():
        return fast.unmeasured(model, memory.history)._replace(memory=memory._replace(skipped=memory.skipped + 1))
    z, y = fast.points(settings, model, step, past, memory.history)
    if may_skip(settings, model, step, past, memory):
        return skip(model, step, memory, z, y, gap_weight(settings, model, step, memory, past.applied(model)))
    return measure(model, step, memory, z, y)


def may_skip(settings: Settings, model: Model, step: Step, past: Past, memory: Memory) -> bool:
    """A batch shares its calls, so every row must allow it."""
    if model.gain != 1:  # the sampler steps along the negative itself
        return False
    if model.free:
        weight = gap_weight(settings, model, step, memory, past.w(model).maximum(past.applied(model)))
        return bool((expected_error(step, memory, weight) < TOLERANCE).all())
    weight = fast.may_add(settings, model, step, past, memory.history)
    return bool((expected_error(step, memory, weight) < OWN_TOLERANCE).all())


def gap_weight(settings: Settings, model: Model, step: Step, memory: Memory, w: Tensor) -> Tensor:
    """How many gaps the step adds to v_c."""
    return w - 1 + safeguard.added(settings, model, step, memory.history.q_at(step.level), w)


def expected_error(step: Step, memory: Memory, weight: Tensor) -> Tensor:
    """The harm of leaving out this call, as the last miss suggests it.

    While the gap does not fade, the picture is still undecided, and a small error can lead to another picture.
    """
    gap = memory.history.gap
    if not gap.known:
        return torch.full_like(weight, math.inf)
    distance = max((memory.skipped + 1) / memory.span, abs(gap.ahead(step.level)))
    faded = ratio(norm(gap.last.value), norm(gap.before.value)) ** min(distance, 1)
    undecided = (faded**FADING).clamp(SETTLED, 1)
    late = 1 + (step.h / step.s / LONG) ** 2
    return weight.abs() * step.s * memory.miss * max(distance, distance**GROWTH) * undecided * late


def skip(model: Model, step: Step, memory: Memory, z: Tensor, y: Tensor, weight: Tensor) -> Projection:
    history = memory.history
    guided = model.guided(z, y, model.confine(history.gap_at(step.level)))
    q = safeguard.relative_gap(guided.v_c, guided.gap)
    memory = memory._replace(
        history=history._replace(denoised=remember(history, model, step, z, guided, q).denoised),
        skipped=memory.skipped + 1,
        exposure=memory.exposure + step.h * weight * max(history.gap.last.level - step.level, 0),
    )
    return Projection(guided, q, saved=True, memory=memory)


def measure(model: Model, step: Step, memory: Memory, z: Tensor, y: Tensor) -> Projection:
    history, guided = memory.history, model.guided(z, y)
    q = safeguard.relative_gap(guided.v_c, guided.gap)
    error = model.confine(guided.gap - history.gap_at(step.level))
    miss, span, move = size_of_miss(model, step, guided, error), memory.skipped + 1, None
    if history.gap.is_at(step.level):  # over no distance, a small miss proves nothing
        miss, span = miss.clamp(min=memory.miss), memory.span
    elif memory.skipped and step.level < history.gap.last.level:  # the error is taken to have grown evenly from 0
        move = error.mul_(memory.exposure / (history.gap.last.level - step.level))
    return Projection(guided, q, move=move, memory=Memory(remember(history, model, step, z, guided, q), miss, span))


def size_of_miss(model: Model, step: Step, guided: Guided, error: Tensor) -> Tensor:
    """The forecast's error as a share of the denoised picture, times the square of its share of the gap.

    The second factor tells a gap that drifts from one that jumps, as it does where the sampler adds fresh noise.
    """
    size, picture = norm(error), norm(model.confine(torch.add(model.x, guided.v_c, alpha=step.s)))
    return ratio(size, picture) * ratio(size, norm(guided.gap)).clamp(min=SMOOTH) ** 2
