"""A miniature with its prompts, as the velocities that samplers ask for. It counts its calls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from .. import miniatures, prompts

Forward = Callable[..., Tensor]


@cache
def compiled(name: str, precision: str) -> Forward:
    model = miniatures.load(name).eval()

    def forward(*inputs: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            return model(*inputs).float()

    torch._inductor.config.freezing = True  # packs the weights once
    torch._dynamo.config.recompile_limit = 64  # every miniature and precision shares this function
    return torch.compile(forward, dynamic=False)


@dataclass
class Network:
    forward: Forward
    ids: Tensor
    shape: torch.Size  # of the latents, which samplers hold flat
    distilled: bool  # guidance is an input of the network, as in Flux-dev
    negative: Tensor | None = None  # in place of the empty prompt
    calls: int = 0

    def velocity(self, x: Tensor, s: float, scale: float) -> Tensor:
        """The paper's velocity, to the image, at a guidance scale: 0 is unconditional and 1 conditional."""
        if not self.distilled and scale not in (0, 1):
            return torch.lerp(self.velocity(x, s, 0), self.velocity(x, s, 1), scale)
        self.calls += 1
        ones, negative = torch.ones(len(x)), 0 * self.ids if self.negative is None else self.negative
        prompt = prompts.encode(self.ids if self.distilled or scale else negative)
        return -self.forward(x.view(self.shape), s * ones, *prompt, *[scale * ones] * self.distilled).flatten(1)

    def branch(self, x: Tensor, s: float, cfg: float, conditional: bool) -> Tensor:
        """With embedded guidance, the conditional branch is the guided one."""
        return self.velocity(x, s, conditional * (cfg if self.distilled else 1))
