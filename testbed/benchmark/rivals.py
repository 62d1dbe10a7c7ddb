"""Plain CFG and rival guidance methods in flow form, written from their equations."""

from dataclasses import dataclass

import torch
from torch import Tensor

from sampling.model import dot, norm

from .network import Network
from .steppers import Sampler, renoise

EARLY = 0.6001  # the authors' cut-off, which is end_percent 0.667 at shift 3


@dataclass(frozen=True)
class CFG:
    sampler: Sampler = Sampler()

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        return self.sampler.solve(lambda x, s, following: self.velocity(network, x, cfg, s, following), x, network)

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        return network.velocity(x, s, cfg)


class Interval(CFG):
    """Guidance interval (arXiv:2404.07724). These models want guidance from the first step, so only its end is cut."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        return network.velocity(x, s, cfg if s > EARLY else 1)


class GapReuse(CFG):
    """The idea of arXiv:2511.04117 on a fixed grid: after three steps, every other one reuses the last gap."""

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        gap = torch.zeros_like(x)

        def velocity(x: Tensor, s: float, following: float) -> Tensor:
            nonlocal gap
            cond, i = network.velocity(x, s, 1), self.sampler.sigmas.index(s)
            gap = cond - network.velocity(x, s, 0) if i < 3 or i % 2 == 0 else gap
            return cond + (cfg - 1) * gap

        return self.sampler.solve(velocity, x, network)


class APG(CFG):
    """arXiv:2410.02416 with eta 0, no momentum, and the guidance norm capped at 15 on the plain miniature."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        uncond, cond = (x + s * network.velocity(x, s, scale) for scale in (0, 1))
        guidance = (cond - uncond) * (15 * network.model.k / norm(cond - uncond)).clamp(max=1)
        across = guidance - cond * dot(guidance, cond) / dot(cond, cond)
        return (cond + (cfg - 1) * across - x) / s


class ZeroStar(CFG):
    """CFG-Zero* (arXiv:2503.18886) with the first step zeroed, at no cost."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        if s == 1:
            return 0 * x
        uncond, cond = network.velocity(x, s, 0), network.velocity(x, s, 1)
        return torch.lerp(uncond * dot(cond, uncond) / (dot(uncond, uncond) + 1e-8), cond, cfg)


class Rectified(CFG):
    """Rectified-CFG++ (arXiv:2510.07631): the paper's half-step predictor, with the released code's constant weight."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        cond = network.velocity(x, s, 1)
        ahead = x + (s - following) / 2 * cond, (s + following) / 2
        return cond + (cfg - 1) * (network.velocity(*ahead, 1) - network.velocity(*ahead, 0))


class Zigzag(CFG):
    """Z-sampling (Bai et al., ICLR 2025): a guided step and an unguided one back, before every step but the last."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        v, h = network.velocity(x, s, cfg), s - following
        if not following:
            return v
        there_and_back = v - network.velocity(x + h * v, s, 0)
        return there_and_back + network.velocity(x + h * there_and_back, s, cfg)


class Resampling(CFG):
    """RePaint's time travel in FSG's form: back one level with fresh noise and down again, before every later step."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        z = x
        if s < 1:
            higher = self.sampler.sigmas[self.sampler.sigmas.index(s) - 1]
            z = renoise(x, s, higher, network.noise())
            z = z + (higher - s) * network.velocity(z, higher, cfg)
        return (z - x) / (s - following) + network.velocity(z, s, cfg)


class Foresight(CFG):
    """FSG (arXiv:2510.21512): its "NFE 50" schedule in eighths of the run. Its lambda is cfg / 5.5, so 1 at its 5.5."""

    def velocity(self, network: Network, x: Tensor, cfg: float, s: float, following: float) -> Tensor:
        z, sigmas, jump = x, self.sampler.sigmas, max(1, round(self.sampler.steps / 8))
        for _ in range({0: 2, jump: 2, 3 * jump: 1}.get(i := sigmas.index(s), 0)):
            ahead = sigmas[i + jump]
            y = z + (s - ahead) * network.velocity(z, s, cfg)
            z = y - (s - ahead) * network.velocity(y, ahead, 0)
        uncond, cond = network.velocity(z, s, 0), network.velocity(z, s, 1)
        image, noise = z + s * torch.lerp(uncond, cond, cfg / 5.5), z - (1 - s) * uncond
        return (torch.lerp(image, noise, following) - x) / (s - following)
