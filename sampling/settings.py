"""What the user asks for, checked once."""

from dataclasses import dataclass
from enum import StrEnum


class Mode(StrEnum):
    FAST = "fast"
    EXACT = "exact"
    LEAN = "lean"


class Operator(StrEnum):
    G = "G"
    H = "H"
    H_THEN_G = "H then G"


class Unconditional(StrEnum):
    AUTO = "auto"
    NEGATIVE = "negative prompt"
    ZERO_GUIDANCE = "zero guidance"


LIMITS: dict[str, tuple[float, float]] = {
    "iterations": (0, 32),
    "start_percent": (0.0, 1.0),
    "end_percent": (0.0, 1.0),
    "step_fraction": (0.01, 1.0),
    "anderson_window": (1, 16),
    "anderson_damping": (0.01, 1.0),
    "safeguard_budget": (0.01, 10.0),
}


@dataclass(frozen=True)
class Settings:
    iterations: int = 3
    anderson: bool = True
    mode: Mode = Mode.FAST
    start_percent: float = 0.0
    end_percent: float = 0.667
    operator: Operator = Operator.G
    step_fraction: float = 0.5
    anderson_window: int = 1
    anderson_damping: float = 1.0
    safeguard: bool = True
    unconditional: Unconditional = Unconditional.AUTO
    safeguard_budget: float = 0.3

    def __post_init__(self) -> None:
        if self.iterations == 0:  # off, whatever the rest says
            return
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"CFG-MP: {name} is {getattr(self, name)}. Set it between {low} and {high}.")
        if self.start_percent >= self.end_percent:
            raise ValueError(
                f"CFG-MP: the range from start_percent {self.start_percent} to end_percent {self.end_percent} is "
                "empty. Put start_percent below end_percent, or set iterations to 0 to switch the projection off."
            )

    @property
    def residuals(self) -> float:
        """L, the number of first residuals that K iterations move the latent."""
        return anderson_residuals(self.iterations, self.anderson_damping) if self.anderson else self.iterations

    @property
    def most(self) -> float:
        """The most that the iterations add to cfg."""
        return self.residuals * self.step_fraction


def anderson_residuals(K: int, beta: float) -> float:
    """Undamped, Anderson is allowed one residual more than plain iteration. It needs two iterates to mix."""
    return 1 + beta * K if K > 1 else K
