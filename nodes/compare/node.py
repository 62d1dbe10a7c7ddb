from typing import Any

import torch
from comfy.nested_tensor import NestedTensor
from comfy_api.latest import io, ui

from .. import stock_inputs
from ..host.status import Status
from ..projection_inputs import schema, split
from .column import Column
from .trial import Trial, streams

MAX_SEEDS = 64


def batched(column: Column) -> dict[str, Any]:
    parts = [torch.cat(stream) for stream in zip(*map(streams, column.latents), strict=True)]
    return {"samples": NestedTensor(parts) if column.latents[0].is_nested else parts[0]}


class CFGMPCompare(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        seeds = "Rows of the sheet, counting up from seed. Each costs four runs, and calls to measure the gap."
        return schema(
            [
                *stock_inputs.ksampler(),
                io.Vae.Input("vae", tooltip="Decodes the pictures for the sheet."),
                io.Int.Input("seeds", default=2, min=1, max=MAX_SEEDS, tooltip=seeds),
            ],
            ["compare", "xy plot", "prediction gap"],
            node_id="CFGMPCompare",
            display_name="CFG-MP Compare",
            description="Samples plain CFG, CFG at a raised scale, CFG-MP and CFG-MP+ from the same noise at about "
            "equal cost. Here, anderson picks the projection whose strength the raised scale matches.",
            outputs=[
                io.Image.Output("sheet", "sheet", "The four methods side by side, with their calls and seconds."),
                io.Image.Output("gap_plot", "gap_plot", "The prediction gap before and after each projection."),
                *(
                    io.Latent.Output(name, name, "This column's latents, as one batch over the seeds.")
                    for name in ("cfg", "cfg_raised", "cfg_mp", "cfg_mp_plus")
                ),
                io.String.Output("figures", "figures", "Each column's cost, and what the projections did to the gap."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, vae: Any, seeds: int, **inputs: Any) -> io.NodeOutput:
        from . import drawing  # the samplers must load without matplotlib

        settings, stock = split(inputs)
        if not 1 <= seeds <= MAX_SEEDS:
            raise ValueError(f"CFG-MP Compare: seeds is {seeds}. Set it between 1 and {MAX_SEEDS}.")
        if stock["denoise"] <= 0:
            raise ValueError("CFG-MP Compare has nothing to compare. Raise denoise above 0.")
        columns = Trial(stock, vae, seeds).columns(settings)
        figures = "\n".join([*(column.summary() for column in columns), *columns[-1].reports[0].warnings()])
        Status(cls.hidden).tell(figures)
        images = drawing.sheet(columns), drawing.gap_plot(columns[2:])
        previews = [saved for image in images for saved in ui.PreviewImage(image, cls=cls).values]
        return io.NodeOutput(*images, *map(batched, columns), figures, ui=ui.SavedImages(previews))
