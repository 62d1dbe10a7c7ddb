"""A sampler's latent as the rows that the maths works on."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .conds import Conds


@dataclass(frozen=True)
class Streams:
    """ComfyUI packs audio with video in one tensor. Each stream gets rows of its own, padded with zeros."""

    shape: torch.Size
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, x: Tensor, model: Any, conds: Conds) -> Self:
        stated = conds[0]["model_conds"].get("latent_shapes")
        shapes = stated.cond if stated else getattr(model, "latent_shapes", None) or []
        sizes, whole = tuple(math.prod(shape[1:]) for shape in shapes), math.prod(x.shape[1:])
        return cls(x.shape, sizes if sum(sizes) == whole else (whole,))

    def rows(self, latent: Tensor) -> Tensor:
        """Stream by stream. With one stream this is no copy."""
        if len(self.sizes) == 1:
            return latent.flatten(1)
        parts = latent.flatten(1).split(self.sizes, dim=1)
        return torch.cat([F.pad(part, (0, max(self.sizes) - part.shape[1])) for part in parts])

    def latent(self, rows: Tensor) -> Tensor:
        if len(self.sizes) > 1:
            parts = zip(rows.chunk(len(self.sizes)), self.sizes, strict=True)
            rows = torch.cat([part[:, :size] for part, size in parts], dim=1)
        return rows.view(self.shape)

    def per_row(self, values: list[float], like: Tensor) -> Tensor:
        """From a value for each stream."""
        return like.new_tensor(values).repeat_interleave(self.shape[0])[:, None]
