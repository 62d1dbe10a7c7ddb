"""Graphs in ComfyUI's API format, and the server's descriptions of their nodes."""

import json
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

from ..serving import Graph
from . import Problem

type Inputs = dict[str, Any]
type Link = list[Any]  # a node's id and the number of its output
type Catalogue = dict[str, dict[str, Any]]  # the server's /object_info, by class

EXPORT = "In ComfyUI, choose File > Export (API), and give the file that it saves."
PASSED_THROUGH = {"CFGMPApply": "model", "CFGMPSamplerCustom": "sampler"}
STOCK_TWINS = {"CFGMPSampler": "KSampler", "CFGMPSamplerAdvanced": "KSamplerAdvanced"}


def read(file: Path) -> Graph:
    try:
        graph = json.loads(file.read_bytes())
    except OSError as error:
        raise Problem(f"Cannot read the workflow {file}: {error.strerror}.") from error
    except ValueError as error:
        raise Problem(f"{file} is not JSON ({error}). {EXPORT}") from error
    match graph:
        case {"nodes": list()}:
            raise Problem(f"{file} is in the editor's format. Open it. {EXPORT}")
        case {"prompt": dict(inner)}:  # the body of a request to /prompt
            graph = inner
    if not graph or not isinstance(graph, dict):
        raise Problem(f"{file} is not a workflow. {EXPORT}")
    for key, node in graph.items():
        if not isinstance(node, dict) or not isinstance(node.get("inputs"), dict):
            raise Problem(f"{file} is not a workflow: its entry '{key}' is not a node. {EXPORT}")
        if not isinstance(node.get("class_type"), str):
            raise Problem(f"Node {key} has no class, as when its pack is missing. Install the pack. {EXPORT}")
        if lost := [source for source, _ in links(node["inputs"]).values() if source not in graph]:
            raise Problem(f"Node {key} is linked to node {lost[0]}, which is not in the file. {EXPORT}")
    return {key: {"class_type": node["class_type"], "inputs": node["inputs"]} for key, node in graph.items()}


def is_link(value: Any) -> bool:
    return isinstance(value, list) and [type(part) for part in value] == [str, int]


def links(inputs: Inputs) -> dict[str, Link]:
    return {name: value for name, value in inputs.items() if is_link(value)}


def named(graph: Graph, nodes: Iterable[str]) -> str:
    """For messages."""
    return ", ".join(f"node {node} ({graph[node]['class_type']})" for node in nodes)


def needed_by(graph: Graph, node: str) -> Graph:
    """The node and all that feeds it."""
    found, waiting = {}, [node]
    while waiting:
        if (key := waiting.pop()) not in found:
            found[key] = graph[key]
            waiting += [source for source, _ in links(graph[key]["inputs"]).values()]
    return found


def declared(description: dict[str, Any]) -> dict[str, tuple[Any, dict[str, Any]]]:
    """The type and the options of each input of a class."""
    inputs = description["input"].get("required", {}) | description["input"].get("optional", {})
    return {name: (kind, rest[0] if rest else {}) for name, (kind, *rest) in inputs.items()}


def defaults(description: dict[str, Any]) -> Inputs:
    return {name: options["default"] for name, (_, options) in declared(description).items() if "default" in options}


def without_pack(graph: Graph, catalogue: Catalogue) -> Graph:
    """A copy that samples plainly, since each arm brings its own settings."""
    plain = deepcopy(graph)
    for node in plain.values():
        if twin := STOCK_TWINS.get(node["class_type"]):
            stock = declared(catalogue[twin])
            node.update(class_type=twin, inputs={key: value for key, value in node["inputs"].items() if key in stock})
    for key, node in plain.items():
        if passed := node["inputs"].get(PASSED_THROUGH.get(node["class_type"])):
            for inputs in (other["inputs"] for other in plain.values()):
                inputs |= {name: passed for name, link in links(inputs).items() if link[0] == key}
    return plain
