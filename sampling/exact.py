"""The paper's algorithm: project, then take the guided step from there."""

from torch import Tensor

from .operators import Model, Step, opening, residual
from .outcome import Outcome, settle
from .settings import Settings
from .solver import solve


class Exact:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __call__(self, step: Step, model: Model, x: Tensor) -> tuple[Tensor, Tensor, Outcome]:
        """The projection's move, and the guided prediction for x + move."""
        solution = solve(self.settings, lambda: opening(step, model, x), lambda m: residual(step, model, x + m))
        move, outcome = settle(solution)
        return move, model.guide(x + move), outcome
