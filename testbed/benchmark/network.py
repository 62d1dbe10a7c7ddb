"""A miniature with its prompts, as the denoisers that samplers ask for. It counts its calls."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor

from sampling.operators import Branch

from .. import miniatures, prompts
from ..precision import WideProducts

Forward = Callable[..., Tensor]


@cache
def compiled(name: str, precision: str) -> Forward:
    model = miniatures.load(name)

    def rounded(*inputs: Tensor) -> Tensor:
        with WideProducts():
            return model(*inputs).float()

    forward = rounded if precision == "bf16" else model
    return torch.compile(forward, dynamic=False, options={"emulate_precision_casts": True})


@dataclass
class Network:
    forward: Forward
    ids: Tensor
    distilled: bool  # guidance is an input of the network, as in Flux-dev
    calls: int = 0
    answers: dict[tuple[float, float, int], Tensor] = field(default_factory=dict)  # measuring the gap asks many again

    def velocity(self, x: Tensor, sigma: float, scale: float) -> Tensor:
        """Noise minus image at a guidance scale. Scale 0 is the unconditional branch and 1 the conditional one."""
        if not self.distilled and scale not in (0, 1):
            return torch.lerp(self.velocity(x, sigma, 0), self.velocity(x, sigma, 1), scale)
        self.calls += 1
        if (question := (sigma, scale, hash(x.numpy().tobytes()))) not in self.answers:
            self.answers[question] = self.evaluate(x, sigma, scale)
        return self.answers[question]

    def evaluate(self, x: Tensor, sigma: float, scale: float) -> Tensor:
        ones = torch.ones(len(x))
        if self.distilled:
            return self.forward(x, sigma * ones, *prompts.encode(self.ids), scale * ones)
        return self.forward(x, sigma * ones, *prompts.encode(self.ids * int(scale)))


@dataclass
class AtLevel:
    """The network as the pack's `sampling.operators.Model`."""

    network: Network
    sigma: float
    cfg: float

    def scaled(self, z: Tensor, scale: float) -> Tensor:
        return z - self.sigma * self.network.velocity(z, self.sigma, scale)

    def denoise(self, branch: Branch, z: Tensor) -> Tensor:
        return self.scaled(z, 0 if branch is Branch.UNCOND else self.cfg if self.network.distilled else 1)

    def guide(self, z: Tensor) -> Tensor:
        return self.scaled(z, self.cfg)

    def guide_and_denoise(self, branch: Branch, z: Tensor) -> tuple[Tensor, Tensor]:
        if self.network.distilled:
            guided = self.guide(z)
            return guided, guided if branch is Branch.COND else self.denoise(branch, z)
        both = {each: self.denoise(each, z) for each in Branch}
        return torch.lerp(both[Branch.UNCOND], both[Branch.COND], self.cfg), both[branch]

    def confine(self, move: Tensor) -> Tensor:
        return move
