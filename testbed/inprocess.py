"""Load a real ComfyUI and the pack into this process, and call nodes by id."""

import asyncio
import importlib
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import torch  # set-up imports this file before there is one

from . import HERE, ROOT

HOST_VARIABLE = "COMFYUI_PATH"


def host() -> Path:
    if HOST_VARIABLE not in os.environ:
        raise RuntimeError(f"Start this with `python -m testbed`, or set {HOST_VARIABLE} to a ComfyUI checkout.")
    return Path(os.environ[HOST_VARIABLE]).resolve()


def start() -> tempfile.TemporaryDirectory[str]:
    """Returns ComfyUI's working folder, which lasts while it is held. The GPU is used if there is one."""
    folder = tempfile.TemporaryDirectory()
    sys.path.insert(0, str(host()))  # ahead of the pack, whose `nodes` would hide ComfyUI's
    device = [] if torch.cuda.is_available() else ["--cpu"]
    argv, sys.argv = sys.argv, ["main.py", "--base-directory", folder.name, *device]
    importlib.import_module("comfy.options").enable_args_parsing()
    importlib.import_module("utils.install_util")  # before `nodes` puts comfy/utils.py in its way
    nodes = importlib.import_module("nodes")
    sys.argv = argv
    importlib.import_module("comfy.utils").set_progress_bar_enabled(False)
    asyncio.run(nodes.init_builtin_extra_nodes())
    for pack in (ROOT, HERE):
        if not asyncio.run(nodes.load_custom_node(str(pack))):
            raise RuntimeError(f"ComfyUI could not load {pack}")
    return folder


def node_classes() -> dict[str, Any]:
    return sys.modules["nodes"].NODE_CLASS_MAPPINGS


def pack_module(name: str) -> ModuleType:
    """A module of the pack as ComfyUI has loaded it, such as "nodes.host.run"."""
    return sys.modules[node_classes()["CFGMPSampler"].__module__.removesuffix("nodes.sampler") + name]


def defaults(node_id: str) -> dict[str, Any]:
    found = {}
    for name, (kind, *rest) in node_classes()[node_id].INPUT_TYPES()["required"].items():
        details = rest[0] if rest else {}
        options = kind if isinstance(kind, list) else details.get("options", [])
        if "default" in details or options:
            found[name] = details["default"] if "default" in details else options[0]
    return found


def outputs(node_id: str, **inputs: Any) -> tuple[Any, ...]:
    """Run a node as the executor does, with its defaults for the inputs left out."""
    node = node_classes()[node_id]
    if hasattr(node, "PREPARE_CLASS_CLONE"):
        node = node.PREPARE_CLASS_CLONE(None)
    inputs = defaults(node_id) | inputs
    if getattr(node, "INPUT_IS_LIST", False):
        inputs = {name: [value] for name, value in inputs.items()}
    with torch.inference_mode():
        result = getattr(node(), node.FUNCTION)(**inputs)
    return getattr(result, "args", result)


def call(node_id: str, **inputs: Any) -> Any:
    return outputs(node_id, **inputs)[0]
