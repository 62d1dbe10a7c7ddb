"""The projection phases of the paper's two algorithms.

f(z) = G(z) - z is the residual. Iterates are (batch, n) and measured from z_0, so z_0 = 0 and z_1 = f_0.
"""

from collections.abc import Callable
from functools import reduce
from operator import add

from torch import Tensor

from . import safeguard
from .anderson import weights
from .settings import anderson_residuals
from .vectors import norm

Residual = Callable[[Tensor], Tensor]


def cfg_mp(f: Residual, f_0: Tensor, K: int) -> Tensor:
    """Algorithm 1: z_k = G(z_(k-1)). Returns z_K."""
    z = f_0
    for _ in range(1, K):
        z = z + f(z)
    return z


def cfg_mp_plus(
    f: Residual, f_0: Tensor, K: int, m: int, beta: float, guarded: bool = False, ridge: Tensor | float = 0.0
) -> Tensor:
    """Algorithm 2, AA(m, beta): z_(k+1) = (Z + beta F) alpha, with the alpha of sum 1 that minimises |F alpha|.

    `guarded` shortens each step to what the safeguard allows. Returns z_K.
    """
    z, F, targets, unit = f_0, [f_0], [beta * f_0], norm(f_0)  # targets holds the columns of Z + beta F
    for k in range(1, K):
        F, targets = F[-m:], targets[-m:]
        F.append(f(z))
        targets.append(plain := z + beta * F[-1])
        alpha = map(safeguard.forwards, weights(F, ridge)) if guarded else weights(F, ridge)
        step = reduce(add, (weight * (older - plain) for weight, older in zip(alpha, targets, strict=False)))
        z = safeguard.shortened(plain, step, anderson_residuals(k + 1, beta) * unit) if guarded else plain + step
        del step  # not to be held through the next model calls
    return z
