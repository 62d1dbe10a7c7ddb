"""What the maths asks of a model, and how it holds a latent.

A latent is (rows, n): a row for each batch item, or for each stream of an item that packs audio with video. Values per
row are (rows, 1).
"""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor


class Guided(NamedTuple):
    """The guider's call."""

    v_c: Tensor
    gap: Tensor  # v_c - v_u
    reply: Any = None  # what the model will hand to its guider. The maths only passes it back


class Model(Protocol):
    """A model at one noise level, around the sampler's latent x.

    Points are measured from x, so 0 is x itself. Velocities are the paper's, v = (D - x) / s, which point to the image.
    They are zero wherever the latent must not move.
    """

    x: Tensor
    k: float  # the sampler holds x times this
    cfg: Tensor | float | None  # as the guider states it, if it does
    g: float  # the embedded guidance where v_u is the prompt at guidance 0, and otherwise 1
    gain: float  # by how much the sampler multiplies cfg: 1, except in CFG++
    free: bool  # whether the guider's own call holds v_u
    near_negative: bool  # whether the negative is the prompt with one word changed

    def v_c(self, z: Tensor) -> Tensor:
        """The conditional velocity, from a model call of its own."""

    def v_u(self, z: Tensor) -> Tensor:
        """The unconditional velocity, from a model call of its own."""

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> Guided:
        """Make the guider's call, with the conditional branch at y and any other at z.

        A `gap` that is given stands in for the unconditional call. Each step asks exactly once.
        """

    def confine(self, move: Tensor) -> Tensor:
        """Zero wherever the latent must not move."""


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True)


def norm(a: Tensor) -> Tensor:
    return torch.linalg.vector_norm(a, dim=1, keepdim=True)


def ratio(a: Tensor, b: Tensor) -> Tensor:
    """a / b for b of 0 or more, where 0 / 0 is 0. A row that is masked out has no length."""
    return a / b.clamp(min=torch.finfo(b.dtype).tiny)


def zero(like: Tensor) -> Tensor:
    """A zero of that shape, which takes no memory and cannot be written to."""
    return like.new_zeros(()).expand_as(like)
