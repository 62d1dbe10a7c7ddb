"""Each batch item of a latent as one vector. Results broadcast against the latent, whatever its rank."""

import torch
from torch import Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=tuple(range(1, a.ndim)), keepdim=True)


def norm(a: Tensor) -> Tensor:
    return torch.linalg.vector_norm(a, dim=tuple(range(1, a.ndim)), keepdim=True)
