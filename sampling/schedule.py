"""The scheduled step that a model call belongs to. It is looked up on the device, so nothing waits for it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import lean
from .flow import Coordinates
from .settings import Operator, Settings

H_DOWN_TO = 0.95  # the level at which the authors' code changes from H to G
ROUNDING = 1 + 1e-5  # float32 sigmas within this factor are the same sigma


class Step(NamedTuple):
    """Tensors of one element, in flow coordinates."""

    level: Tensor  # the call's own s. A two-stage sampler also calls in the middle of a step
    number: Tensor  # of the step, from 0
    s: Tensor  # at its start
    h: Tensor  # s - s_next
    a: Tensor  # step_fraction * h, or 0 where the step is not projected
    uses_H: Tensor  # 1 for H and 0 for G
    reuses_gap: Tensor  # 1 where lean extrapolates the gap
    fades_gap: Tensor  # 1 where lean lets the last measured gap fade

    @property
    def cfg_pp_gain(self) -> Tensor:
        """CFG++ at scale w takes the Euler step of CFG at w times this."""
        return (1 - self.s + self.h) * self.s / self.h


class Schedule:
    """The range is a part of the model's whole schedule, so that the parts of a split run agree."""

    def __init__(
        self,
        settings: Settings,
        coordinates: Coordinates,
        sigmas: Sequence[float],
        percent_to_sigma: Callable[[float], float],
        device: torch.device | str = "cpu",
    ) -> None:
        start, end = torch.tensor(sigmas[:-1]), torch.tensor(sigmas[1:])
        s = coordinates.level(start)
        h = s - coordinates.level(end)

        def reached(percent: float) -> Tensor:
            return start <= float(percent_to_sigma(percent)) * ROUNDING

        projected = (h > 0) & reached(settings.start_percent) & ~reached(settings.end_percent)
        projected &= (end > 0) | (not settings.safeguard)  # it adds nothing to a step that leaves no noise
        uses_H = {Operator.G: s < 0, Operator.H: s >= 0, Operator.H_THEN_G: s * ROUNDING >= H_DOWN_TO}
        skips = lean.skips(h, projected, late=reached(max(settings.end_percent, lean.GUIDED_UNTIL)))
        columns = torch.arange(len(s)), s, h, settings.step_fraction * h * projected, uses_H[settings.operator], *skips
        steps = torch.stack([column.float() for column in columns], dim=1)[h > 0]
        outside = torch.tensor([[-1.0, 1, 1, 0, 0, 0, 0]])
        self.coordinates, self.projected = coordinates, int(projected.sum())
        self.steps, self.start, self.end = (
            t.to(device) for t in (torch.cat([outside, steps]), start[h > 0], end[h > 0])
        )

    def at(self, sigma: Tensor) -> Step:
        """Of the descending steps that end below sigma, the one that starts nearest above it, or else nearest below.

        So a step holds its start but not its end. Needs at least one descending step.
        """
        above = self.start * ROUNDING - sigma
        distance = torch.where(above >= 0, above, self.start.max() - above)
        nearest = torch.where(self.end * ROUNDING < sigma, distance, torch.inf).min(dim=0, keepdim=True)
        row = self.steps.index_select(0, (nearest.indices + 1) * nearest.values.isfinite())
        return Step(self.coordinates.level(sigma), *row.unbind(dim=1))
