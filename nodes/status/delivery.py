"""Text for the console, and for the script in `web/` that puts it on a node."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ...sampling.settings import Settings
from ..host.run import Job
from .report import Report, summary

EVENT = "cfg_mp.status"
log = logging.getLogger("cfg_mp")


class Place(NamedTuple):
    """A paragraph on a node. `sampler` is the node that is executing, which for Apply and Custom is another one."""

    prompt_id: str
    node: str
    sampler: str

    def show(self, text: str, reports: Sequence[Report] = ()) -> None:
        server = PromptServer.instance
        runs = [report.figures() for report in reports]
        server.send_sync(EVENT, {**self._asdict(), "text": text, "runs": runs}, server.client_id)


@lru_cache(maxsize=1)
def tallies(prompt_id: str) -> dict[Place, list[Report]]:
    """The reports of the prompt that is running. The next prompt displaces them."""
    return defaultdict(list)


def write_log(text: str) -> None:
    log.info("[CFG-MP] %s", text.replace("\n", " "))


class Status:
    def __init__(self, hidden: Any) -> None:
        self.node_id = hidden.unique_id if hidden else None

    def place(self) -> Place | None:
        """None where no page is waiting, as for a script or a prompt without a client."""
        context, server = get_executing_context(), getattr(PromptServer, "instance", None)
        if self.node_id is None or context is None or server is None or server.client_id is None:
            return None
        drawn = get_progress_state().dynprompt.get_display_node_id  # a loop runs copies of the nodes in the graph
        return Place(context.prompt_id, drawn(self.node_id), drawn(context.node_id))

    def tell(self, text: str) -> None:
        """Replaces what the node has said in this prompt."""
        write_log(text)
        if place := self.place():
            place.show(text)

    def add(self, report: Report) -> None:
        """The runs of one sampler node, such as tiles or the items of a list, share a summary."""
        write_log(summary([report]))
        if place := self.place():
            reports = tallies(place.prompt_id)[place]
            reports.append(report)
            place.show(summary(reports), reports)


def reporting_job(settings: Settings, hidden: Any) -> Job:
    """A job for a node that returns before sampling starts.

    Its output then holds its id, so the node must be `not_idempotent`. Otherwise ComfyUI's cache hands that output to
    any node with the same inputs.
    """
    return Job(settings, Status(hidden).add)
