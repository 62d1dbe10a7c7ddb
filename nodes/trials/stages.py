"""Sampling as SamplerCustomAdvanced does it, for nodes that sample many times."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import comfy.model_management
import comfy.samplers
from torch import Tensor

from ...sampling.driver import StepFunction
from ...sampling.settings import Settings
from ..host import attach
from ..host.options import without_caches
from ..host.run import Job
from ..status.report import Record, Report
from . import latents


@dataclass(frozen=True)
class Stage:
    """What one sampler node would be given."""

    guider: Any
    sampler: Any
    sigmas: Tensor

    @property
    def steps(self) -> int:
        return max(len(self.sigmas) - 1, 0)


@dataclass(frozen=True)
class Sampled:
    """One seed through every stage."""

    reports: Sequence[Report]  # one per stage
    seconds: float

    @property
    def calls(self) -> int:
        return sum(report.calls for report in self.reports)

    def records(self) -> list[tuple[int, Record]]:
        """Each with its step, counted from 1 over all stages."""
        found, first = [], 1
        for report in self.reports:
            found += [(first + record.step, record) for record in report.records]
            first += report.steps
        return found


def ksampler_stage(
    model: Any, positive: Any, negative: Any, cfg: float, steps: int, sampler_name: str, scheduler: str, denoise: float
) -> Stage:
    guider = comfy.samplers.CFGGuider(model)
    guider.set_conds(positive, negative)
    guider.set_cfg(cfg)
    sigmas = comfy.samplers.KSampler(model, steps, "cpu", sampler_name, scheduler, denoise).sigmas
    return Stage(guider, comfy.samplers.sampler_object(sampler_name), sigmas)


def uncached(model: Any) -> Any:
    """A clone that really makes every prediction."""
    clone = model.clone()
    clone.model_options, clone.wrappers = without_caches(clone.model_options), without_caches(clone.wrappers)
    return clone


def sample(
    stages: Sequence[Stage],
    latent: dict[str, Any],
    seed: int,
    settings: Settings,
    step_functions: Sequence[StepFunction | None],
    on_step: Callable[[Any], None],
) -> tuple[Any, Sampled]:
    """The samples after the last stage. `on_step` sees each denoised latent.

    Later stages add no noise and have seed 0, as with DisableNoise.
    """
    reports: list[Report] = []
    seconds: list[float] = []
    samples, noise = latent["samples"], latents.noise(latent, seed)
    for stage, step_function in zip(stages, step_functions, strict=True):
        sampler = timed(attach.to_sampler(stage.sampler, Job(settings, reports.append, step_function)), seconds.append)
        samples = stage.guider.sample(
            noise,
            samples,
            sampler,
            stage.sigmas.clone(),  # uni_pc edits them
            denoise_mask=latent.get("noise_mask"),
            callback=lambda step, denoised, *_: on_step(denoised),
            disable_pbar=True,
            seed=seed,
        ).to(comfy.model_management.intermediate_device())
        noise, seed = noise * 0, 0
    return samples, Sampled(reports, sum(seconds))


def one_step(stage: Stage, number: int) -> Stage:
    return Stage(stage.guider, comfy.samplers.sampler_object("euler"), stage.sigmas[number : number + 2])


def warm_up(stages: Sequence[Stage], latent: dict[str, Any]) -> None:
    """Take one step with each model, so that no timed run pays for first use.

    It is the last step, because patches such as APG forget their state when sigma rises.
    """
    for stage in reversed(stages):
        sample([one_step(stage, stage.steps - 1)], latent, 0, Settings(iterations=0), [None], lambda denoised: None)


def timed(sampler: Any, finish: Callable[[float], None]) -> Any:
    """A copy that reports its seconds. ComfyUI loads the model before it starts the sampler."""

    def timed_sample(guider: Any, sigmas: Tensor, extra_args: Any, callback: Any, noise: Tensor, *rest: Any) -> Tensor:
        start = time_after(noise)
        samples = sampler.sample(guider, sigmas, extra_args, callback, noise, *rest)
        finish(time_after(samples) - start)
        return samples

    clone = copy.copy(sampler)
    clone.sample = timed_sample
    return clone


def time_after(tensor: Tensor) -> float:
    """Reading a value waits for its device, whatever kind that is."""
    tensor[(0,) * tensor.ndim].item()
    return time.perf_counter()
