from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from .. import stock_inputs
from ..projection_inputs import schema, split
from ..status.delivery import Status
from ..trials.stages import Stage
from . import interface
from .columns import Trial
from .comparison import compare

SWITCH_STEP = 10


class CFGMPCompareCustom(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        second = "Takes over at switch_step, as Wan 2.2's low-noise model does. cfg_values sets both guiders."
        switch = "With a second_guider: how many steps the first guider takes, from 1 to one less than all steps."
        mp_sampler = "Another sampler for every column but CFG."
        mp_sigmas = (
            "Another whole schedule for every column but CFG, to see whether fewer steps will do. A second_guider "
            "takes over at the noise level nearest to that of switch_step."
        )
        return schema(
            [
                io.Guider.Input("guider", tooltip="The model, prompts and cfg, for example from CFGGuider."),
                io.Sampler.Input("sampler", tooltip="For example from KSamplerSelect. This node adds the projection."),
                io.Sigmas.Input("sigmas", tooltip="The whole schedule, also where there is a second_guider."),
                stock_inputs.latent_image(),
                interface.vae(),
                stock_inputs.seed("seed"),
                interface.seeds(),
            ],
            [*interface.ALIASES, "two stage"],
            last=[
                *interface.options(),
                io.Guider.Input("second_guider", optional=True, tooltip=second),
                io.Int.Input("switch_step", default=SWITCH_STEP, min=1, max=10000, optional=True, tooltip=switch),
                io.Sampler.Input("mp_sampler", optional=True, tooltip=mp_sampler),
                io.Sigmas.Input("mp_sigmas", optional=True, tooltip=mp_sigmas),
            ],
            node_id="CFGMPCompareCustom",
            display_name="CFG-MP Compare (Custom)",
            description="CFG-MP Compare for graphs with a guider, a sampler and sigmas, in one stage or two.",
            outputs=interface.outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        guider: Any,
        sampler: Any,
        sigmas: Tensor,
        second_guider: Any = None,
        switch_step: int = SWITCH_STEP,
        mp_sampler: Any = None,
        mp_sigmas: Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        settings, rest = split(inputs)
        plain = Stage(guider, sampler, sigmas)
        ours = Stage(guider, mp_sampler or sampler, sigmas if mp_sigmas is None else mp_sigmas)
        for name, stage in (("sigmas", plain), ("mp_sigmas", ours)):
            if not stage.steps:
                raise ValueError(
                    f"CFG-MP Compare has nothing to compare: {name} has no steps. Raise its steps or denoise."
                )
        trial = Trial([plain], [ours])
        if second_guider is not None:
            trial = in_two_stages(plain, ours, second_guider, switch_step)
        words = in_words(trial.plain)
        if not trial.alike:
            words = f"CFG: {words}. The others: {in_words(trial.ours)}" + (", mp_sampler" if mp_sampler else "")
        return compare(trial, words, settings, Status(cls.hidden), **rest)


def in_two_stages(plain: Stage, ours: Stage, second_guider: Any, switch_step: int) -> Trial:
    if not 0 < switch_step < plain.steps:
        raise ValueError(
            f"CFG-MP Compare: switch_step is {switch_step} and sigmas has {plain.steps} steps, which leaves one "
            "guider none. Give the whole schedule as sigmas, and put switch_step inside it."
        )
    if ours.steps < 2:
        raise ValueError("CFG-MP Compare: mp_sigmas has 1 step, which leaves one guider none. Give it 2 or more.")

    def halves(whole: Stage, step: int) -> list[Stage]:
        early, late = whole.sigmas[: step + 1], whole.sigmas[step:]
        return [Stage(whole.guider, whole.sampler, early), Stage(second_guider, whole.sampler, late)]

    our_step = switch_step
    if not ours.sigmas.equal(plain.sigmas):
        our_step = 1 + int((ours.sigmas[1:-1] - plain.sigmas[switch_step]).abs().argmin())
    return Trial(halves(plain, switch_step), halves(ours, our_step))


def in_words(stages: Sequence[Stage]) -> str:
    steps = f"steps {sum(stage.steps for stage in stages)}"
    return f"{steps}, switch_step {stages[0].steps}" if len(stages) > 1 else steps
