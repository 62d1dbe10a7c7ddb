"""The sampler's schedule in the paper's coordinates, x_t = (1 - s) image + s noise."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from .settings import Operator, Settings

H_DOWN_TO = 0.95  # the level at which the authors' code changes from H to G
ROUNDING = 1 + 1e-5  # float32 sigmas within this factor are the same sigma


class Coordinates(Enum):
    """How a sampler holds a latent."""

    FLOW = "x = (1 - sigma) image + sigma noise"
    EXPLODING = "x = image + sigma noise"

    def scale(self, sigma: float) -> float:
        """k, such that the sampler's latent is k x_t."""
        return 1.0 if self is Coordinates.FLOW else 1 + sigma

    def level(self, sigma: float) -> float:
        """s, which falls from 1 to 0. The paper's t is 1 - s."""
        return sigma / self.scale(sigma)


class Step(NamedTuple):
    """The scheduled step that a model call belongs to."""

    number: int  # from 0
    level: float  # the call's own s. A two-stage sampler also calls in the middle of a step
    s: float  # at its start
    h: float  # s - s_next
    a: float  # step_fraction * h
    projected: bool
    uses_H: bool

    @property
    def cfg_pp_gain(self) -> float:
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
    ) -> None:
        self.coordinates, self.sigmas = coordinates, sigmas
        highest, lowest = (float(percent_to_sigma(p)) for p in (settings.start_percent, settings.end_percent))
        self.steps: list[Step] = []  # the descending ones, the lowest first
        for number, (start, end) in enumerate(pairwise(sigmas)):
            s = coordinates.level(start)
            h = s - coordinates.level(end)
            if h <= 0:
                continue
            in_range = lowest * ROUNDING < start <= highest * ROUNDING
            spared = settings.safeguard and end == 0  # it adds nothing to a step that leaves no noise
            early = settings.operator is Operator.H_THEN_G and s * ROUNDING >= H_DOWN_TO
            uses_H = settings.operator is Operator.H or early
            self.steps.append(Step(number, s, s, h, settings.step_fraction * h, in_range and not spared, uses_H))
        self.steps.sort(key=lambda step: step.s)

    def at(self, sigma: float) -> Step | None:
        """Of the descending steps that end below sigma, the one that starts nearest above it, or else nearest below.

        So a step holds its start but not its end.
        """
        above = bisect_left(self.steps, sigma, key=lambda step: self.sigmas[step.number] * ROUNDING)
        for index in range(above, len(self.steps)):
            if self.sigmas[self.steps[index].number + 1] * ROUNDING < sigma:
                break
        else:
            index = above - 1
        return self.steps[index]._replace(level=self.coordinates.level(sigma)) if index >= 0 else None
