"""Sample and judge runs in chunks, on every core. A finished chunk is kept on disk, so work resumes."""

import ast
import hashlib
import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from sampling.settings import Mode

from .. import CACHE, HERE, ROOT, WEIGHTS, codec, prompts
from . import judge
from .network import Miniature, Network, compiled
from .projected import Projected

CHUNK = 32
TUNING_SEEDS, REPORT_SEEDS = 1_000_000, 2_000_000
FOLDER = CACHE / "benchmark"
SHARED = "codec digits networks prompts shapes benchmark/judge benchmark/network benchmark/steppers benchmark/rivals"

type Method = Callable[[Network, Tensor, float], Tensor]


class Negative(StrEnum):
    EMPTY = "empty"
    UNRELATED = "another prompt"
    COUNT = "one more or fewer"
    COLOUR = "another colour"

    def of(self, ids: Tensor) -> Tensor:
        changed = ids.clone()
        match self:
            case Negative.EMPTY:
                changed.zero_()
            case Negative.UNRELATED:
                changed = ids.roll(1, 0)
            case Negative.COUNT:
                changed[:, 0] += torch.where(ids[:, 0] < prompts.COUNT_0 + 3, 1, -1)
            case Negative.COLOUR:
                changed[:, 1] = prompts.COLOUR_0 + (ids[:, 1] + 1) % len(prompts.COLOURS)
        return changed


@cache
def fingerprint(model: str, method: str) -> str:
    """Of the weights and the code that make a run's images, so that a change to either is sampled afresh.

    `method` is the name of the method's module.
    """
    module = method.rpartition(".")[2]
    files = [HERE / f"{name}.py" for name in (*SHARED.split(), f"benchmark/{module}")]
    scout = ROOT / "sampling" / "scout.py"
    files += {"projected": sorted({*scout.parent.glob("*.py")} - {scout}), "scouted": [scout]}.get(module, [])
    code = "".join(ast.dump(ast.parse(file.read_bytes())) for file in files)
    return hashlib.sha256(code.encode() + (WEIGHTS / f"{model}.safetensors").read_bytes()).hexdigest()


@dataclass(frozen=True)
class Run:
    model: Miniature
    method: Method
    cfg: float
    images: int
    seeds: int = REPORT_SEEDS
    negative: Negative = Negative.EMPTY

    @property
    def batch_size(self) -> int:
        """Where the pack decides for a whole batch, pictures are sampled singly, as most users do."""
        if not isinstance(self.method, Projected):
            return CHUNK
        alone = self.method.settings.mode is Mode.LEAN or self.model.distilled or self.negative is not Negative.EMPTY
        return 1 if alone else CHUNK

    def files(self) -> list[Path]:
        """Runs that differ only in size share their first chunks."""
        key = repr(replace(self, cfg=float(self.cfg), images=0)) + fingerprint(self.model.name, self.method.__module__)
        stem = hashlib.sha256(key.encode()).hexdigest()[:16]
        return [FOLDER / f"{stem}-{chunk}.safetensors" for chunk in range(self.images // CHUNK)]

    def load(self, name: str) -> Tensor:
        return torch.cat([load_file(file)[name] for file in self.files()])


@torch.no_grad()
def sample_chunk(run: Run, chunk: int) -> None:
    subject = run.model.subject
    torch.manual_seed(run.seeds + chunk)
    scenes, ids = (each[:CHUNK] for each in subject.scenes(2 * CHUNK))
    negative, latents, calls = run.negative.of(ids), [], []
    for items in torch.arange(CHUNK).split(run.batch_size):
        generators = [torch.Generator().manual_seed(CHUNK * (run.seeds + chunk) + item) for item in items.tolist()]
        network = Network(run.model, compiled(run.model.name), ids[items], negative[items], generators, scenes[items])
        latents.append(network.small(run.method(network, network.noise(), run.cfg)))
        calls.append(float(network.calls))
    images = codec.decode(torch.cat(latents)).nan_to_num()
    result = {
        "calls": torch.tensor(calls),
        "right": judge.right(subject, images, ids),
        "burnt": judge.burnt(subject, images),
        "features": judge.features(images),
        "latents": torch.cat(latents),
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
