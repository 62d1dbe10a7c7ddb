"""Learn how a sampler steps by running it on a tiny latent with a model that predicts zero.

Names say nothing about a third-party sampler, and sigmas do not tell a step's opening call from a second stage. The
rehearsal finds the openings, and whether a move of the latent handed to the model carries into the next step.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from comfy.model_management import InterruptProcessingException
from torch import Tensor

from .options import KEY, Options
from .refusal import Refusal
from .stand_in import StandIn

MARK, NOISE = 1e12, 1e6  # a value to follow through the sampler, and a bound on all that the sampler adds itself
MAX_CALLS_PER_STEP = 64


class AlreadyProjected(Exception):
    """Raised through a rehearsal by a CFG-MP sampler found inside the one rehearsed."""


class Unsupported(Exception):
    """Says what the sampler does that rules it out."""


class Finished(Exception):
    """Ends a take that has seen what it came for."""


@dataclass(frozen=True)
class Script:
    calls: int
    openings: list[int]  # for each step, the index of the call that opens it
    sigmas: list[float]  # for each step, the sigma of that call
    in_place: bool  # otherwise the sampler hands the model a copy, and moves are carried as an offset
    thrifty: bool  # the sampler lets the guider skip a branch of zero weight


def bypass(*args: Any, **kwargs: Any) -> NoReturn:
    raise Unsupported("runs the network itself")


class Take:
    """One pass through the sampler, following the smaller of the latent's first two elements."""

    def __init__(self, schedule: list[float], mark_at: int | None = None, stop_at: int | None = None) -> None:
        self.schedule, self.mark_at, self.stop_at = schedule, mark_at, stop_at
        self.values: list[float] = []  # at each call, then in the result
        self.sigmas: list[float] = []
        self.openings: list[int] = []
        self.thrifty = True

    def observe(self, x: Tensor) -> None:
        self.values.append(float(x.flatten()[:2].abs().min()))

    def model(self, x: Tensor, sigma: Tensor, model_options: Options, **kwargs: Any) -> Tensor:
        index = len(self.values)
        self.observe(x)
        self.sigmas.append(float(sigma.flatten()[0]))
        self.thrifty = not model_options.get("disable_cfg1_optimization")
        if index == self.stop_at:
            raise Finished
        if index > MAX_CALLS_PER_STEP * len(self.schedule):
            raise Unsupported("chooses its own steps")
        answer = x.new_zeros(x.shape)
        if index == self.mark_at:
            x.fill_(MARK)
            # A mark on a copy can still leak through D or through x - D. Each element shuts one of those ways.
            answer.view(-1)[0] = MARK
        for hook in model_options.get("sampler_post_cfg_function", []):  # cfg_pp samplers read the negative this way
            hook(dict.fromkeys(("denoised", "cond_denoised", "uncond_denoised"), answer) | {"input": x, "sigma": sigma})
        return answer

    def callback(self, info: dict[str, Any]) -> None:
        step, call = len(self.openings), len(self.values) - 1
        if step + 1 >= len(self.schedule) or call < 0 or call in self.openings[-1:]:
            raise Unsupported("chooses its own steps")
        if not math.isclose(float(info.get("sigma", self.schedule[step])), self.schedule[step], rel_tol=1e-2):
            raise Unsupported("chooses its own steps")
        self.openings.append(call)

    def run(self, sample: Callable[..., Tensor], model: Any, x: Tensor, seed: int | None) -> "Take":
        guider = model.inner_model
        network = StandIn(guider.inner_model, bypass, apply_model=bypass, diffusion_model=StandIn(None, bypass))
        stand_in = StandIn(model, self.model, inner_model=StandIn(guider, bypass, inner_model=network))
        sigmas = torch.tensor(self.schedule)
        options = {KEY: "rehearsal", "transformer_options": {"sample_sigmas": sigmas}}
        extra_args = {"model_options": options, "seed": seed, "denoise_mask": None}
        with torch.random.fork_rng(devices=[]), suppress(Finished):
            result = sample(stand_in, x, sigmas, extra_args=extra_args, callback=self.callback, disable=True)
            self.observe(result)
        return self


def examine(run: Callable[[Take, float], Take], schedule: list[float]) -> Script:
    take = run(Take(schedule), MARK)
    steps, calls = len(schedule) - 1, len(take.sigmas)
    if len(take.openings) != steps:
        raise Unsupported("does not take one step per sigma")
    marked, following = [*take.openings, calls][min(1, steps - 1) :][:2]
    kept = take.values[following]
    arrived = run(Take(schedule, marked, following), 0.0).values[following]
    lost = kept > NOISE and arrived < 1e-3 * MARK * kept / take.values[marked]
    # An offset proportional to sigma is exact only if the sampler shrinks its state in that proportion.
    ratios = [value / sigma for value, sigma in zip(take.values, schedule[:-1], strict=False)] if lost else []
    if lost and not (calls == steps and all(math.isclose(ratio, ratios[0], rel_tol=1e-3) for ratio in ratios)):
        raise Unsupported("steps from a latent that it does not show the model")
    return Script(calls, take.openings, [take.sigmas[call] for call in take.openings], not lost, take.thrifty)


def rehearse(
    sample: Callable[..., Tensor], name: str, model: Any, x: Tensor, schedule: list[float], seed: int | None
) -> Script:
    shape = [1, *(min(size, 4) for size in x.shape[1:])]
    try:
        return examine(lambda take, start: take.run(sample, model, torch.full(shape, start), seed), schedule)
    except (AlreadyProjected, InterruptProcessingException):
        raise
    except Exception as error:
        reason = error if isinstance(error, Unsupported) else f"failed a trial run on a small latent ({error!r})"
        raise unsupported(name, str(reason)) from error


def unsupported(name: str, reason: str) -> Refusal:
    return Refusal(
        f"the sampler {name} {reason}, so it cannot be projected at the start of each step",
        "Choose another sampler, such as euler, dpmpp_2m or uni_pc",
    )
