"""Bootstrap samples of each measure. Runs of one size are resampled alike, so their differences are paired."""

from functools import cache

import torch
from torch import Tensor

from sampling.vectors import norm

from . import judge
from .runs import Run


def resamples(images: int, count: int) -> Tensor:
    """Rows of image indices. The first row is the sample itself."""
    drawn = torch.randint(images, (count, images), generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.arange(images)[None], drawn])


def share(flags: Tensor) -> Tensor:
    return 100 * flags.float()[resamples(len(flags), 2000)].mean(dim=1)


def gap_change(run: Run) -> Tensor:
    """The paper's r in percent, averaged over steps."""
    return share(run.load()["r"].mean(dim=1))


def off(fast: Run, exact: Run, plain: Run) -> Tensor:
    """The median distance of fast's final latent from exact's, where plain CFG's is 1."""
    a, b, c = (run.load()["latents"].float() for run in (fast, exact, plain))
    ratios = (norm(a - b) / norm(c - b)).flatten()
    return ratios[resamples(len(ratios), 2000)].median(dim=1).values


@cache
def real_statistics() -> tuple[Tensor, Tensor]:
    """The mean of the rendered scenes' features, and a matrix R whose R R^T is their covariance."""
    features = judge.features(judge.real_images()).double()
    variances, axes = torch.linalg.eigh(features.T.cov())
    return features.mean(dim=0), axes * variances.clamp(min=0).sqrt()


def frechet_distance(features: Tensor, mean: Tensor, root: Tensor) -> Tensor:
    overlap = torch.linalg.eigvalsh((features @ root).T.cov()).clamp(min=0).sqrt().sum()
    return (features.mean(dim=0) - mean).square().sum() + features.var(dim=0).sum() + root.square().sum() - 2 * overlap


@cache
def frechet(run: Run) -> Tensor:
    """Resampling with repeats inflates this distance, so the draws are centred on the sample's own."""
    features = run.load()["features"].double()
    values = torch.stack([frechet_distance(features[rows], *real_statistics()) for rows in resamples(run.images, 40)])
    values[1:] += values[0] - values[1:].mean()
    return values.float()


def interval(samples: Tensor, form: str = ".1f") -> str:
    """The value with the half-width of its 95% interval, from the bootstrap's standard error."""
    return f"{samples[0]:{form}} ± {1.96 * samples[1:].std():{form.lstrip('+')}}"
