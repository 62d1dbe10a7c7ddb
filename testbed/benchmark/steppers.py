"""Base samplers for flow models. Each takes a latent, its denoised prediction and the two levels of the step."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Stepper = Callable[[Tensor, Tensor, float, float], Tensor]


def schedule(steps: int, shift: float = 3.0) -> list[float]:
    return [shift * t / (1 + (shift - 1) * t) for t in (1 - i / steps for i in range(steps + 1))]


def euler(x: Tensor, denoised: Tensor, sigma: float, following: float) -> Tensor:
    return torch.lerp(denoised, x, following / sigma)


def renoise(x: Tensor, sigma: float, higher: float) -> Tensor:
    """The forward process from one level up to a higher one."""
    keep = (1 - higher) / (1 - sigma)
    return keep * x + math.sqrt(max(higher**2 - (keep * sigma) ** 2, 0)) * torch.randn_like(x)


def ancestral(x: Tensor, denoised: Tensor, sigma: float, following: float) -> Tensor:
    below = following**2 / sigma
    return renoise(euler(x, denoised, sigma, below), below, following)


class Multistep:
    """DPM-Solver++(2M) in log sigma, as ComfyUI's dpmpp_2m."""

    def __init__(self) -> None:
        self.last: tuple[Tensor, float] | None = None

    def __call__(self, x: Tensor, denoised: Tensor, sigma: float, following: float) -> Tensor:
        last, self.last = self.last, (denoised, sigma)
        if last and following:
            denoised = denoised + (denoised - last[0]) * math.log(sigma / following) / (2 * math.log(last[1] / sigma))
        return euler(x, denoised, sigma, following)


def stepper(name: str) -> Stepper:
    steppers: dict[str, Stepper] = {"euler": euler, "euler_ancestral": ancestral, "dpmpp_2m": Multistep()}
    return steppers[name]
