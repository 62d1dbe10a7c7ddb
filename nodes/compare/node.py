from typing import Any

from comfy_api.latest import io

from .. import stock_inputs
from ..projection_inputs import schema, split
from ..status.delivery import Status
from ..trials.stages import ksampler_stage
from . import interface
from .comparison import compare

SAMPLING = ("steps", "sampler_name", "scheduler", "denoise")


class CFGMPCompare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            [*stock_inputs.ksampler(), interface.vae(), interface.seeds()],
            interface.ALIASES,
            last=interface.options(),
            node_id="CFGMPCompare",
            display_name="CFG-MP Compare",
            description="Shows which settings suit your model: plain CFG, CFG at a raised scale, CFG-MP and CFG-MP+ "
            "side by side, from the same noise and steps.",
            outputs=interface.outputs(),
            is_output_node=True,
        )

    @classmethod
    def execute(cls, model: Any, positive: Any, negative: Any, cfg: float, **inputs: Any) -> io.NodeOutput:
        sampling = {name: inputs.pop(name) for name in SAMPLING}
        settings, rest = split(inputs)
        stage = ksampler_stage(model, positive, negative, cfg, **sampling)
        if not stage.steps:
            raise ValueError("CFG-MP Compare has nothing to compare: there are no steps. Raise denoise above 0.")
        words = "steps {steps}, {sampler_name}, {scheduler}, denoise {denoise:g}".format(**sampling)
        return compare([stage], words, settings, Status(cls.hidden), **rest)
