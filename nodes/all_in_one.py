"""An all-in-one node is the stock sampler node on a patched model."""

from typing import Any

from comfy_api.latest import io

from .host import attach
from .host.run import Job
from .projection_inputs import split
from .status.delivery import Status
from .status.report import Report


def sample(stock_node: type, hidden: Any, inputs: dict[str, Any]) -> io.NodeOutput:
    (settings, stock), status = split(inputs), Status(hidden)
    reports: list[Report] = []
    model = attach.to_model(stock["model"], Job(settings, reports.append))
    (latent,) = stock_node().sample(**{**stock, "model": model})
    for report in reports or [Report(settings)]:  # without steps, ComfyUI starts no sampler
        told = status.add(report)
    return io.NodeOutput(latent, ui=told)
