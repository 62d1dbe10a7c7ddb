"""The operators of section 3.3, as residuals, which keep their precision where G(z) - z would cancel.

In the paper `reach` and `a` are both half a step. The safeguard shortens each on its own.
"""

from torch import Tensor

from .model import Model


def G(model: Model, z: Tensor, a: Tensor, reach: Tensor, first: Tensor | None = None) -> Tensor:
    """G(z) - z, where y = z - a v_u(z) and G(z) = y + a v_c(y). `first` is v_u(z), if that is known."""
    v_u = model.v_u(z) if first is None else first
    return model.confine(a * (model.v_c(z - reach * v_u) - v_u))


def H(model: Model, z: Tensor, a: Tensor, reach: Tensor, first: Tensor | None = None) -> Tensor:
    """H(z) - z, where y = z + a v_c(z) and H(z) = y - a v_u(y). `first` is v_c(z), if that is known."""
    v_c = model.v_c(z) if first is None else first
    return model.confine(a * (v_c - model.v_u(z + reach * v_c)))
