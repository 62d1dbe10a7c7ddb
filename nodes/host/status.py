"""Text on a node and in the console."""

import logging
from typing import Any

from server import PromptServer

from ...sampling.settings import Settings
from .run import Job

log = logging.getLogger("cfg_mp")


class Status:
    def __init__(self, hidden: Any) -> None:
        self.node_id = hidden.unique_id if hidden else None  # a script that calls a node has no id and no server

    def show(self, text: str) -> None:
        if self.node_id is not None:
            PromptServer.instance.send_progress_text(text, self.node_id, sid=PromptServer.instance.client_id)

    def tell(self, text: str) -> None:
        log.info("[CFG-MP] %s", text.replace("\n", " "))
        self.show(text)


def reporting_job(settings: Settings, hidden: Any, until_then: str) -> Job:
    """A job for a node that returns before sampling starts. `until_then` stays on it if no run ever comes."""
    status = Status(hidden)
    status.show(until_then)
    return Job(settings, status.tell, lambda report: status.tell(report.text()))
