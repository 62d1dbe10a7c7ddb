"""The operators G and H of section 3.3, as residuals."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from .safeguard import longest_move
from .vectors import norm


class Branch(Enum):
    COND = "conditional"
    UNCOND = "unconditional"

    @property
    def other(self) -> "Branch":
        return Branch.UNCOND if self is Branch.COND else Branch.COND


@dataclass(frozen=True)
class Step:
    level: float  # s
    scale: float  # k
    reach: float  # a
    first: Branch  # UNCOND makes the operator G, COND makes it H
    probe: bool  # whether fast mode measures the operator afresh here
    restart: bool  # earlier residuals say nothing of this step's: there is a break, or the prompts change
    limit: float = math.inf  # what the safeguard measures the whole move against, in first halves

    @property
    def stride(self) -> float:
        """The reach in the sampler's coordinates. A residual divided by it is a velocity."""
        return self.reach * self.scale

    @property
    def ratio(self) -> float:
        """r = a / s, negated for H."""
        return self.reach / self.level * (1 if self.first is Branch.UNCOND else -1)


class Opening(NamedTuple):
    """What a projection starts from."""

    residual: Tensor
    unit: Tensor  # per item, its norm
    longest: Tensor  # per item, the norm of the longest move allowed


class Model(Protocol):
    """A model at one noise level. Every prediction is a denoised latent."""

    def denoise(self, branch: Branch, z: Tensor) -> Tensor:
        """One branch's raw prediction."""

    def guide(self, z: Tensor) -> Tensor:
        """The guided prediction that the sampler steps with. Asked for once per step."""

    def guide_and_denoise(self, branch: Branch, z: Tensor) -> tuple[Tensor, Tensor]:
        """Both of the above at one point, where they may be one call."""

    def confine(self, move: Tensor) -> Tensor:
        """Zero a displacement, in place, wherever the latent must not move."""


def first_half(step: Step, model: Model, z: Tensor, denoised: Tensor) -> Tensor:
    """y - z, from the first branch's prediction at z."""
    return model.confine(torch.sub(z, denoised, alpha=step.scale).mul_(step.ratio))


def second_half(step: Step, model: Model, z: Tensor, out: Tensor) -> Tensor:
    """Turn `out`, the first half, into the residual."""
    y = z + out
    back = torch.sub(y, model.denoise(step.first.other, y), alpha=step.scale)
    return model.confine(out.sub_(back, alpha=step.ratio))


def residual(step: Step, model: Model, z: Tensor) -> Tensor:
    """G(z) - z, where y = z + r (z - k D_u(z)) and G(z) = y - r (y - k D_c(y)). H swaps the branches and negates r."""
    return second_half(step, model, z, first_half(step, model, z, model.denoise(step.first, z)))


def opening(step: Step, model: Model, z: Tensor, half: Tensor | None = None) -> Opening:
    """The residual at z, with what the safeguard allows from there. `half` is the first half, if that is known."""
    if half is None:
        half = first_half(step, model, z, model.denoise(step.first, z))
    half_size = norm(half)
    size = norm(found := second_half(step, model, z, half))
    return Opening(found, size, longest_move(step.limit, half_size, size))
