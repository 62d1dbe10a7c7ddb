"""What fast and lean keep of earlier calls, and their forecast of the next one."""

from typing import NamedTuple

import torch
from torch import Tensor

from .model import Guided, Model, dot, ratio
from .schedule import ROUNDING, Step

TURN = 0.5  # the share of its last turn that the gap is expected to repeat


class Point(NamedTuple):
    level: float
    value: Tensor


class Trend(NamedTuple):
    """The last two values of something. At first they are the same."""

    before: Point
    last: Point

    @property
    def known(self) -> bool:
        return self.before.level > self.last.level * ROUNDING

    def is_at(self, level: float) -> bool:
        return max(level, self.last.level) <= min(level, self.last.level) * ROUNDING

    def ahead(self, level: float) -> float:
        """How far a level lies beyond the last, in units of the distance between the two."""
        return (self.last.level - level) / (self.before.level - self.last.level) if self.known else 0.0

    def repeat(self, level: float) -> float:
        """The share of the last change that is expected again by this level: never more than all of it."""
        return min(max(self.ahead(level), 0), 1)


def extended(trend: Trend | None, level: float, value: Tensor) -> Trend:
    """A second value at one level, as two-stage samplers give, replaces the first."""
    point = Point(level, value.nan_to_num(0, 0, 0))
    if trend is None:
        return Trend(point, point)
    return Trend(trend.before if trend.is_at(level) else trend.last, point)


class History(NamedTuple):
    denoised: Trend  # D of the operator's first branch
    q: Trend  # these two only from calls in which v_u really ran
    gap: Trend

    def denoised_at(self, level: float) -> Tensor:
        return torch.lerp(self.denoised.before.value, self.denoised.last.value, 1 + self.denoised.repeat(level))

    def q_at(self, level: float) -> Tensor:
        before, last = self.q.before.value, self.q.last.value
        return last * (last / before).nan_to_num(1, 1, 1) ** self.q.repeat(level)

    def gap_at(self, level: float) -> Tensor:
        """The gap goes on fading as it did, and repeats a part of its last turn."""
        before, last, ahead = self.gap.before.value, self.gap.last.value, self.gap.ahead(level)
        if ahead <= 0:
            return last
        kept = ratio(dot(last, before), dot(before, before)).clamp(0, 1)
        faded, turn = kept**ahead, TURN * self.gap.repeat(level)
        return (faded * (1 + turn) * last).addcmul_(faded * kept, before, value=-turn)


def remember(history: History | None, model: Model, step: Step, z: Tensor, guided: Guided, q: Tensor) -> History:
    """After a guided call at z."""
    denoised = torch.add(model.x, guided.v_c, alpha=step.s).add_(z)
    if not step.uses_H:
        denoised.sub_(guided.gap, alpha=step.s)
    trends = zip(history or (None, None, None), (denoised, q, guided.gap), strict=True)
    return History(*(extended(trend, step.level, value) for trend, value in trends))
