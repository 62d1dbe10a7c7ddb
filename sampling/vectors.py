"""The maths holds a latent as (batch, n), one vector per item. Values per item are (batch, 1)."""

import torch
from torch import Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True)


def norm(a: Tensor) -> Tensor:
    return torch.linalg.vector_norm(a, dim=1, keepdim=True)


def zero(like: Tensor) -> Tensor:
    """A zero of that shape, which takes no memory and cannot be written to."""
    return like.new_zeros(()).expand_as(like)
