"""Sample and judge runs in chunks, on every core. A finished chunk is kept on disk, so work resumes."""

import ast
import hashlib
import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from .. import CACHE, HERE, ROOT, WEIGHTS, codec, miniatures, prompts
from . import judge
from .network import Network, compiled

CHUNK = 32
TUNING_SEEDS, REPORT_SEEDS = 1_000_000, 2_000_000
FOLDER = CACHE / "benchmark"
SHARED = "codec digits networks prompts shapes benchmark/judge benchmark/network benchmark/steppers"

Method = Callable[[Network, Tensor, float], Tensor]


@cache
def fingerprint(model: str, method: str) -> str:
    """Of the weights and the code that make a run's images, so that a change to either is sampled afresh.

    `method` is the name of the method's module.
    """
    module = method.rpartition(".")[2]
    files = [HERE / f"{name}.py" for name in (*SHARED.split(), "benchmark/rivals", f"benchmark/{module}")]
    files += sorted((ROOT / "sampling").glob({"projected": "*.py", "scouted": "scout.py"}.get(module, "vectors.py")))
    code = "".join(ast.dump(ast.parse(file.read_bytes())) for file in files)
    return hashlib.sha256(code.encode() + (WEIGHTS / f"{model}.safetensors").read_bytes()).hexdigest()


@dataclass(frozen=True)
class Run:
    method: Method
    cfg: float
    images: int = 512
    model: str = "mini_sd3"
    precision: str = "bf16"
    seeds: int = REPORT_SEEDS
    near_negative: bool = False  # the negative is the prompt with another first colour

    def files(self) -> list[Path]:
        """Runs that differ only in size share their first chunks."""
        key = repr((self.method, float(self.cfg), self.model, self.precision, self.seeds, self.near_negative))
        stem = hashlib.sha256((key + fingerprint(self.model, self.method.__module__)).encode()).hexdigest()[:16]
        return [FOLDER / f"{stem}-{chunk}.safetensors" for chunk in range(self.images // CHUNK)]

    def load(self, name: str) -> Tensor:
        return torch.cat([load_file(file)[name] for file in self.files()])


@torch.no_grad()
def sample_chunk(run: Run, chunk: int) -> None:
    forward, subject = compiled(run.model, run.precision), miniatures.subject(run.model)
    torch.manual_seed(run.seeds + chunk)
    ids, noise = subject.scenes(2 * CHUNK)[1][:CHUNK], torch.randn(CHUNK, 16, subject.SIZE // 4, subject.SIZE // 4)
    network = Network(forward, ids, noise.shape, distilled=run.model in miniatures.DISTILLED)
    if run.near_negative:
        network.negative = ids.index_copy(1, torch.tensor([1]), prompts.COLOUR_0 + (ids[:, 1:2] + 1) % 6)
    latents = run.method(network, noise.flatten(1), run.cfg)
    images = codec.decode(latents.view_as(noise)).nan_to_num()
    result = {
        "calls": torch.tensor([float(network.calls)]),
        "right": judge.right(subject, images, ids),
        "burnt": judge.burnt(subject, images),
        "features": judge.features(images),
        "latents": latents if run.precision == "fp32" else latents[:0],  # for the distance between modes
    }
    file = run.files()[chunk]
    save_file({name: value.contiguous() for name, value in result.items()}, file.with_suffix(".part"))
    file.with_suffix(".part").replace(file)


@cache
def workers() -> ProcessPoolExecutor:
    """They last, because each compiles the networks for itself."""
    return ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), torch.set_num_threads, (1,))


def complete(runs: Iterable[Run], title: str) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    jobs = {file: (run, chunk) for run in runs for chunk, file in enumerate(run.files()) if not file.exists()}
    for job in tqdm([workers().submit(sample_chunk, *job) for job in jobs.values()], title, disable=not jobs):
        job.result()
