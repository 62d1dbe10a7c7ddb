"""A miniature as an exact model of a latent k times as wide, whose pictures are constant on k x k blocks.

Averaging a block leaves 1 / k of its noise, so such a picture settles early in the schedule, as a full-size one does.
"""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

K = 5  # at which the gaps of mini_sd3 are those of Anima at 1024 px


def level[T: (float, Tensor)](s: T, k: int) -> T:
    """The miniature's noise level. Its latent is the block means times k * level / s."""
    return s / (s + k * (1 - s))


def shrink(latent: Tensor, k: int) -> Tensor:
    return F.avg_pool2d(latent, k)


def enlarge(latent: Tensor, k: int) -> Tensor:
    return F.interpolate(latent, scale_factor=k)


class Enlarged(nn.Module):
    """Stands in for a ComfyUI diffusion model, whose timestep is s times `multiplier`."""

    def __init__(self, miniature: nn.Module, k: int, multiplier: float) -> None:
        super().__init__()
        self.miniature, self.k, self.multiplier = miniature, k, multiplier

    def __getattr__(self, name: str) -> Any:
        miniature = super().__getattr__("miniature")
        return miniature if name == "miniature" else getattr(miniature, name)

    def forward(self, x: Tensor, timestep: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        s = timestep.view(-1, 1, 1, 1) / self.multiplier
        lower = level(s, self.k)
        small = shrink(x, self.k) * self.k * lower / s
        denoised = small - lower * self.miniature(small, lower.flatten() * self.multiplier, *args, **kwargs)
        return (x - enlarge(denoised, self.k)) / s
