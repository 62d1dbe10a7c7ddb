"""Text on a node and in the console."""

import logging
from typing import Any

from server import PromptServer

from ...sampling.settings import Settings
from .report import summary
from .run import Job

log = logging.getLogger("cfg_mp")


class Status:
    def __init__(self, hidden: Any) -> None:
        self.node_id = hidden.unique_id if hidden else None  # a script that calls a node has no id and no server

    def tell(self, text: str) -> None:
        log.info("[CFG-MP] %s", text.replace("\n", " "))
        if self.node_id is not None:
            PromptServer.instance.send_progress_text(text, self.node_id, sid=PromptServer.instance.client_id)


def reporting_job(settings: Settings, hidden: Any) -> Job:
    """A job for a node that returns before sampling starts."""
    status = Status(hidden)
    return Job(settings, lambda report: status.tell(summary([report])))
