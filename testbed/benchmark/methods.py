"""Plain CFG and the pack's projection, as sampling loops."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from torch import Tensor

from sampling.flow import Coordinates
from sampling.plan import SigmaRange, plan
from sampling.projection import projector
from sampling.settings import Settings

from .network import AtLevel, Network
from .steppers import schedule, stepper

Moves = list[tuple[float, Tensor, Tensor]]  # each projection's sigma, with the latent before and after it
EARLY = SigmaRange(1.0, 0.6)  # the default range at shift 3, and the authors'


class Method(Protocol):
    @property
    def steps(self) -> int: ...

    def __call__(self, network: Network, x: Tensor, cfg: float, moves: Moves) -> Tensor: ...


@dataclass(frozen=True)
class Plain:
    steps: int
    sampler: str = "euler"
    raised: float = 0.0  # added to the scale in the projected range

    def __call__(self, network: Network, x: Tensor, cfg: float, moves: Moves) -> Tensor:
        advance = stepper(self.sampler)
        for sigma, following in pairwise(schedule(self.steps)):
            denoised = AtLevel(network, sigma, cfg + self.raised * (sigma in EARLY)).guide(x)
            x = advance(x, denoised, sigma, following)
        return x


@dataclass(frozen=True)
class Projected:
    settings: Settings
    steps: int = 20
    sampler: str = "euler"

    def __call__(self, network: Network, x: Tensor, cfg: float, moves: Moves) -> Tensor:
        sigmas, settings = schedule(self.steps), self.settings
        steps = plan(
            settings,
            Coordinates.FLOW,
            sigmas,
            lambda i: settings.start_percent <= i / self.steps < settings.end_percent,
            embedded=network.distilled,
        )
        project, advance = projector(settings), stepper(self.sampler)
        for index, (sigma, following) in enumerate(pairwise(sigmas)):
            model = AtLevel(network, sigma, cfg)
            if index in steps:
                move, denoised, _ = project(steps[index], model, x)
                moves.append((sigma, x, x := x + move))
            else:
                denoised = model.guide(x)
            x = advance(x, denoised, sigma, following)
        return x
