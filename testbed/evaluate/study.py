"""Draw and judge whatever a comparison still lacks."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from PIL import Image
from tqdm import tqdm

from . import Problem, arms
from .arms import Arm
from .client import Client, Unreachable
from .events import Drawn
from .prompts import Prompt
from .results import Sample
from .workflow import Workflow

PATIENCE = 600  # seconds for a server to come back
TRIES = 3  # for one picture, which may be what brings the server down


class Judge(Protocol):
    name: str

    def right(self, picture: Image.Image, prompt: Prompt) -> bool: ...


@dataclass(frozen=True)
class Study:
    workflow: Workflow
    arms: list[Arm]  # the first is the baseline
    prompts: dict[int, Prompt]
    seeds: int
    judge: Judge
    folder: Path

    def samples(self) -> list[Sample]:
        """The arms take turns, so a text is encoded once, and a slow spell falls on them all."""
        return [
            Sample(self.folder, arm, number, prompt, repeat)
            for number, prompt in self.prompts.items()
            for repeat in range(self.seeds)
            for arm in self.arms
        ]


def complete(study: Study, client: Client) -> None:
    samples = study.samples()
    done, missing = ([each for each in samples if each.drawn() == wanted] for wanted in (True, False))
    judging = ThreadPoolExecutor(1)
    try:
        verdicts = deque(judging.submit(judge, study.judge, sample) for sample in done)
        for sample in tqdm(missing, "Drawing", total=len(samples), initial=len(done), unit="picture", smoothing=0):
            drawn = draw(client, arms.job(study.workflow, sample.arm, sample.prompt.prompt, sample.seed))
            if not sample.arm.plain and all(q is None for q in drawn.q):
                raise Problem(f"CFG-MP does nothing in this workflow, so there is nothing to compare. {drawn.status}")
            sample.save(drawn)
            verdicts.append(judging.submit(judge, study.judge, sample))
            while verdicts and verdicts[0].done():
                verdicts.popleft().result()  # a judge that fails does so now, and not after the last picture
        for verdict in tqdm(verdicts, "Judging", unit="picture", delay=2):
            verdict.result()
    finally:
        judging.shutdown(cancel_futures=True)


def judge(by: Judge, sample: Sample) -> None:
    record = sample.record()
    if sample.prompt.scored and by.name not in record.right:
        record.right[by.name] = by.right(sample.picture(), sample.prompt)
        sample.write(record)


def draw(client: Client, job: arms.Job) -> Drawn:
    for _ in range(TRIES - 1):
        try:
            return client.draw(job)
        except Unreachable:
            tqdm.write(f"Lost the server. Waiting up to {PATIENCE // 60} minutes for it to come back.")
            wait_for(client)
    return client.draw(job)


def wait_for(client: Client) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(Unreachable):
            client.get("/queue")
            return
        time.sleep(1)
    raise Problem(f"ComfyUI at {client.url} has not come back. Start it, and run the same command to go on.")
