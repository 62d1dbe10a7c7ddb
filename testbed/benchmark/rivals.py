"""Rival guidance methods in flow form, written from their equations. Velocities are noise minus image."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from sampling.vectors import dot, norm

from .methods import Moves
from .network import Network
from .steppers import renoise, schedule


@dataclass(frozen=True)
class Rival:
    steps: int

    def __call__(self, network: Network, x: Tensor, cfg: float, moves: Moves) -> Tensor:
        sigmas = schedule(self.steps)
        for index, (sigma, following) in enumerate(pairwise(sigmas)):
            x = self.step(network, self.prepare(network, x, cfg, sigmas, index), cfg, sigma, following - sigma)
        return x

    def prepare(self, network: Network, x: Tensor, cfg: float, sigmas: list[float], index: int) -> Tensor:
        return x

    def step(self, network: Network, x: Tensor, cfg: float, sigma: float, d: float) -> Tensor:
        return x + d * network.velocity(x, sigma, cfg)


class APG(Rival):
    """arXiv:2410.02416 with eta 0, no momentum, and the guidance norm capped at 15."""

    def step(self, network: Network, x: Tensor, cfg: float, sigma: float, d: float) -> Tensor:
        uncond, cond = (x - sigma * network.velocity(x, sigma, scale) for scale in (0, 1))
        guidance = (cond - uncond) * (15 / norm(cond - uncond)).clamp(max=1)
        across = guidance - cond * dot(guidance, cond) / dot(cond, cond)
        return x + d * (x - cond - (cfg - 1) * across) / sigma


class ZeroStar(Rival):
    """CFG-Zero* (arXiv:2503.18886) with the first step zeroed, at no cost."""

    def step(self, network: Network, x: Tensor, cfg: float, sigma: float, d: float) -> Tensor:
        if sigma == 1:
            return x
        uncond, cond = network.velocity(x, sigma, 0), network.velocity(x, sigma, 1)
        return x + d * torch.lerp(uncond * dot(cond, uncond) / (dot(uncond, uncond) + 1e-8), cond, cfg)


class Rectified(Rival):
    """Rectified-CFG++ (arXiv:2510.07631): the paper's half-step predictor, with the released code's constant weight."""

    def step(self, network: Network, x: Tensor, cfg: float, sigma: float, d: float) -> Tensor:
        cond = network.velocity(x, sigma, 1)
        ahead = x + d / 2 * cond, sigma + d / 2
        return x + d * (cond + (cfg - 1) * (network.velocity(*ahead, 1) - network.velocity(*ahead, 0)))


class Zigzag(Rival):
    """Z-sampling (Bai et al., ICLR 2025): a guided step and an unguided one back, before every step but the last."""

    def prepare(self, network: Network, x: Tensor, cfg: float, sigmas: list[float], index: int) -> Tensor:
        if index == self.steps - 1:
            return x
        sigma, d = sigmas[index], sigmas[index + 1] - sigmas[index]
        y = self.step(network, x, cfg, sigma, d)
        return self.step(network, y, 0, sigma, -d)


class Resampling(Rival):
    """RePaint's time travel in FSG's form: back one level with fresh noise and down again, before every later step."""

    def prepare(self, network: Network, x: Tensor, cfg: float, sigmas: list[float], index: int) -> Tensor:
        if index == 0:
            return x
        sigma, higher = sigmas[index], sigmas[index - 1]
        return self.step(network, renoise(x, sigma, higher), cfg, higher, sigma - higher)


class Foresight(Rival):
    """FSG (arXiv:2510.21512): its "NFE 50" schedule in eighths of the run. Its lambda is cfg / 5.5, so 1 at its 5.5."""

    def prepare(self, network: Network, x: Tensor, cfg: float, sigmas: list[float], index: int) -> Tensor:
        jump = round(self.steps / 8)
        for _ in range({0: 2, jump: 2, round(3 * self.steps / 8): 1}.get(index, 0)):
            sigma, ahead = sigmas[index], sigmas[index + jump]
            y = super().step(network, x, cfg, sigma, ahead - sigma)
            x = super().step(network, y, 0, ahead, sigma - ahead)
        return x

    def step(self, network: Network, x: Tensor, cfg: float, sigma: float, d: float) -> Tensor:
        uncond, cond = network.velocity(x, sigma, 0), network.velocity(x, sigma, 1)
        image, noise = x - sigma * torch.lerp(uncond, cond, cfg / 5.5), x + (1 - sigma) * uncond
        return torch.lerp(image, noise, sigma + d)
