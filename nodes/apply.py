from typing import Any

from comfy_api.latest import io

from . import stock_inputs
from .host import attach
from .projection_inputs import schema, split
from .status.delivery import reporting_job


class CFGMPApply(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return schema(
            [stock_inputs.model()],
            ["model patch", "guidance"],
            node_id="CFGMPApply",
            display_name="Apply CFG-MP",
            description="Makes every sampler that uses this model project: KSampler, detailers and upscalers too.",
            outputs=[io.Model.Output(tooltip="The model with the projection attached.")],
            not_idempotent=True,
        )

    @classmethod
    def execute(cls, model: Any, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(attach.to_model(model, reporting_job(split(inputs)[0], cls.hidden)))
