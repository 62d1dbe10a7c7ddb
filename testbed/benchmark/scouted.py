"""The Seed Scout as a sampling loop: rank four noises by their gaps, then sample the best with plain CFG."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from sampling import scout
from sampling.vectors import norm

from .constants import Constants, changed
from .network import Network
from .rivals import CFG
from .steppers import schedule

CANDIDATES = 4
RULES: dict[str, Callable[[Tensor], Tensor]] = {
    "scout": scout.score,
    "CFG-Rejection": lambda gaps: -gaps.square().sum(dim=0),  # arXiv:2505.23343: a large accumulated gap is good
}


@dataclass(frozen=True)
class Scouted:
    then: CFG = CFG()
    rule: str = "scout"
    constants: Constants = ()

    def gaps(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        found = []
        for s, following in pairwise(schedule(scout.STEPS)[: scout.TAKEN + 1]):
            uncond, cond = (network.branch(x, s, cfg, conditional) for conditional in (False, True))
            x = x + (s - following) * (cond if network.distilled else torch.lerp(uncond, cond, cfg))
            found.append(norm(cond - uncond).flatten())
        return torch.stack(found)

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        noises = torch.stack([x, *torch.randn(CANDIDATES - 1, *x.shape)])
        with changed(self.constants):
            scores = torch.stack([RULES[self.rule](self.gaps(network, noise, cfg)) for noise in noises])
        return self.then(network, noises[scores.argmin(dim=0), torch.arange(len(x))], cfg)
