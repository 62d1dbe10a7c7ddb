"""Ranking seeds by the first steps of their runs. By the paper, a small gap means agreement with the prompt.

Latents here are (batch, channels, ...), and a gap is the conditional denoised latent less the unconditional one.
"""

import math
from collections.abc import Sequence

from torch import Tensor

from .model import ratio

LEAST, MOST = 0.25, 0.6  # shares of a run's steps
FALLING, FALLEN = 0.75, 0.5  # shares of the largest doubt so far


def doubt(denoised: Tensor, previous: Tensor | None, gap: Tensor | None) -> Tensor:
    """What the model has not settled: the gap, or where the run has none, the last step's change to the picture."""
    if gap is not None:
        return gap
    return denoised - (denoised if previous is None else previous)


def most(steps: int) -> int:
    """The most steps that the ranking takes of a run of that many."""
    return math.ceil(MOST * steps)


def enough(sizes: Sequence[float], steps: int) -> bool:
    """Whether the layout has settled, from the doubt's norm at each step so far, in a run of that many steps.

    A large picture is well on its way after the least share. One that is slow to start must get further.
    """
    taken, least = len(sizes), max(2, math.ceil(LEAST * steps))
    if taken >= most(steps):
        return True
    return taken >= least and sizes[-1] <= (FALLING if taken == least else FALLEN) * max(sizes)


def score(doubt: Tensor, denoised: Tensor) -> Tensor:
    """The mean absolute doubt over the picture's contrast, (batch,). Lower is better."""
    contrast = denoised.flatten(2).var(dim=2, correction=0).mean(dim=1).sqrt()
    return ratio(doubt.abs().flatten(1).mean(dim=1), contrast)
