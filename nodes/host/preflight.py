"""Decide before any model call what a run will do: project, stand aside with a reason, or refuse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...sampling.operators import Branch, Step
from ...sampling.plan import extra_calls, plan
from ...sampling.settings import Settings, Unconditional
from . import conds, guiders, models
from .options import Options, foreign_caches, guided_branches_are_raw
from .reference import Reference, choose
from .rehearsal import AlreadyProjected, Script

NO_STEPS = "Not projected: there are no steps to run."


@dataclass(frozen=True)
class Course:
    script: Script
    reference: Reference
    announced: set[Branch]  # the raw branches that a guided call computes and shows
    steps: dict[int, Step]
    calls: int
    notes: tuple[str, ...]


def preflight(
    settings: Settings, guider: Any, options: Options, schedule: list[float], rehearse: Callable[[], Script]
) -> Course | str:
    """The course of the run, or the reason why it is plain sampling."""
    if settings.iterations == 0:
        return "Off: iterations is 0. Raise it to project."
    if len(schedule) < 2:
        return NO_STEPS
    layout = guiders.layout(guider)
    if (reference := choose(layout, settings.unconditional)) is None:
        return (
            "Not projected: cfg is 1 and the model has no embedded guidance, so there is no unconditional branch. "
            "To project against the negative anyway, set unconditional to 'negative prompt'."
        )
    coordinates = models.coordinates(guider.inner_model)
    try:
        script = rehearse()
    except AlreadyProjected:
        return "Not applied: the sampler is already a CFG-MP sampler, and its settings are used."

    within = models.sigma_range(guider.inner_model, settings)
    in_range = {index for index, sigma in enumerate(schedule[:-1]) if sigma in within}
    active = {i: [conds.active(s.conds, script.sigmas[i]) for s in reference.sources.values()] for i in in_range}
    live = {i for i in in_range if all(map(any, active[i]))}
    switches = {i for i in live if active[i] != active.get(i - 1)}
    embedded = reference.kind is Unconditional.ZERO_GUIDANCE
    steps = plan(settings, coordinates, schedule, live.__contains__, script.sigmas, switches, embedded)
    notes = []
    if live != in_range:
        notes.append(f"Skipped {len(in_range - live)} of the steps: the positive or the negative is not active there.")
    if not steps:
        return "\n".join(["Not projected: no step of this run descends between start_percent and end_percent.", *notes])
    if caches := foreign_caches(options):
        notes.append(f"A cache ({', '.join(caches)}) may answer the projection's calls. If it skips steps, bypass it.")

    calls = layout.thrifty_calls if script.thrifty and not options.get("disable_cfg1_optimization") else layout.calls
    announced = reference.computed(calls) if layout.announces and guided_branches_are_raw(options) else set()
    extra = sum(extra_calls(settings, step, step.first in announced) for step in steps.values())
    return Course(script, reference, announced, steps, script.calls * calls + extra, tuple(notes))
