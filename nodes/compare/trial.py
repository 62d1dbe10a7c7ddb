"""Sampling the columns of one sheet, all with the same steps and noise."""

from collections.abc import Sequence

from ...sampling.driver import StepFunction
from ..trials.latents import Latent
from ..trials.progress import Progress
from ..trials.stages import Stage, sample, warm_up
from . import controls
from .column import Column, Columns


def fill(columns: Columns, stages: Sequence[Stage], latent: Latent, seeds: Sequence[int], progress: Progress) -> None:
    """Seed by seed, so that a device which slows as it warms slows every column alike."""

    def run(column: Column, seed: int, step_functions: Sequence[StepFunction | None]) -> None:
        with progress.run() as on_step:
            samples, sampled = sample(stages, latent, seed, column.settings, step_functions, on_step)
        column.samples.append(samples)
        column.runs.append(sampled)

    warm_up(stages, latent)
    for seed in seeds:
        run(columns.plain, seed, [controls.plain] * len(stages))
        for column in columns.projected:
            run(column, seed, [None] * len(stages))
        run(columns.raised, seed, [controls.replaying(report) for report in columns.chosen.runs[-1].reports])
