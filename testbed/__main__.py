"""Set up a real ComfyUI, then run the demo, the tests, the benchmark, the timings or training."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGINT, signal

from . import CACHE, ROOT
from .environment import PINNED, pinned_comfyui, python_for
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


def lint(python: Path) -> int:
    # mypy needs a package name, which a folder called ComfyUI-CFG-MP is not.
    with tempfile.TemporaryDirectory() as staged:
        for folder in ("cfg_mp/nodes", "cfg_mp/sampling", "sampling", "testbed"):
            shutil.copytree(ROOT / Path(folder).name, Path(staged, folder))
        shutil.copy(ROOT / "__init__.py", Path(staged, "cfg_mp"))
        mypy = [
            "mypy",
            f"--config-file={ROOT / 'pyproject.toml'}",
            f"--cache-dir={CACHE / 'mypy'}",
            "cfg_mp",
            "testbed",
        ]
        checks = [(["ruff", "check"], ROOT), (["ruff", "format", "--check"], ROOT), (mypy, Path(staged))]
        return max(subprocess.run([python, "-m", *command], cwd=folder).returncode for command, folder in checks)


def test(python: Path, hosts: list[Path], arguments: list[str]) -> int:
    """Lint, and the suite on each host, side by side."""

    def suite(host: Path) -> int:
        # Not `python -m pytest`, which would put the pack's `nodes` ahead of ComfyUI's.
        command: list[Path | str] = [python.with_name("pytest"), "-q", "-p", "no:cacheprovider", *arguments]
        environment = os.environ | {HOST_VARIABLE: str(host), "OMP_NUM_THREADS": "1"}
        # Without kept bytecode, every server that a test starts would compile PyTorch and ComfyUI again.
        environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
        done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        print(f"\n== {host.name} ==\n{done.stdout.decode(errors='replace')}", flush=True)
        return done.returncode

    if not shutil.which("chromium"):
        subprocess.run([python, "-m", "playwright", "install", "chromium"], check=True)
    print("Running the linters and the tests, which takes a few minutes", flush=True)
    with ThreadPoolExecutor() as pool:
        suites = pool.map(suite, hosts)
        return int(any([lint(python), *suites]))


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m testbed",
        description=__doc__,
        epilog="Other arguments are passed on.",
        add_help="evaluate" not in sys.argv,
    )
    parser.add_argument("command", choices=["setup", "test", *MODULES])
    parser.add_argument("--comfyui", type=Path, help="your own ComfyUI checkout, in place of the pinned copies")
    args, rest = parser.parse_known_args()
    if args.comfyui and not (args.comfyui / "comfy" / "samplers.py").is_file():
        parser.error(f"{args.comfyui} is not a ComfyUI checkout. Give the folder that holds ComfyUI's main.py.")
    versions = list(PINNED)[:1] if args.command in MODULES else list(PINNED)
    with ThreadPoolExecutor() as pool:
        hosts = [args.comfyui.resolve()] if args.comfyui else list(pool.map(pinned_comfyui, versions))
    python = python_for(hosts[0])  # the older pinned copy accepts the newer one's requirements
    if args.command == "setup":
        return 0
    signal(SIGINT, lambda *_: None)  # Ctrl-C reaches the command too, which must be left to finish stopping
    if args.command == "test":
        return test(python, hosts, rest)
    environment = os.environ | KEEP_MEMORY | {HOST_VARIABLE: str(hosts[0])}
    return subprocess.run([python, "-m", MODULES[args.command], *rest], cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
