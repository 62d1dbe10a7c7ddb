"""Which steps are projected, how far, and at what cost."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .flow import Coordinates
from .operators import Branch, Step
from .safeguard import limit
from .settings import Mode, Operator, Settings

H_DOWN_TO = 0.95  # the level at which the authors' code changes from H to G
ROUNDING = 1 + 1e-5  # a float32 sigma this close to an end of the range lies on it


@dataclass(frozen=True)
class SigmaRange:
    """Holds its upper end but not its lower one, so that adjoining ranges share no step."""

    upper: float
    lower: float

    def __contains__(self, sigma: float) -> bool:
        return self.lower * ROUNDING < sigma <= self.upper * ROUNDING


def plan(
    settings: Settings,
    coordinates: Coordinates,
    sigmas: Sequence[float],
    wanted: Callable[[int], bool],
    seen: Sequence[float] | None = None,
    switches: Container[int] = (),
    embedded: bool = False,
) -> dict[int, Step]:
    """The projections of a run, by step index.

    `seen` is each step's sigma as the model gets it, if that differs. At `switches` the prompts change.
    `embedded`: the branches differ in a guidance input, not in the prompt.
    """
    steps: dict[int, Step] = {}
    for index, (sigma, following) in enumerate(pairwise(sigmas)):
        actual = sigma if seen is None else seen[index]
        if following >= sigma or actual <= 0 or not wanted(index):
            continue
        level = coordinates.level(sigma)
        opens_with_h = settings.operator is Operator.H_THEN_G and level * ROUNDING >= H_DOWN_TO
        restart = index - 1 not in steps or index in switches
        steps[index] = Step(
            level=coordinates.level(actual),
            scale=coordinates.scale(actual),
            reach=settings.step_fraction * (level - coordinates.level(following)),
            first=Branch.COND if opens_with_h or settings.operator is Operator.H else Branch.UNCOND,
            probe=restart or len(steps) % 12 == 3,  # the operator's slope settles only after the first few steps
            restart=restart,
            limit=limit(settings, embedded),
        )
    return steps


def extra_calls(settings: Settings, step: Step, shared: bool) -> int:
    """Model calls that a projection adds to its step. `shared`: the guided call also yields the first branch."""
    if settings.mode is Mode.EXACT:
        return 2 * settings.iterations
    return 2 * step.probe + 2 - shared
