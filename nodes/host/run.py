"""One sampling run. All of the pack's state lives here and ends with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...sampling.modes import STEP_FUNCTIONS, StepFunction
from ...sampling.projection import Projection, shift
from ...sampling.schedule import Schedule, Step
from ...sampling.settings import Mode, Settings
from ..status.report import Plain, Record, Report
from . import conds, models
from .branches import choose
from .denoiser import Denoiser
from .options import CallCounter, Options, hides_skipped_calls, keeps_negative, needs_one_batch
from .request import Interceptor, Request


@dataclass(frozen=True)
class Job:
    """What a node wants of every run that goes through it."""

    settings: Settings
    finish: Callable[[Report], None]
    step_function: StepFunction | None = None  # in place of the mode's


class Run:
    def __init__(self, job: Job, sigmas: Tensor, mask: Tensor | None, options: Options) -> None:
        self.job, self.sigmas, self.mask, self.options = job, sigmas.clone(), mask, options  # uni_pc edits its sigmas
        self.skips_nothing = job.settings.mode is Mode.LEAN and needs_one_batch(options)
        self.settings = replace(job.settings, mode=Mode.FAST) if self.skips_nothing else job.settings
        self.step_function = job.step_function or STEP_FUNCTIONS[self.settings.mode]
        self.counter = CallCounter()
        self.schedule: Schedule | None = None
        self.plain: set[Plain] = set()
        self.outcomes: list[tuple[bool, Tensor, Tensor]] = []  # they stay on the device until the run ends
        self.zeroed: dict[Any, tuple[float, conds.Conds]] = {}
        self.replaced = False  # by a CFG-MP node nearer the sampler
        self.state: Any = None
        self.holes: Tensor | None = None  # where a branch predicts nothing
        self.situation: Any = None  # what those two were measured in
        self.cfg: Tensor | float = math.inf  # as last applied

    def predict_noise(
        self, executor: Any, x: Tensor, sigma: Tensor, options: Options, *args: Any, **kwargs: Any
    ) -> Any:
        """The innermost PREDICT_NOISE wrapper. The guider's first request is projected, and its mix is shifted."""
        counted = self.counter.attach(options)
        if self.settings.iterations == 0:
            return executor(x, sigma, counted, *args, **kwargs)
        begun: list[tuple[Denoiser, Step, Projection] | None] = []

        def answer(request: Request) -> list[Tensor]:
            if begun:
                return begun[0][0].answer_further(request) if begun[0] else request.run()
            begun.append(found := self.project(executor.class_obj, request, options))
            return found[0].answers if found else request.run()

        mix = executor(x, sigma, counted | Interceptor(counted, answer).entries(), *args, **kwargs)
        found = begun.pop() if begun else None
        return self.shifted(mix, options, *found) if found else mix

    def project(self, guider: Any, request: Request, options: Options) -> tuple[Denoiser, Step, Projection] | None:
        """None where the call is plain."""
        branches = choose(guider, request, self.settings.unconditional, lambda c: self.at_guidance_0(request.model, c))
        if isinstance(branches, Plain):
            self.plain.add(branches)
            return None
        if self.schedule is None:
            coordinates, sigmas = models.coordinates(request.model, request.x.shape), self.sigmas.tolist()
            to_sigma = request.model.model_sampling.percent_to_sigma
            self.schedule = Schedule(self.settings, coordinates, sigmas, to_sigma, request.x.device)
            if not self.schedule.projected:
                self.plain.add(Plain.ONE_STEP if self.settings.safeguard and sigmas[1:] == [0] else Plain.OUT_OF_RANGE)
        if not self.schedule.projected:
            return None
        sigma = request.sigma.flatten()[:1].to(request.x)
        step = self.schedule.at(sigma)
        # Reading the step waits for the device, so it is read only where it decides whether the model is called.
        if not branches.free or self.settings.mode is not Mode.FAST:
            fading = branches.free and self.settings.mode is Mode.LEAN and step.fades_gap
            if not (step.a or fading):
                return None
        active = [conds.active(branch.conds, sigma) for branch in (branches.cond, branches.uncond)]
        if not all(map(any, active)):
            self.plain |= {Plain.INACTIVE} if step.a else set()
            return None
        situation = request.x.shape, active, branches.guidance, branches.cond.conds[0]["uuid"]
        if situation != self.situation:
            self.situation, self.state, self.holes = situation, None, None
        denoiser = Denoiser(
            request,
            branches,
            options,
            self.counter,
            self.protected(guider, request),
            self.holes,
            x=self.schedule.coordinates.latent(request.x, sigma),
            k=self.schedule.coordinates.scale(sigma),
            s=step.s,
            w=self.expected_cfg(branches.cfg, step),
            gain=step.cfg_pp_gain if keeps_negative(options, self.options) and not branches.guidance else 1.0,
        )
        projection, self.state = self.step_function(self.settings, denoiser, step, self.state)
        self.holes = denoiser.holes
        return denoiser, step, projection

    def at_guidance_0(self, model: Any, prompt: conds.Conds) -> tuple[float, conds.Conds]:
        if (key := tuple(cond["uuid"] for cond in prompt)) not in self.zeroed:
            self.zeroed[key] = conds.embedded_guidance(model, prompt), conds.scale_guidance(prompt, 0.0)
        return self.zeroed[key]

    def expected_cfg(self, stated: Any, step: Step) -> Tensor | float:
        """Only the offsets rest on it. What is added rests on the cfg that the guider's mix then shows."""
        if isinstance(stated, list):
            return stated[int(step.number)] if len(stated) == len(self.sigmas) - 1 else self.cfg
        return self.cfg if stated is None else stated

    def protected(self, guider: Any, request: Request) -> Tensor | None:
        mask = self.mask
        if mask is not None and (reshape := request.options.get("denoise_mask_function")):
            mask = reshape(request.sigma, mask, extra_options={"model": guider, "sigmas": self.sigmas})
        return None if mask is None else mask <= 0

    def shifted(self, mix: Any, options: Options, denoiser: Denoiser, step: Step, projection: Projection) -> Any:
        """A guider may return several mixes, as LanPaint's does. The first is the guided prediction."""
        mixes = [mix] if isinstance(mix, Tensor) else mix
        guidance = denoiser.velocity(mixes[0]).sub_(projection.v_c)
        velocity, outcome = shift(self.settings, denoiser, step, projection, guidance)
        change = velocity.mul_(step.s).view_as(mixes[0])
        self.cfg = outcome.cfg / denoiser.g
        self.outcomes.append((denoiser.branches.guidance > 0, torch.cat([step.number, step.a]), torch.cat(outcome, 1)))
        mixes = [each + change for each in mixes]
        if keeps_negative(options, self.options):
            for prediction in denoiser.answers:
                prediction += change  # in place, so that the sampler's own reference sees it
        return mixes[0] if isinstance(mix, Tensor) else tuple(mixes)

    def report(self) -> Report:
        records = []
        for embedded, step, outcome in self.outcomes:
            number, a = step.tolist()
            records += [Record(int(number), embedded, *outcome.T.tolist())] if a else []
        plain = {Plain.REPLACED} if self.replaced else {Plain.OFF} if self.settings.iterations == 0 else self.plain
        steps = max(len(self.sigmas) - 1, 0)
        return Report(
            self.job.settings,
            steps,
            self.counter.calls,
            records,
            plain,
            hides_skipped_calls(self.options),
            self.skips_nothing,
        )
