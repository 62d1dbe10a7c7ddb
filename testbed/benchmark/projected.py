"""The pack's modes as a sampling loop, on the same driver as the nodes."""

from dataclasses import dataclass

from torch import Tensor

from sampling.driver import Driver
from sampling.model import Guided
from sampling.safeguard import differ_in_one_word
from sampling.schedule import Coordinates, Schedule
from sampling.settings import Settings

from .constants import Constants, changed
from .network import Network
from .steppers import Sampler, percent_to_sigma


class AtLevel:
    """The network as the pack's `sampling.model.Model`."""

    k = gain = 1.0

    def __init__(self, network: Network, x: Tensor, s: float, scale: float, near_negative: bool) -> None:
        self.network, self.x, self.s, self.scale, self.near_negative = network, x, s, scale, near_negative
        self.free = not network.model.distilled
        self.w, self.g = (scale, 1.0) if self.free else (1.0, scale)
        self.cfg: Tensor | float | None = self.w

    def v_c(self, z: Tensor) -> Tensor:
        return self.network.branch(self.x + z, self.s, self.scale, conditional=True)

    def v_u(self, z: Tensor) -> Tensor:
        return self.network.branch(self.x + z, self.s, self.scale, conditional=False)

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> Guided:
        v_c = self.v_c(y)
        return Guided(v_c, v_c - self.v_u(z) if gap is None else gap)

    def confine(self, move: Tensor) -> Tensor:
        return move


@dataclass(frozen=True)
class Projected:
    settings: Settings = Settings()
    sampler: Sampler = Sampler()
    constants: Constants = ()

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        driver = Driver(self.settings)
        schedule = Schedule(self.settings, Coordinates.FLOW, self.sampler.sigmas, percent_to_sigma)
        (negative, _), (prompt, _) = network.prompts
        near_negative = differ_in_one_word(prompt[0], negative[0])  # pictures with a negative are sampled singly

        def velocity(x: Tensor, s: float, following: float) -> Tensor:
            model, step = AtLevel(network, x, s, cfg, near_negative), schedule.at(s)
            if not (step and (projection := driver.project(model, step))):
                return network.velocity(x, s, cfg)
            guidance = (model.w - 1) * projection.guided.gap
            return projection.guided.v_c + guidance + driver.finish(model, step, projection, guidance)[0]

        with changed(self.constants):
            return self.sampler.solve(velocity, x, network)
