"""Set up a real ComfyUI, then run the demo, the tests, the benchmark, the timings or training."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from signal import SIGINT, signal

from . import ROOT
from .checks import check
from .environment import install_test_tools, pinned_comfyui, python_for
from .inprocess import HOST_VARIABLE

MODULES = {
    "demo": "testbed.demo",
    "evaluate": "testbed.evaluate",
    "benchmark": "testbed.benchmark",
    "search": "testbed.benchmark.search",
    "overhead": "testbed.benchmark.overhead",
    "train": "testbed.train",
}
# glibc then keeps freed memory, as PyTorch does on a GPU. Otherwise page faults swing a timing by a factor of two.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(10**9), "MALLOC_TRIM_THRESHOLD_": str(4 * 10**9)}


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m testbed",
        description=__doc__,
        epilog="Other arguments are passed on.",
        add_help="evaluate" not in sys.argv,
    )
    parser.add_argument("command", choices=["setup", "test", *MODULES])
    parser.add_argument("--comfyui", type=Path, help="your own ComfyUI checkout, in place of the pinned copy")
    args, rest = parser.parse_known_args()
    if args.comfyui and not (args.comfyui / "comfy" / "samplers.py").is_file():
        parser.error(f"{args.comfyui} is not a ComfyUI checkout. Give the folder that holds ComfyUI's main.py.")
    try:
        host = args.comfyui.resolve() if args.comfyui else pinned_comfyui()
        python = python_for(host)
        if args.command == "test":
            install_test_tools(python)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error if isinstance(error, OSError) else "the installer's reason is above"
        sys.exit(f"Setting up failed: {cause}. Put that right, and run this again.")
    os.environ[HOST_VARIABLE] = str(host)
    if args.command == "setup":
        return 0
    signal(SIGINT, lambda *_: None)  # Ctrl-C reaches the command too, which must be left to finish stopping
    if args.command == "test":
        return check(python, rest)
    command = [str(python), "-m", MODULES[args.command], *rest]
    return subprocess.run(command, cwd=ROOT, env=os.environ | KEEP_MEMORY).returncode


if __name__ == "__main__":
    sys.exit(main())
