"""A miniature with its prompts, as the velocities that samplers ask for. It counts its calls.

Samplers hold a latent flat, as k times its block means and then the rest of its noise. No model reads that rest, so
each draw of it is one number on an axis of its own. All norms and dot products are then those of the large latent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import codec, enlarged, miniatures, prompts

type Forward = Callable[..., Tensor]

DRAWS = 256  # of noise, for one picture


class Miniature(NamedTuple):
    name: str
    k: int = 1

    def __str__(self) -> str:
        return self.name if self.k == 1 else f"{self.name}, enlarged"

    @property
    def subject(self) -> ModuleType:
        return miniatures.subject(self.name)

    @property
    def distilled(self) -> bool:
        """Guidance is an input of the network, as in Flux-dev."""
        return self.name in miniatures.DISTILLED


@cache
def compiled(name: str) -> Forward:
    torch._inductor.config.freezing = True  # packs the weights once
    torch._dynamo.config.recompile_limit = 64  # miniatures of one architecture share their forward
    return torch.compile(miniatures.load(name).eval(), dynamic=False)


@dataclass
class Network:
    model: Miniature
    forward: Forward
    ids: Tensor
    negative: Tensor
    generators: list[torch.Generator]  # one for each picture, so that it is the same in any batch
    images: Tensor | None = None  # to start from
    calls: int = 0
    draws: int = 0

    def __post_init__(self) -> None:
        side = self.model.subject.SIZE // 4
        self.shape, self.size = (len(self.ids), 16, side, side), 16 * side**2
        self.prompts = prompts.encode(self.negative), prompts.encode(self.ids)

    def noise(self) -> Tensor:
        x = F.pad(torch.stack([torch.randn(self.size, generator=each) for each in self.generators]), (0, DRAWS))
        x[:, self.size + self.draws] = math.sqrt(self.size * (self.model.k**2 - 1))
        self.draws += 1
        return x

    def held(self, small: Tensor) -> Tensor:
        """A latent of the miniature that has no noise, as samplers hold it."""
        return F.pad(self.model.k * small.flatten(1), (0, DRAWS))

    def small(self, x: Tensor) -> Tensor:
        """The block means."""
        return (x[:, : self.size] / self.model.k).view(self.shape)

    def scenes(self) -> Tensor:
        return self.held(torch.zeros(self.shape) if self.images is None else codec.encode(self.images))

    def velocity(self, x: Tensor, s: float, scale: float) -> Tensor:
        """The paper's velocity, to the image, at a guidance scale: 0 is unconditional and 1 conditional."""
        if not self.model.distilled and scale not in (0, 1):
            return torch.lerp(self.velocity(x, s, 0), self.velocity(x, s, 1), scale)
        self.calls += 1
        ones, level = torch.ones(len(x)), enlarged.level(s, self.model.k)
        small = self.small(x) * (self.model.k * level / s)
        inputs = (*self.prompts[1], scale * ones) if self.model.distilled else self.prompts[int(scale)]
        return (self.held(small - level * self.forward(small, level * ones, *inputs)) - x) / s

    def branch(self, x: Tensor, s: float, cfg: float, conditional: bool) -> Tensor:
        """With embedded guidance, the conditional branch is the guided one."""
        if not conditional:
            return self.velocity(x, s, 0)
        return self.velocity(x, s, cfg if self.model.distilled else 1)
