"""Bootstrap samples of each measure of a run. Runs of one size are resampled alike, so their differences are paired."""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from sampling.model import norm

from .. import codec, statistics
from ..statistics import resamples
from . import judge
from .runs import Run

DRAWS = 2000


@cache
def share(run: Run, flag: str = "right") -> Tensor:
    return 100 * run.load(flag).float()[resamples(run.images, DRAWS)].mean(dim=1)


def calls(run: Run) -> float:
    return float(run.load("calls").mean())


def pictures(run: Run) -> Tensor:
    return codec.decode(run.load("latents"))


def contrast(run: Run, base: Run) -> Tensor:
    rows = resamples(run.images, DRAWS)
    return statistics.contrast(*(statistics.deviations(pictures(each))[rows] for each in (run, base)))


def distance(lean: Run, fast: Run) -> Tensor:
    """In percent."""
    return 100 * statistics.distances(pictures(lean), pictures(fast))[resamples(lean.images, DRAWS)].mean(dim=1)


def off(fast: Run, exact: Run, plain: Run) -> Tensor:
    """The median distance of fast's final latent from exact's, where plain CFG's is 1.

    It is taken over the images that exact changes by more than rounding.
    """
    a, b, c = (run.load("latents").flatten(1) for run in (fast, exact, plain))
    ratios = (norm(a - b) / norm(c - b))[norm(c - b) > 1e-4 * norm(c)]
    return ratios[resamples(len(ratios), DRAWS)].median(dim=1).values


@cache
def real_statistics(subject: ModuleType) -> tuple[Tensor, Tensor]:
    """The mean of the rendered scenes' features, and a matrix R whose R R^T is their covariance."""
    features = judge.features(judge.real_images(subject)).double()
    variances, axes = torch.linalg.eigh(features.T.cov())
    return features.mean(dim=0), axes * variances.clamp(min=0).sqrt()


def frechet_distance(features: Tensor, mean: Tensor, root: Tensor) -> Tensor:
    turned = (features - features.mean(dim=0)) @ root / (len(features) - 1) ** 0.5
    gram = turned @ turned.T if len(turned) < len(root) else turned.T @ turned  # the same eigenvalues, sooner
    overlap = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt().sum()
    return (features.mean(dim=0) - mean).square().sum() + features.var(dim=0).sum() + root.square().sum() - 2 * overlap


@cache
def frechet(run: Run) -> Tensor:
    """Resampling with repeats inflates this distance, so the draws are centred on the sample's own."""
    features, real = run.load("features").double(), real_statistics(run.model.subject)
    values = torch.stack([frechet_distance(features[rows], *real) for rows in resamples(run.images, 40)])
    values[1:] += values[0] - values[1:].mean()
    return values.float()
