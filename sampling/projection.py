"""The way in: a projector for one run, and the gap that it shrinks."""

from torch import Tensor

from .exact import Exact
from .fast import Fast
from .operators import Branch, Model
from .settings import Mode, Settings
from .vectors import norm


def projector(settings: Settings) -> Exact | Fast:
    return Exact(settings) if settings.mode is Mode.EXACT else Fast(settings)


def gap(model: Model, z: Tensor) -> Tensor:
    """|D_c - D_u| for each batch item. At one level it is proportional to the paper's gap between velocities."""
    return norm(model.confine(model.denoise(Branch.COND, z) - model.denoise(Branch.UNCOND, z))).flatten()
