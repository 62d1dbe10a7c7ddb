"""The paper's operators, and the projection phases of its two algorithms.

f(z) = G(z) - z is the residual. Iterates are measured from z_0, so z_0 = 0 and z_1 = f_0.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from . import safeguard
from .model import Model, dot, norm
from .settings import anderson_residuals

type Residual = Callable[[Tensor], Tensor]

DEPENDENT = 1e-6  # a column with less than this share of its square outside the earlier ones is float32 noise


def G(model: Model, z: Tensor, a: Tensor, reach: Tensor, first: Tensor | None = None) -> Tensor:
    """G(z) - z, where y = z - a v_u(z) and G(z) = y + a v_c(y). `first` is v_u(z), if that is known.

    In the paper `reach` and `a` are both half a step. The safeguard shortens each on its own.
    """
    v_u = model.v_u(z) if first is None else first
    return model.confine(a * (model.v_c(z - reach * v_u) - v_u))


def H(model: Model, z: Tensor, a: Tensor, reach: Tensor, first: Tensor | None = None) -> Tensor:
    """H(z) - z, where y = z + a v_c(z) and H(z) = y - a v_u(y). `first` is v_c(z), if that is known."""
    v_c = model.v_c(z) if first is None else first
    return model.confine(a * (v_c - model.v_u(z + reach * v_c)))


def cfg_mp(f: Residual, f_0: Tensor, K: int) -> Tensor:
    """Algorithm 1: z_k = G(z_(k-1)). Returns z_K."""
    z = f_0
    for _ in range(1, K):
        z = z + f(z)
    return z


def cfg_mp_plus(
    f: Residual, f_0: Tensor, K: int, m: int, beta: float, guarded: bool = False, ridge: float = 0.0
) -> Tensor:
    """Algorithm 2, AA(m, beta): z_(k+1) = (Z + beta F) alpha, with the alpha of sum 1 that minimises |F alpha|.

    Z and F hold the last m + 1 iterates and their residuals, the oldest first. `guarded` shortens each step to what the
    safeguard allows. Returns z_K.
    """
    Z, F, unit = [f_0.new_zeros(()), f_0], [f_0], norm(f_0)
    for k in range(1, K):
        Z, F = Z[-m - 1 :], F[-m:]
        F.append(f(Z[-1]))
        alpha = weights(F, ridge)
        if guarded:
            alpha = [safeguard.forwards(weight) for weight in alpha]
        plain = torch.add(Z[-1], F[-1], alpha=beta)  # the newest column, whose weight brings the sum to 1
        z = torch.zeros_like(plain)
        for j, weight in enumerate(alpha):
            z.addcmul_(weight, torch.add(Z[j], F[j], alpha=beta).sub_(plain))
        Z.append(safeguard.shortened(plain, z, anderson_residuals(k + 1, beta) * unit) if guarded else plain + z)
        del plain, z  # not to be held through the next model calls
    return Z[-1]


def weights(F: list[Tensor], ridge: float) -> list[Tensor]:
    """The alpha that minimises |F alpha|, oldest first. The newest residual's is left out: it brings the sum to 1."""
    return least_squares([F[-1] - older for older in F[-2::-1]], F[-1], ridge)[::-1]


def least_squares(columns: list[Tensor], target: Tensor, ridge: float = 0.0) -> list[Tensor]:
    """Weights w that minimise |target - sum w_j columns_j|. A column that adds nothing to earlier ones gets 0.

    Gauss-Jordan elimination on the normal equations, which runs on every device.
    """
    size = len(columns)
    gram = {(i, j): dot(columns[i], columns[j]) for i in range(size) for j in range(i, size)}
    for i in range(size):
        gram[i, i] = gram[i, i] + ridge
    rows = [
        torch.stack([*(gram[min(i, j), max(i, j)] for j in range(size)), dot(columns[i], target)]) for i in range(size)
    ]
    for i in range(size):
        pivot = torch.where(rows[i][i] > DEPENDENT * gram[i, i], rows[i] / rows[i][i], 0.0)
        rows = [pivot if j == i else row - row[i] * pivot for j, row in enumerate(rows)]
    return [row[-1] for row in rows]
