"""Sample and judge runs in chunks, on every core. A finished chunk is kept on disk, so work resumes."""

import hashlib
import multiprocessing
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from sampling.projection import gap

from .. import CACHE, HERE, ROOT, WEIGHTS, codec, miniatures, shapes
from . import judge
from .methods import Method, Moves, Projected
from .network import AtLevel, Network, compiled

CHUNK = 32
TUNING_SEEDS, REPORT_SEEDS = 1_000_000, 2_000_000
FOLDER = CACHE / "benchmark"


@cache
def fingerprint(model: str, projected: bool) -> str:
    """Of the weights and the code that make a run's images, so that a change to either is sampled afresh."""
    files = [WEIGHTS / f"{name}.safetensors" for name in (model, "codec")]
    files += [HERE / f"{name}.py" for name in ("codec", "miniatures", "networks", "precision", "prompts", "shapes")]
    files += [HERE / f"benchmark/{name}.py" for name in ("judge", "methods", "network", "rivals", "runs", "steppers")]
    files += sorted((ROOT / "sampling").glob("*.py")) if projected else []
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@dataclass(frozen=True)
class Run:
    method: Method
    cfg: float
    images: int = 512
    model: str = "mini_sd3"
    precision: str = "fp32"
    seeds: int = REPORT_SEEDS
    gap_every: int = 8  # the gap costs up to four calls a step, so one chunk in this many measures it

    def measures_gap(self, chunk: int) -> bool:
        return isinstance(self.method, Projected) and self.seeds == REPORT_SEEDS and chunk % self.gap_every == 0

    def files(self) -> list[Path]:
        """Runs that differ only in size share their first chunks."""
        key = repr((self.method, float(self.cfg), self.model, self.precision, self.seeds))
        key += fingerprint(self.model, isinstance(self.method, Projected))
        stem = hashlib.sha256(key.encode()).hexdigest()[:16]
        chunks = range(self.images // CHUNK)
        return [FOLDER / f"{stem}-{chunk}{'r' * self.measures_gap(chunk)}.safetensors" for chunk in chunks]

    def load(self) -> dict[str, Tensor]:
        chunks = [load_file(file) for file in self.files()]
        return {name: torch.cat([chunk[name] for chunk in chunks if name in chunk]) for name in chunks[0]}


@torch.no_grad()
def sample_chunk(job: tuple[Run, int]) -> None:
    run, chunk = job
    forward = compiled(run.model, run.precision)
    torch.manual_seed(run.seeds + chunk)
    ids, noise = shapes.scenes(2 * CHUNK)[1][:CHUNK], torch.randn(CHUNK, 16, 16, 16)
    network = Network(forward, ids, distilled=run.model in miniatures.DISTILLED)
    network.velocity(-noise, 1.0, 0)  # compiles, outside the timing
    network.calls, start = 0, time.process_time()
    moves: Moves = []
    latents = run.method(network, noise, run.cfg, moves)
    cost = torch.tensor([[network.calls, (time.process_time() - start) / CHUNK]])
    images = codec.decode(miniatures.load_codec(), latents).nan_to_num()
    result = {
        "cost": cost,
        "latents": latents.half(),
        "kind": judge.kind(ids),
        "right": judge.right(images, ids),
        "burnt": judge.burnt(images),
        "features": judge.features(images),
    }
    if run.measures_gap(chunk):
        levels = [(AtLevel(network, sigma, run.cfg), before, after) for sigma, before, after in moves]
        result["r"] = torch.stack(
            [gap(model, after) / gap(model, before) - 1 for model, before, after in levels], dim=1
        )
    file = run.files()[chunk]
    save_file({name: value.contiguous() for name, value in result.items()}, file.with_suffix(".part"))
    file.with_suffix(".part").replace(file)


def complete(runs: Iterable[Run], title: str) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    jobs = {file: (run, chunk) for run in runs for chunk, file in enumerate(run.files()) if not file.exists()}
    if jobs:
        with multiprocessing.get_context("spawn").Pool(initializer=torch.set_num_threads, initargs=(1,)) as pool:
            for _ in tqdm(pool.imap_unordered(sample_chunk, jobs.values()), title, len(jobs)):
                pass
