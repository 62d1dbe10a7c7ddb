"""What the maths asks of a model."""

from typing import Protocol

from torch import Tensor


class Model(Protocol):
    """A model at one noise level, around the sampler's latent x.

    Points are measured from x, so 0 is x itself. Velocities are the paper's, v = (D - x) / s, which point to the image.
    They are zero wherever the latent must not move.
    """

    x: Tensor
    k: Tensor | float  # the sampler holds x times this
    w: Tensor | float  # the cfg that the guider is expected to apply. Infinite if that is not known yet
    g: float  # the embedded guidance where v_u is the prompt at guidance 0, and otherwise 1
    gain: Tensor | float  # by how much the sampler multiplies cfg: 1, except in CFG++
    free: bool  # whether the guider's own call holds v_u

    def v_c(self, z: Tensor) -> Tensor:
        """The conditional velocity, from a model call of its own."""

    def v_u(self, z: Tensor) -> Tensor:
        """The unconditional velocity, from a model call of its own."""

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Make the guider's call, with the conditional branch at y and any other at z. Returns v_c(y), v_c(y) - v_u(z).

        A `gap` that is given stands in for the unconditional call. Each step asks exactly once.
        """

    def confine(self, move: Tensor) -> Tensor:
        """Zero wherever the latent must not move."""
