"""Trying seeds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from torch import Tensor

from ...sampling import scout
from ..status.report import Report
from ..trials.latents import seeds_from
from ..trials.progress import Progress
from .opening import Opening
from .request import Request


class Unranked(Enum):
    INVALID = "the model gave invalid numbers (NaN). Try a higher precision."
    UNCHANGED = "there is nothing to rank by. Use more steps, and check that any mask leaves something to paint."


@dataclass(frozen=True)
class Candidate:
    seed: int
    score: float | Unranked  # lower is better
    by_gap: bool  # and not by the change in its picture
    steps: int
    report: Report


@dataclass
class Trace:
    """Follows one run, and says when to stop it."""

    steps: int  # of the whole run
    extra: int
    needed: int | None  # the step that is scored. The first candidate finds it
    advance: Callable[[Any], None]
    taken: int = 0
    sizes: list[float] = field(default_factory=list)
    scored: tuple[Tensor, Tensor] = field(init=False)  # that step's doubt and denoised latent
    by_gap: bool = False
    denoised: Tensor | None = None

    def see(self, denoised: Tensor, gap: Tensor | None) -> bool:
        self.advance(denoised)
        self.taken += 1
        if self.needed is None or self.taken <= self.needed:  # some samplers end before they have shown that many
            doubt = scout.doubt(denoised, self.denoised, gap)
            self.scored, self.by_gap = (doubt, denoised), gap is not None
            if self.needed is None:
                self.sizes.append(float(doubt.norm()))
                self.needed = self.taken if scout.enough(self.sizes, self.steps) else None
        self.denoised = denoised
        return self.needed is not None and self.taken >= min(self.needed + self.extra, self.steps)

    def score(self) -> float | Unranked:
        """The mean over the batch items that are painted. One that is masked out has no doubt."""
        scores = scout.score(*self.scored).tolist()
        if not all(map(math.isfinite, scores)):
            return Unranked.INVALID
        painted = [score for score in scores if score]
        return sum(painted) / len(painted) if painted else Unranked.UNCHANGED


def attempts(request: Request) -> Iterator[tuple[Candidate, Tensor, Any]]:
    """Each with its last denoised latent, as the sampler holds it and as a VAE takes it."""
    opening, extra, needed = Opening(request.latent()), request.extra_steps, None
    stage = request.stage(opening.watched(request.model))
    progress = Progress(request.candidates, min(scout.most(stage.steps) + extra, stage.steps))
    for seed in seeds_from(request.seed, request.candidates):
        with progress.run() as advance:
            trace = Trace(stage.steps, extra, needed, advance)
            samples, report = opening.run(stage, seed, trace.see)
        needed = trace.needed
        assert trace.denoised is not None
        yield Candidate(seed, trace.score(), trace.by_gap, trace.taken, report), trace.denoised, samples
