"""Whether a stage would be projected, found without a model call."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

from torch import Tensor

from ...sampling.model import Model
from ...sampling.projection import Past
from ...sampling.schedule import Step
from ...sampling.settings import Settings
from ..host.options import FUNCTION_WRAPPER
from ..status.report import Plain
from ..trials import stages
from ..trials.latents import Latent


class Stopped(Exception):
    """Raised in place of a prediction, so that no patch ever sees a false one."""


def stop(*_: Any) -> NoReturn:
    raise Stopped


def obstacle(stage: stages.Stage, latent: Latent, settings: Settings) -> Plain | None:
    """The sampler is started at each step in turn, and stopped at its first call, until a call is projected."""
    projected = False

    def notice(settings: Settings, model: Model, step: Step, past: Past) -> NoReturn:
        nonlocal projected
        projected = step.projected
        raise Stopped

    def start_each_step(guider: Any, sigmas: Tensor, extra_args: Any, _: Any, noise: Tensor, *rest: Any) -> Tensor:
        extra_args = extra_args | {"model_options": extra_args["model_options"] | {FUNCTION_WRAPPER: stop}}
        for first in range(stage.steps):
            with suppress(Stopped):
                return stage.sampler.sample(guider, sigmas[first:].clone(), dict(extra_args), None, noise, *rest)
            if projected:
                break
        return noise

    stopping = stages.Stage(stage.guider, SimpleNamespace(sample=start_each_step), stage.sigmas)
    _, sampled = stages.sample([stopping], latent, 0, settings, [notice], stop)
    return None if projected else sampled.reports[0].reason()
