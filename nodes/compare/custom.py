from typing import Any

from comfy_api.latest import io
from torch import Tensor

from .. import stock_inputs
from ..projection_inputs import schema, split
from ..status.delivery import Status
from ..trials.stages import Stage
from . import interface
from .comparison import compare

SWITCH_STEP = 10


class CFGMPCompareCustom(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        second = "Takes over at switch_step, as Wan 2.2's low-noise model does. cfg_values sets both guiders."
        switch = "With a second_guider: how many steps the first guider takes, from 1 to one less than all steps."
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
        **inputs: Any,
    ) -> io.NodeOutput:
        settings, rest = split(inputs)
        stages = [Stage(guider, sampler, sigmas)]
        if not (steps := stages[0].steps):
            raise ValueError("CFG-MP Compare has nothing to compare: sigmas has no steps. Raise its steps or denoise.")
        words = f"steps {steps}"
        if second_guider is not None:
            if not 0 < switch_step < steps:
                raise ValueError(
                    f"CFG-MP Compare: switch_step is {switch_step} and sigmas has {steps} steps, which leaves one "
                    "guider none. Give the whole schedule as sigmas, and put switch_step inside it."
                )
            early, late = sigmas[: switch_step + 1], sigmas[switch_step:]
            stages = [Stage(guider, sampler, early), Stage(second_guider, sampler, late)]
            words += f", switch_step {switch_step}"
        return compare(stages, words, settings, Status(cls.hidden), **rest)
