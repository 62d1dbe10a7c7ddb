from typing import Any

from comfy_api.latest import io
from nodes import KSampler

from . import all_in_one, stock_inputs
from .projection_inputs import schema


class CFGMPSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            stock_inputs.ksampler(),
            ["ksampler", "sampler"],
            node_id="CFGMPSampler",
            display_name="CFG-MP Sampler",
            description="KSampler with the CFG-MP projection, which pulls towards the prompt, most at a low cfg.",
            outputs=[io.Latent.Output(tooltip="The denoised latent.")],
            has_intermediate_output=True,  # a cached result sends its status again
        )

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        return all_in_one.sample(KSampler, cls.hidden, inputs)
