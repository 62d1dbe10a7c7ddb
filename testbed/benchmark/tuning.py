"""Each method's best cfg, found on the tuning seeds."""

from functools import cache

from .network import Miniature
from .runs import TUNING_SEEDS, Method, Run, complete

SCALES = (1.1, 1.5, 2.0, 2.5, 3.25, 4.5, 7.0, 10.0, 15.0)


@cache
def climb(model: Miniature, method: Method, images: int) -> dict[float, float]:
    """The share of prompts right at each cfg tried. From 2, it goes on until the best has a worse one on each side."""
    found: dict[float, float] = {}
    best = SCALES.index(2.0)
    while untried := [cfg for cfg in SCALES[max(best - 1, 0) : best + 2] if cfg not in found]:
        complete(runs := [Run(model, method, cfg, images, TUNING_SEEDS) for cfg in untried], "Tuning cfg")
        found |= {run.cfg: 100 * float(run.load("right").float().mean()) for run in runs}
        best = SCALES.index(winner(found))
    return found


def best_cfg(model: Miniature, method: Method, images: int) -> float:
    return winner(climb(model, method, images))


def winner(found: dict[float, float]) -> float:
    """A tie goes to the higher cfg."""
    return max(found, key=lambda cfg: (found[cfg], cfg))
