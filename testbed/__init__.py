"""The miniature models, their judge, the demo and the benchmark. Not part of the published pack.

ComfyUI can load this folder as a node pack of its own, which the demo and the tests do.
"""

from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT, WEIGHTS = HERE.parent, HERE / "weights"
CACHE = ROOT / ".cache"


async def comfy_entrypoint() -> Any:
    from .loader import Extension  # needs ComfyUI, which training and set-up do not have

    return Extension()
