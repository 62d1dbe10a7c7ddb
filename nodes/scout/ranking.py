"""The order of the candidates, and its wording."""

import math
from collections.abc import Sequence

from ..status.wording import count
from .candidate import Candidate, Unranked


class Ranking:
    """Best first. Candidates without a score come last, in the order in which they were tried."""

    def __init__(self, candidates: Sequence[Candidate], keep: int) -> None:
        self.candidates = sorted(candidates, key=lambda c: math.inf if isinstance(c.score, Unranked) else c.score)
        self.kept = [candidate.seed for candidate in self.candidates[:keep]]

    def standing(self, index: int) -> str:
        candidate = self.candidates[index]
        rank = (
            "not ranked" if isinstance(candidate.score, Unranked) else f"rank {index + 1}, score {candidate.score:.4g}"
        )
        return f"{rank}, kept" if candidate.seed in self.kept else rank

    def outcome(self) -> list[str]:
        best = self.candidates[0]
        if isinstance(best.score, Unranked):
            return [f"Not ranked: {best.score.value}", f"Kept the first {count(len(self.kept), 'seed')}."]
        measure = "prediction gap" if best.by_gap else "change in its picture, as the run has no prediction gap"
        lines = [f"Seed {best.seed} ranks first, by the {measure}."]
        if reasons := [each.score for each in self.candidates if isinstance(each.score, Unranked)]:
            lines.append(f"{len(reasons)} not ranked: {reasons[0].value}")
        return lines

    def cost(self) -> str:
        best, calls = self.candidates[0], sum(candidate.report.calls for candidate in self.candidates)
        guidance = " with CFG-MP" if best.report.projected else ""
        return (
            f"Tried {count(len(self.candidates), 'seed')}{guidance} for {best.steps} of "
            f"{count(best.report.steps, 'step')}, in {count(calls, 'model call')}."
        )

    def status(self) -> str:
        return "\n".join([*self.outcome(), self.cost()])

    def text(self) -> str:
        lines = [f"seed {candidate.seed}: {self.standing(index)}" for index, candidate in enumerate(self.candidates)]
        return "\n".join([self.status(), *lines])
