"""One sampling run. All of the pack's state lives here and ends with it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...sampling import safeguard
from ...sampling.driver import Driver, StepFunction
from ...sampling.projection import Projection
from ...sampling.schedule import Schedule, Step
from ...sampling.settings import Mode, Settings
from ..status.report import Plain, Record, Report
from . import conds, models
from .branches import Branches, choose, cost_of_negative, stated_cfg
from .calls import Calls
from .cfg_pp import SamplerHooks
from .denoiser import Denoiser
from .options import FUNCTION_WRAPPER, Options, overlaid, pairs_branches
from .request import Interceptor, Request
from .streams import Streams


@dataclass(frozen=True)
class Job:
    """What a node wants of every run that goes through it."""

    settings: Settings
    finish: Callable[[Report], None]
    step_function: StepFunction | None = None  # in place of the mode's


class Projected(NamedTuple):
    """A guided call whose first request has been answered."""

    denoiser: Denoiser
    step: Step
    projection: Projection


class Requests:
    """Those of one guided call. The first is projected, and any others follow it."""

    def __init__(self, project: Callable[[Request], Projected | None]) -> None:
        self.project, self.asked = project, False
        self.projected: Projected | None = None

    def answer(self, request: Request) -> list[Tensor]:
        if self.projected:
            return self.projected.denoiser.further(request, self.projected.projection.guided.reply)
        if not self.asked:
            self.asked, self.projected = True, self.project(request)
        return self.projected.projection.guided.reply.answers if self.projected else request.run()

    def close(self) -> Projected | None:
        """A copy of the options may outlive the call, and must not keep its latents alive."""
        projected, self.projected = self.projected, None
        return projected


class Prompts(NamedTuple):
    """The two branches while the same conds are active, and what has been found out about them."""

    key: Hashable
    near_negative: bool = False
    holes: Tensor | None = None


class Run:
    """ComfyUI calls it as the guider's innermost PREDICT_NOISE wrapper."""

    def __init__(self, job: Job, sigmas: Tensor, mask: Tensor | None, options: Options) -> None:
        self.job, self.sigmas, self.mask = job, sigmas.clone(), mask  # uni_pc edits its sigmas
        self.steps = max(len(sigmas) - 1, 0)
        self.paired = job.settings.mode is Mode.LEAN and pairs_branches(options)
        self.settings = replace(job.settings, mode=Mode.FAST) if self.paired else job.settings
        self.driver = Driver(self.settings, job.step_function)
        self.calls, self.hooks = Calls(options), SamplerHooks(options)
        self.schedule: Schedule | None = None
        self.prompts = Prompts(None)
        self.zeroed: dict[Hashable, tuple[float, conds.Conds]] = {}
        self.plain = set() if self.settings.iterations else {Plain.OFF}
        self.records: list[Record] = []
        self.saved, self.spareable = 0, False

    def __call__(self, executor: Any, x: Tensor, sigma: Tensor, options: Options, *args: Any, **kwargs: Any) -> Any:
        requests = Requests(partial(self.project, executor.class_obj, options.copy()))
        handed: list[Tensor] = []
        entries = {FUNCTION_WRAPPER: self.calls.for_guider(options)}
        if self.settings.iterations:
            entries |= Interceptor(options, requests.answer).entries() | self.hooks.entries(options, handed)
        with overlaid(options, entries):
            mix = executor(x, sigma, options, *args, **kwargs)
        projected = requests.close()
        return self.shifted(mix, handed, *projected) if projected else mix

    def project(self, guider: Any, options: Options, request: Request) -> Projected | None:
        """Before the guider mixes the branches. None where the call is plain."""
        branches = choose(guider, request, self.settings.unconditional, partial(self.at_guidance_0, request.model))
        if isinstance(branches, Plain):
            self.plain.add(branches)
            return None
        schedule, sigma = self.scheduled(request), float(request.sigma.flatten()[0])
        step = schedule.at(sigma)
        if step is None or not self.driver.acts_on(step, branches.free):
            return None
        prompts = self.prompts_of(request, branches)
        if prompts is None:
            if step.projected:
                self.plain.add(Plain.INACTIVE)
            return None
        denoiser = self.denoiser(guider, options, request, branches, prompts, step, schedule.coordinates.scale(sigma))
        if step.projected and (objection := safeguard.objection(self.settings, denoiser)):
            self.plain.add(Plain[objection.name])
        before = self.calls.count
        projection = self.driver.project(denoiser, step, prompts.key)
        if projection is None:
            return None
        self.spareable |= branches.free or any(any(record.added) for record in self.records[-1:])
        if projection.saved:
            self.saved += cost_of_negative(request, branches, self.calls.count - before)
        self.prompts = prompts._replace(holes=projection.guided.reply.holes)
        return Projected(denoiser, step, projection)

    def shifted(self, mix: Any, handed: list[Tensor], denoiser: Denoiser, step: Step, projection: Projection) -> Any:
        """After the guider has mixed them. Of several mixes, as LanPaint's returns, the first is the guided one."""
        mixes = [mix] if isinstance(mix, Tensor) else mix
        guidance = denoiser.velocity(mixes[0]).sub_(projection.guided.v_c)
        velocity, outcome = self.driver.finish(denoiser, step, projection, guidance)
        if self.driver.allowed(denoiser, step).projected:
            branches, values = denoiser.branches, torch.cat([value.float() for value in outcome], dim=1).T.tolist()
            doubled = branches.guided and self.at_guidance_0(branches.cond.model, branches.cond.conds)[0] > 0
            self.records.append(
                Record(step.number, branches.guidance > 0, doubled, len(denoiser.streams.sizes), *values)
            )
        change = denoiser.streams.latent(velocity.mul_(step.s))
        for prediction in handed:
            prediction += change  # in place, so that the sampler's own reference sees it
        mixes = [each + change for each in mixes]
        return mixes[0] if isinstance(mix, Tensor) else tuple(mixes)

    def scheduled(self, request: Request) -> Schedule:
        """It is made at the first call that has two branches, since a model that samples plainly is never refused."""
        if self.schedule is None:
            coordinates, sigmas = models.coordinates(request.model, request.x.shape), self.sigmas.tolist()
            self.schedule = Schedule(self.settings, coordinates, sigmas, request.model.model_sampling.percent_to_sigma)
            if not any(step.projected for step in self.schedule.steps):
                self.plain.add(Plain.ONE_STEP if self.settings.safeguard and sigmas[1:] == [0] else Plain.OUT_OF_RANGE)
        return self.schedule

    def prompts_of(self, request: Request, branches: Branches) -> Prompts | None:
        """None where a timestep range leaves a branch with no cond."""
        positive, negative = (conds.active(branch.conds, request.sigma) for branch in (branches.cond, branches.uncond))
        if not (positive and negative):
            return None
        key = request.x.shape, conds.identity(positive), conds.identity(negative)
        return self.prompts if key == self.prompts.key else Prompts(key, conds.near_negative(positive, negative))

    def denoiser(
        self,
        guider: Any,
        options: Options,
        request: Request,
        branches: Branches,
        prompts: Prompts,
        step: Step,
        k: float,
    ) -> Denoiser:
        streams = Streams.of(request.x, request.model, branches.cond.conds)
        count = len(streams.sizes)
        stated = stated_cfg(guider, step.number, self.steps, count) if branches.guided else [1.0] * count
        cfg_pp = self.hooks.steps_along_negative(options) and not branches.guidance
        mask = self.mask
        if mask is not None and (reshape := options.get("denoise_mask_function")):
            mask = reshape(request.sigma, mask, extra_options={"model": guider, "sigmas": self.sigmas})
        return Denoiser(
            request,
            branches,
            streams,
            options,
            self.calls,
            protected=None if mask is None else mask <= 0,
            holes=prompts.holes,
            s=step.s,
            k=k,
            cfg=None if stated is None else streams.per_row(stated, request.x),
            gain=step.cfg_pp_gain if cfg_pp else 1.0,
            near_negative=prompts.near_negative,
        )

    def at_guidance_0(self, model: Any, prompt: conds.Conds) -> tuple[float, conds.Conds]:
        if (key := conds.identity(prompt)) not in self.zeroed:
            self.zeroed[key] = conds.embedded_guidance(model, prompt), conds.scale_guidance(prompt, 0.0)
        return self.zeroed[key]

    def report(self) -> Report:
        calls = self.calls
        return Report(
            self.job.settings,
            self.steps,
            calls.count,
            self.records,
            self.plain,
            calls.hidden,
            self.saved,
            self.spareable,
            self.paired,
        )
