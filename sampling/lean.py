"""The unconditional calls that lean mode leaves out. Otherwise it is fast mode."""

from torch import Tensor

MEASURED_FIRST = 3  # projected steps before the first one is skipped: the gap turns fastest at the start
LONGEST = 0.085  # the longest step, in s, that may reuse the gap
GUIDED_UNTIL = 0.667  # of the model's schedule, or to end_percent if that is later


def skips(h: Tensor, projected: Tensor, late: Tensor) -> tuple[Tensor, Tensor]:
    """Which steps extrapolate the gap, and which let it fade. All tensors hold one value per step.

    A run with a long projected step has not settled by the end of the range, so it keeps its guidance to the end.
    """
    count = projected.cumsum(dim=0) - MEASURED_FIRST
    reuses_gap = projected & (count > 0) & (count % 2 == 1) & (h <= LONGEST)
    return reuses_gap, late & reuses_gap.any() & (h[projected] <= LONGEST).all()
