"""The miniature models, their judge, the demo and the benchmark. Not part of the published pack.

ComfyUI can load this folder as a node pack of its own, which the demo and the tests do.
"""

import sys
from pathlib import Path
from typing import Any

if sys.version_info < (3, 15):  # noqa: UP036 - an older Python must be able to read this file, to get this far
    sys.exit(f"The testbed and the tests need Python 3.15 or later. This is {sys.version.split()[0]}.")

HERE = Path(__file__).resolve().parent
ROOT, WEIGHTS = HERE.parent, HERE / "weights"
CACHE = ROOT / ".cache"


async def comfy_entrypoint() -> Any:
    from .loader import Extension  # needs ComfyUI, which training and set-up do not have

    return Extension()
