"""A real ComfyUI server on loopback, with a working folder of its own."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import HERE, ROOT
from .inprocess import host

type Graph = dict[str, dict[str, Any]]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def copy_pack(target: Path) -> None:
    left_out = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "output", "testbed", "tests")
    shutil.copytree(ROOT, target, ignore=left_out)


@dataclass
class Server:
    url: str
    folder: Path
    process: subprocess.Popen[bytes]

    def request(self, path: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        try:
            with DIRECT.open(self.url + path, data, timeout=60) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"ComfyUI refused {path}: {error.read().decode()}") from error

    def wait(self, result: Callable[[], Any], seconds: float = 300) -> Any:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(urllib.error.URLError):
                if value := result():
                    return value
            time.sleep(0.1)
        raise RuntimeError(f"ComfyUI stopped or timed out:\n{(self.folder / 'log.txt').read_text()[-4000:]}")

    def queue(self, graph: Graph) -> str:
        return self.request("/prompt", {"prompt": graph})["prompt_id"]

    def finished(self, prompt_id: str) -> dict[str, Any]:
        """The run's entry in the history."""
        return self.wait(lambda: self.request(f"/history/{prompt_id}").get(prompt_id))

    def images(self, entry: dict[str, Any], node: str) -> list[Path]:
        if entry["status"]["status_str"] != "success":
            raise RuntimeError(f"The run failed: {entry['status']['messages'][-1]}")
        return [self.folder / i["type"] / i["subfolder"] / i["filename"] for i in entry["outputs"][node]["images"]]


@contextmanager
def serve(
    folder: Path, install: Callable[[Path], None] = copy_pack, name: str = "ComfyUI-CFG-MP", options: Sequence[str] = ()
) -> Iterator[Server]:
    """`install` puts the pack at the path that it is given. `options` are for ComfyUI's command line."""
    shutil.copytree(HERE, folder / "custom_nodes" / "testbed")
    install(folder / "custom_nodes" / name)
    (folder / "user").mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, str(host() / "main.py"), "--cpu", "--listen=127.0.0.1", f"--port={port}"]
    command += [f"--base-directory={folder}", "--database-url=sqlite:///:memory:", "--disable-api-nodes", *options]
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen([*command, "--preview-method=latent2rgb"], cwd=folder, stdout=log, stderr=log)
    try:
        server = Server(f"http://127.0.0.1:{port}", folder, process)
        server.wait(lambda: server.request("/queue"))
        yield server
    finally:
        process.kill()
        process.wait()
