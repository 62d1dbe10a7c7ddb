"""Schedules and base samplers for flow models at shift 3, as ComfyUI has them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from .network import Network

type Velocity = Callable[[Tensor, float, float], Tensor]  # of the latent, its level and the next level


def percent_to_sigma(percent: float) -> float:
    return 3 * (1 - percent) / (3 - 2 * percent)


def schedule(steps: int, scheduler: str = "simple") -> list[float]:
    if scheduler == "karras":
        lowest = percent_to_sigma(0.999) ** (1 / 7)
        return [(1 + (lowest - 1) * i / (steps - 1)) ** 7 for i in range(steps)] + [0.0]
    if scheduler == "linear_quadratic":  # 0.025 in the first half of the steps, then a parabola that joins smoothly
        half = steps // 2
        bend = (1 - 0.025 * steps / half) / (steps - half) ** 2
        return [1 - 0.025 * i / half - bend * max(i - half, 0) ** 2 for i in range(steps)] + [0.0]
    return [percent_to_sigma(i / steps) for i in range(steps + 1)]


def renoise(x: Tensor, s: float, higher: float, noise: Tensor) -> Tensor:
    """The forward process from one level up to a higher one."""
    keep = (1 - higher) / (1 - s)
    return keep * x + math.sqrt(max(higher**2 - (keep * s) ** 2, 0)) * noise


@dataclass(frozen=True)
class Sampler:
    steps: int = 20
    name: str = "euler"  # or dpmpp_2m, euler_ancestral or lcm
    scheduler: str = "simple"
    denoise: float = 1.0

    @property
    def sigmas(self) -> list[float]:
        return schedule(int(self.steps / self.denoise), self.scheduler)[-self.steps - 1 :]

    def solve(self, velocity: Velocity, x: Tensor, network: Network) -> Tensor:
        """From the noise x, over the network's scenes where denoise is below 1."""
        x, last = torch.lerp(network.scenes(), x, self.sigmas[0]), None
        for i, (s, following) in enumerate(pairwise(self.sigmas)):
            estimate = denoised = x + s * velocity(x, s, following)
            if self.name == "dpmpp_2m" and last is not None and following:
                estimate = denoised + (denoised - last) * math.log(s / following) / (
                    2 * math.log(self.sigmas[i - 1] / s)
                )
            below = {"euler_ancestral": following**2 / s, "lcm": 0.0}.get(self.name, following)
            x, last = torch.lerp(estimate, x, below / s), denoised
            x = renoise(x, below, following, network.noise()) if below != following else x
        return x
