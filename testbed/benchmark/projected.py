"""The pack's modes as a sampling loop, on the same maths as the nodes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sampling.flow import Coordinates
from sampling.modes import STEP_FUNCTIONS
from sampling.projection import shift
from sampling.schedule import Schedule
from sampling.settings import Mode, Settings

from .constants import Constants, changed
from .network import Network
from .steppers import Sampler, percent_to_sigma


class AtLevel:
    """The network as the pack's `sampling.model.Model`."""

    k: Tensor | float = 1.0
    gain: Tensor | float = 1.0

    def __init__(self, network: Network, x: Tensor, s: float, cfg: float) -> None:
        self.network, self.x, self.s, self.cfg, self.free = network, x, s, cfg, not network.distilled
        self.w: Tensor | float = cfg if self.free else 1.0
        self.g = 1.0 if self.free else cfg

    def v_c(self, z: Tensor) -> Tensor:
        return self.network.branch(self.x + z, self.s, self.cfg, conditional=True)

    def v_u(self, z: Tensor) -> Tensor:
        return self.network.branch(self.x + z, self.s, self.cfg, conditional=False)

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> tuple[Tensor, Tensor]:
        v_c = self.v_c(y)
        return v_c, v_c - self.v_u(z) if gap is None else gap

    def confine(self, move: Tensor) -> Tensor:
        return move


@dataclass(frozen=True)
class Projected:
    settings: Settings = Settings()
    sampler: Sampler = Sampler()
    constants: Constants = ()

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        settings, sigmas, state = self.settings, self.sampler.sigmas, None

        def velocity(x: Tensor, i: int) -> Tensor:
            nonlocal state
            model, step = AtLevel(network, x, sigmas[i], cfg), schedule.at(torch.tensor([sigmas[i]]))
            if not (step.a or (settings.mode is Mode.LEAN and model.free and step.fades_gap)):
                return network.velocity(x, sigmas[i], cfg)
            projection, state = STEP_FUNCTIONS[settings.mode](settings, model, step, state)
            guidance = (model.w - 1) * projection.gap
            return projection.v_c + guidance + shift(settings, model, step, projection, guidance)[0]

        with changed(self.constants):
            schedule = Schedule(settings, Coordinates.FLOW, sigmas, percent_to_sigma)
            return self.sampler.solve(velocity, x)
