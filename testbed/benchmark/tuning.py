"""Each method's best cfg, found on the tuning seeds."""

from functools import cache

from .runs import TUNING_SEEDS, Method, Run, complete

SCALES = (1.1, 1.5, 2.0, 3.0, 4.5, 7.0, 10.0, 15.0)
IMAGES = 384


@cache
def climb(method: Method, model: str) -> dict[float, float]:
    """The share of prompts right at each cfg tried. From 3, it goes on until the best has a worse one on each side."""
    found: dict[float, float] = {}
    best = SCALES.index(3.0)
    while untried := [cfg for cfg in SCALES[max(best - 1, 0) : best + 2] if cfg not in found]:
        complete(runs := [Run(method, cfg, IMAGES, model, seeds=TUNING_SEEDS) for cfg in untried], "Tuning cfg")
        found |= {run.cfg: 100 * float(run.load("right").float().mean()) for run in runs}
        best = SCALES.index(max(found, key=found.__getitem__))
    return found


def best_cfg(method: Method, model: str = "mini_sd3") -> float:
    found = climb(method, model)
    return max(found, key=found.__getitem__)
