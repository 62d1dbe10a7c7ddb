"""What ComfyUI's answers and websocket events say about one job."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from . import Problem
from .arms import Job
from .graphs import named

STATUS = "cfg_mp.status"
ENDS = ("execution_success", "execution_error", "execution_interrupted")


class Event(NamedTuple):
    kind: str
    data: dict[str, Any]
    time: float


@dataclass(frozen=True)
class Drawn:
    png: bytes
    calls: int
    seconds: float  # in the samplers and the Scout, so without encoding the text and decoding the latent
    q: list[float | None]  # by step
    status: str  # what the pack said


def check_accepted(job: Job, answer: dict[str, Any]) -> None:
    faults = [
        f"{named(job.graph, [node])}: {error['message']}: {error['details']}"
        for node, found in (answer.get("node_errors") or {}).items()
        for error in found["errors"]
    ]
    if faults or "error" in answer:
        causes = "\n  ".join(faults or [answer["error"]["message"]])
        raise Problem(f"ComfyUI refuses the workflow. Make it run in the editor, and export it again.\n  {causes}")


def check_finished(end: Event) -> None:
    if end.kind == "execution_interrupted":
        raise Problem("The run was cancelled in ComfyUI. Run the same command to go on.")
    if end.kind == "execution_error":
        where = f"node {end.data['node_id']} ({end.data['node_type']})"
        raise Problem(f"ComfyUI failed in {where}: {end.data['exception_message'].strip()}")


def picture_file(job: Job, events: list[Event]) -> dict[str, str]:
    """The query for /view."""
    shown = [data["output"] for kind, data, _ in events if kind == "executed" and data["node"] == job.picture]
    files = [file for output in shown for file in output["images"]]
    if len(files) != 1:
        raise Problem(f"The workflow makes {len(files)} pictures in a run. Take out what makes a batch or a list.")
    return files[0]


def measured(job: Job, events: list[Event], png: bytes) -> Drawn:
    # Each status holds all the runs of its place so far.
    statuses = {(data["node"], data["sampler"]): data for kind, data, _ in events if kind == STATUS}
    sampled = [status for (_, sampler), status in statuses.items() if sampler in job.samplers and status.get("runs")]
    if not sampled:
        raise Problem("The server's CFG-MP does not report its model calls. Update the pack, and restart ComfyUI.")
    starts = [event for event in events if event.kind == "executing"]
    timed = job.samplers + job.scouts
    return Drawn(
        png,
        calls=sum(run["calls"] for status in statuses.values() for run in status.get("runs", [])),
        seconds=sum(end.time - start.time for start, end in pairwise(starts) if start.data["node"] in timed),
        q=[q for status in sampled for run in status["runs"] for q in run["q"]],
        status=sampled[0]["text"],
    )
