"""The linters, the type checkers and the tests."""

import os
import shutil
import subprocess
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import CACHE, ROOT
from .environment import PROJECT, npm

SHIPPED_PYTHON = tomllib.loads(PROJECT.read_text())["project"]["requires-python"].removeprefix(">=")


def types(python: Path) -> bool:
    """Whether mypy finds fault. Each part is held to its own version of Python."""
    with tempfile.TemporaryDirectory() as staged:  # mypy needs a package name, which ComfyUI-CFG-MP is not
        for folder in ("cfg_mp/nodes", "cfg_mp/sampling", "sampling", "testbed"):
            shutil.copytree(ROOT / Path(folder).name, Path(staged, folder))
        shutil.copy(ROOT / "__init__.py", Path(staged, "cfg_mp"))
        mypy = [str(python), "-m", "mypy", f"--config-file={PROJECT}", f"--cache-dir={CACHE / 'mypy'}"]
        parts = ["cfg_mp", f"--python-version={SHIPPED_PYTHON}"], ["testbed"]
        codes = [subprocess.run([*mypy, *part], cwd=staged).returncode for part in parts]
    return any(codes)


def lint(python: Path) -> bool:
    commands = ["check"], ["format", "--check"]
    codes = [subprocess.run([python, "-m", "ruff", *command], cwd=ROOT).returncode for command in commands]
    return any([*codes, npm("test").returncode, types(python)])


def suite(python: Path, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    # Not `python -m pytest`, which would put the pack's `nodes` ahead of ComfyUI's.
    command = [str(python.with_name("pytest")), "-q", "-p", "no:cacheprovider", "-n", "auto", "--maxprocesses=4"]
    # Without kept bytecode, every server that a test starts would compile PyTorch and ComfyUI again.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    environment = os.environ | bytecode | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [*command, *arguments], cwd=ROOT, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def check(python: Path, arguments: list[str]) -> int:
    """The linters run beside the tests. The arguments are pytest's."""
    print("Running the linters and the tests, which takes a few minutes", flush=True)
    with ThreadPoolExecutor() as pool:
        linted, tested = pool.submit(lint, python), suite(python, arguments)
    print(tested.stdout)
    return int(any([linted.result(), tested.returncode]))
