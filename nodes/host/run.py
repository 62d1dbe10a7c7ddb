"""One sampling run. All of the pack's state lives here and ends with it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from ...sampling.projection import gap, projector
from ...sampling.settings import Settings
from .level import Level, answering
from .options import KEY, CallCounter
from .preflight import Course, preflight
from .rehearsal import AlreadyProjected, rehearse
from .report import Report, StepRecord, title
from .stand_in import Proxy
from .stepping import Stepping

Callback = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Job:
    """What a node wants of every run that goes through it."""

    settings: Settings
    announce: Callable[[str], None]  # hears the cost before the first model call
    finish: Callable[[Report], None]
    comparing: bool = False  # insist on projecting, and measure the gap with calls that the report leaves out


class Projections:
    def __init__(self, job: Job, course: Course, model: Any) -> None:
        self.job, self.course, self.model = job, course, model
        self.project, self.counter = projector(job.settings), CallCounter()
        self.results: dict[int, tuple[Tensor, ...]] = {}
        self.measuring_seconds = 0.0

    def __call__(self, index: int, x: Tensor, sigma: Tensor, arguments: dict[str, Any]) -> tuple[Tensor, Tensor]:
        level = partial(Level, self.model, sigma, arguments, self.course)
        move, guided, outcome = self.project(self.course.steps[index], level(self.counter), x)
        self.results[index] = outcome
        if self.job.comparing:
            outcome.length.cpu()  # waits for the device, so that the clock starts on the measurement alone
            start, model = time.perf_counter(), level(CallCounter())
            self.results[index] += (gap(model, x).cpu(), gap(model, x + move).cpu())
            self.measuring_seconds += time.perf_counter() - start
        return move, guided

    def records(self) -> dict[int, StepRecord]:
        return {i: StepRecord(*(t.flatten().tolist() for t in tensors)) for i, tensors in self.results.items()}


def run(
    job: Job,
    sample: Callable[..., Tensor],
    name: str,
    model: Any,
    x: Tensor,
    sigmas: Tensor,
    extra_args: dict[str, Any],
    callback: Callback | None,
) -> Tensor:
    """Run the base sampler `sample`, projecting where the job asks for it."""
    options, settings = extra_args.get("model_options", {}), job.settings
    if KEY in options:
        raise AlreadyProjected
    start, schedule, counter = time.perf_counter(), sigmas.tolist(), CallCounter()
    trial = partial(rehearse, sample, name, model, x, schedule, extra_args.get("seed"))
    course = preflight(settings, model.inner_model, options, schedule, trial)
    extra_args = {**extra_args, "model_options": counter.attach(options)}
    if isinstance(course, str):
        if job.comparing:
            raise ValueError(f"CFG-MP Compare has nothing to compare. {course}")
        result = sample(model, x, sigmas, extra_args=extra_args, callback=callback)
        job.finish(Report(settings, len(schedule) - 1, counter.calls, 0, time.perf_counter() - start, notes=(course,)))
        return result

    job.announce(f"{title(settings)}: projecting {len(course.steps)} steps, {course.calls} model calls in all.")
    projections = Projections(job, course, model)
    stepping = Stepping(model, course.script, schedule, set(course.steps), projections)

    def end_step(info: dict[str, Any]) -> None:
        stepping.end_step(name)
        if callback:
            callback(info)

    with answering(model.inner_model):
        result = sample(Proxy(model, stepping.call), x, sigmas, extra_args=extra_args, callback=end_step)
    result = stepping.shifted(result, float(sigmas[-1]))  # uni_pc has rewritten the last sigma by now
    records, seconds = projections.records(), time.perf_counter() - start - projections.measuring_seconds
    calls = counter.calls, projections.counter.calls
    job.finish(Report(settings, len(schedule) - 1, *calls, seconds, course.reference.kind, records, course.notes))
    return result
