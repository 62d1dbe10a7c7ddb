"""Putting each picture's own seed, as a pick, into the prompt and the workflow that are saved with it.

A save node writes the same two dictionaries into the file of every item of a list. So ours add the seed only as they
are written, when ComfyUI can tell which item that is.
"""

from collections.abc import Callable, ItemsView, Sequence
from typing import Any

from comfy_execution.graph_utils import is_link
from comfy_execution.utils import get_executing_context
from nodes import NODE_CLASS_MAPPINGS

EXTRA = "cfg_mp_picked"  # in the workflow's `extra`: the pick by node, which the script in `web/` applies

type Entries = dict[str, Any]


class Annotated(dict[str, Any]):
    """Written as JSON, it has the entries that `changes` makes of its own."""

    def __init__(self, plain: Entries, changes: Callable[[Entries], Entries]) -> None:
        super().__init__(plain)
        self.plain, self.changes = plain, changes

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        entries = dict(self.plain.items())
        return (entries | self.changes(entries)).items()


def sources(prompt: Entries, node: str) -> list[str]:
    """The node and all that feed it."""
    found = [node]
    for each in found:
        found += {value[0] for value in prompt[each]["inputs"].values() if is_link(value)} - {*found}
    return found


def regroups(node: Entries) -> bool:
    """Whether it joins the items of a list or splits them, so that later items are no longer in the same places."""
    kind = NODE_CLASS_MAPPINGS[node["class_type"]]
    return getattr(kind, "INPUT_IS_LIST", False) or any(getattr(kind, "OUTPUT_IS_LIST", ()))


def saved_seeds(prompt: Entries, scout: str, seeds: Sequence[int]) -> Sequence[int]:
    """Those of the picture that is being saved now: its own, or all of them if that cannot be known."""
    context = get_executing_context()
    if context is None or context.node_id not in prompt or scout not in (fed := sources(prompt, context.node_id)):
        return []
    if any(regroups(prompt[node]) and scout in sources(prompt, node)[1:] for node in fed):
        return seeds
    return [seeds[min(context.list_index or 0, len(seeds) - 1)]]


def record(hidden: Any, seeds: Sequence[int]) -> None:
    """Nothing is recorded for a Scout that a script calls, or for the copies of it that a loop runs."""
    if not hidden or hidden.unique_id not in (hidden.prompt or {}):
        return
    prompt, scout, info = hidden.prompt, hidden.unique_id, hidden.extra_pnginfo or {}

    def picked() -> str:
        return ", ".join(map(str, saved_seeds(prompt, scout, seeds)))

    def in_prompt(node: Entries) -> Entries:
        return {"inputs": node["inputs"] | {"picked": text}} if (text := picked()) else {}

    def in_workflow(workflow: Entries) -> Entries:
        extra = workflow.get("extra") or {}
        return {"extra": extra | {EXTRA: extra.get(EXTRA, {}) | {scout: text}}} if (text := picked()) else {}

    prompt[scout] = Annotated(prompt[scout], in_prompt)
    if info.get("workflow"):
        info["workflow"] = Annotated(info["workflow"], in_workflow)
