from typing import Any

from comfy_api.latest import io
from nodes import KSamplerAdvanced

from . import all_in_one, stock_inputs
from .projection_inputs import schema


class CFGMPSamplerAdvanced(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            stock_inputs.ksampler_advanced(),
            ["ksampler advanced", "two stage"],
            node_id="CFGMPSamplerAdvanced",
            display_name="CFG-MP Sampler (Advanced)",
            description="KSampler (Advanced) with the CFG-MP projection, for runs split over nodes or models.",
            outputs=[io.Latent.Output(tooltip="The latent after this node's steps.")],
            has_intermediate_output=True,  # a cached result sends its status again
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        return all_in_one.sample(KSamplerAdvanced, cls.hidden, inputs)
