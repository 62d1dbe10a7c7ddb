"""Whether a stage would be projected, found without a model call."""

from contextlib import suppress
from math import ceil
from types import SimpleNamespace
from typing import Any, NoReturn

from torch import Tensor

from ...sampling.model import Model
from ...sampling.projection import Past
from ...sampling.schedule import Coordinates, Schedule, Step
from ...sampling.settings import Settings
from ..host.options import FUNCTION_WRAPPER
from ..status.report import Plain
from ..trials import stages
from ..trials.latents import Latent

MOST_TRIES = 64


class Stopped(Exception):
    """Raised in place of a prediction, so that no patch ever sees a false one."""


def stop(*_: Any) -> NoReturn:
    raise Stopped


def steps_to_try(stage: stages.Stage, settings: Settings) -> list[int]:
    """Those in the projected range, thinned out if there are many. If there are none, the first shows why."""
    percent_to_sigma = stage.guider.model_patcher.get_model_object("model_sampling").percent_to_sigma
    schedule = Schedule(settings, Coordinates.FLOW, stage.sigmas.tolist(), percent_to_sigma)  # any coordinates will do
    numbers = sorted(step.number for step in schedule.steps if step.projected) or [0]
    return numbers[:: ceil(len(numbers) / MOST_TRIES)]


def obstacle(stage: stages.Stage, latent: Latent, settings: Settings) -> Plain | None:
    """The sampler is started at one step after another, and stopped at its first call, until a call is projected."""
    projected = False

    def notice(settings: Settings, model: Model, step: Step, past: Past) -> NoReturn:
        nonlocal projected
        projected = step.projected
        raise Stopped

    def start_each_step(guider: Any, sigmas: Tensor, extra_args: Any, _: Any, noise: Tensor, *rest: Any) -> Tensor:
        extra_args = extra_args | {"model_options": extra_args["model_options"] | {FUNCTION_WRAPPER: stop}}
        for first in steps_to_try(stage, settings):
            with suppress(Stopped):
                return stage.sampler.sample(guider, sigmas[first:].clone(), dict(extra_args), None, noise, *rest)
            if projected:
                break
        return noise

    stopping = stages.Stage(stage.guider, SimpleNamespace(sample=start_each_step), stage.sigmas)
    _, sampled = stages.sample([stopping], latent, 0, settings, [notice], stop)
    return None if projected else sampled.reports[0].reason()
