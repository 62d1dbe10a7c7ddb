"""Text for the console, for the history, and for the script in `web/` that puts it on a node."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ...sampling.settings import Settings
from ..host.run import Job
from .report import Report
from .wording import summary

EVENT, OUTPUT = "cfg_mp.status", "cfg_mp_status"
log = logging.getLogger("cfg_mp")
log.setLevel(logging.INFO)  # not the root logger's level, which Ultimate SD Upscale raises while it samples

# For a node's `ui`, which ComfyUI caches with its result. A list input leaves an entry per item, the last for them all.
type Output = dict[str, list[str]]


class Place(NamedTuple):
    """A paragraph on a node. `sampler` is the node that is executing, which for Apply and Custom is another one."""

    prompt_id: str
    node: str
    sampler: str


# Under ComfyUI's own record of the prompt, so that the tallies go when that does.
tallies: WeakKeyDictionary[Any, defaultdict[Place, list[Any]]] = WeakKeyDictionary()


def write_log(text: str) -> None:
    log.info("[CFG-MP] %s", text.replace("\n", " "))


class Status:
    def __init__(self, hidden: Any) -> None:
        self.node_id = hidden.unique_id if hidden else None

    def tell(self, text: str) -> Output:
        """The items of a list input get a paragraph each."""
        write_log(text)
        texts = self.tally(text)
        if len(texts) > 1:
            text = "\n\n".join(f"Run {number}\n{each}" for number, each in enumerate(texts, 1))
        return self.show(text)

    def add(self, report: Report) -> Output:
        """The runs of one sampler node, such as tiles or the items of a list, share a summary."""
        write_log(summary([report]))
        reports = self.tally(report)
        return self.show(summary(reports), reports)

    def place(self) -> Place | None:
        """None where a script calls the node, outside any prompt."""
        context = get_executing_context()
        if self.node_id is None or context is None:
            return None
        drawn = get_progress_state().dynprompt.get_display_node_id  # a loop runs copies of the nodes in the graph
        return Place(context.prompt_id, drawn(self.node_id), drawn(context.node_id))

    def tally[T](self, item: T) -> list[T]:
        """All that this place has had in this prompt, ending in the item."""
        place = self.place()
        items = tallies.setdefault(get_progress_state(), defaultdict(list))[place] if place else []
        items.append(item)
        return items

    def show(self, text: str, reports: Sequence[Report] = ()) -> Output:
        place, server = self.place(), getattr(PromptServer, "instance", None)
        if place and server and server.client_id is not None:
            runs = [report.figures() for report in reports]
            server.send_sync(EVENT, {**place._asdict(), "text": text, "runs": runs}, server.client_id)
        return {OUTPUT: [text]}


def reporting_job(settings: Settings, hidden: Any) -> Job:
    """A job for a node that returns before sampling starts.

    Its output then holds its id, so the node must be `not_idempotent`. Otherwise ComfyUI's cache hands that output to
    any node with the same inputs.
    """
    status = Status(hidden)

    def finish(report: Report) -> None:
        status.add(report)

    return Job(settings, finish)
