"""Ranking seeds by the prediction gap. The paper's premise is that a small gap means agreement with the prompt."""

from torch import Tensor

STEPS, TAKEN = 10, 6  # a seed is sampled with plain CFG for the first steps of a short schedule
EARLY = 3  # steps whose gap the last one is measured against


def score(gaps: Tensor) -> Tensor:
    """The share of its early gap that is left, (batch,), from the gap's norm at each step, (TAKEN, batch)."""
    return gaps[-1] / gaps[:EARLY].mean(dim=0)
