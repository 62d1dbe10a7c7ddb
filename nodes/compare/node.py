from typing import Any

from comfy.samplers import KSampler
from comfy_api.latest import io

from .. import stock_inputs
from ..projection_inputs import schema, split
from ..status.delivery import Status
from ..trials.stages import ksampler_stage
from . import interface
from .columns import Trial
from .comparison import compare

SAMPLING = ("steps", "sampler_name", "scheduler", "denoise")
SAME = "same"


class CFGMPCompare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        steps = "Steps for every column but CFG, up to 10000, to see whether fewer will do. 0 is the same as steps."
        sampler = "The sampler for every column but CFG, which keeps sampler_name."
        return schema(
            [*stock_inputs.ksampler(), interface.vae(), interface.seeds()],
            interface.ALIASES,
            last=[
                *interface.options(),
                io.Int.Input("mp_steps", default=0, min=0, max=10000, optional=True, tooltip=steps),
                io.Combo.Input(
                    "mp_sampler_name", [SAME, *KSampler.SAMPLERS], default=SAME, optional=True, tooltip=sampler
                ),
            ],
            node_id="CFGMPCompare",
            display_name="CFG-MP Compare",
            description="Shows which settings suit your model: plain CFG, CFG at a raised scale, CFG-MP and CFG-MP+ "
            "side by side, from the same noise.",
            outputs=interface.outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Any,
        negative: Any,
        cfg: float,
        mp_steps: int = 0,
        mp_sampler_name: str = SAME,
        **inputs: Any,
    ) -> io.NodeOutput:
        sampling = {name: inputs.pop(name) for name in SAMPLING}
        settings, rest = split(inputs)
        plain = ksampler_stage(model, positive, negative, cfg, **sampling)
        if not plain.steps:
            raise ValueError("CFG-MP Compare has nothing to compare: there are no steps. Raise denoise above 0.")
        words = "steps {steps}, {sampler_name}, {scheduler}, denoise {denoise:g}".format(**sampling)
        changed: dict[str, Any] = sampling | {
            "steps": mp_steps or sampling["steps"],
            "sampler_name": sampling["sampler_name"] if mp_sampler_name == SAME else mp_sampler_name,
        }
        ours = plain
        if changed != sampling:
            ours = ksampler_stage(model, positive, negative, cfg, **changed)
            words = "CFG: {}. The others: steps {steps}, {sampler_name}".format(words, **changed)
        return compare(Trial([plain], [ours]), words, settings, Status(cls.hidden), **rest)
