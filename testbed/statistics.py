"""Paired bootstrap intervals, and the measures of pictures that need no judge."""

from functools import cache

import torch
from torch import Tensor


@cache
def resamples(images: int, count: int) -> Tensor:
    """Rows of image indices, the first being the sample itself. Samples of one size are drawn alike, and so paired."""
    drawn = torch.randint(images, (count, images), generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.arange(images)[None], drawn])


def margin(samples: Tensor) -> float:
    """Half of the 95% interval, from the bootstrap's standard error."""
    return 1.96 * float(samples[1:].std())


def interval(samples: Tensor, form: str = ".1f") -> str:
    return f"{samples[0]:{form}} ± {margin(samples):{form.lstrip('+')}}"


def deviations(pictures: Tensor) -> Tensor:
    """Each picture's standard deviation."""
    return pictures.flatten(1).std(dim=1)


def contrast(deviation: Tensor, baseline: Tensor) -> Tensor:
    """The mean of some pictures' `deviations` over the baseline's. Given resampled rows, it has a value for each."""
    return deviation.mean(dim=-1) / baseline.mean(dim=-1)


def distances(lean: Tensor, fast: Tensor) -> Tensor:
    """Each lean picture's distance from fast's, over the spread of fast's. Their mean is what is reported."""
    lean, fast = lean.flatten(1), fast.flatten(1)
    return (lean - fast).norm(dim=1) / (fast - fast.mean(dim=1, keepdim=True)).norm(dim=1)
