from typing import Any

from comfy_api.latest import io

from .host import attach
from .projection_inputs import schema, split
from .status.delivery import reporting_job


class CFGMPSamplerCustom(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            [io.Sampler.Input("sampler", tooltip="Takes each step, for example from KSamplerSelect.")],
            ["custom sampler", "samplercustomadvanced"],
            node_id="CFGMPSamplerCustom",
            display_name="CFG-MP Sampler (Custom)",
            description="Adds the CFG-MP projection to a sampler, for SamplerCustom and SamplerCustomAdvanced.",
            outputs=[io.Sampler.Output(tooltip="The sampler with the projection attached.")],
            not_idempotent=True,
        )

    @classmethod
    def execute(cls, sampler: Any, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(attach.to_sampler(sampler, reporting_job(split(inputs)[0], cls.hidden)))
