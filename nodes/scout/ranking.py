"""The order of the candidates, and its wording."""

import math
from collections.abc import Sequence

from .candidate import Candidate


class Ranking:
    """Best first. Candidates without a score come last, in the order in which they were tried."""

    def __init__(self, candidates: Sequence[Candidate], keep: int) -> None:
        self.candidates = sorted(candidates, key=lambda c: math.inf if isinstance(c.score, str) else c.score)
        self.keep, self.kept = keep, [candidate.seed for candidate in self.candidates[:keep]]

    def standing(self, index: int) -> str:
        score = self.candidates[index].score
        rank = "not ranked" if isinstance(score, str) else f"rank {index + 1}, score {score:.3f}"
        return rank + ", kept" * (index < self.keep)

    def notes(self) -> list[str]:
        reasons = [candidate.score for candidate in self.candidates if isinstance(candidate.score, str)]
        tried, calls = len(self.candidates), sum(candidate.calls for candidate in self.candidates)
        cost = f"Tried {tried} seed{'s' * (tried > 1)} in {calls} model calls."
        if len(reasons) == tried:
            return [f"Not ranked: {reasons[0]}", f"{cost} Kept the first {self.keep}."]
        unranked = [f"{len(reasons)} not ranked: {reasons[0]}"] if reasons else []
        return [f"Seed {self.kept[0]} ranks first, with the lowest score.", *unranked, cost]

    def text(self) -> str:
        lines = [f"seed {candidate.seed}: {self.standing(index)}" for index, candidate in enumerate(self.candidates)]
        return "\n".join([*self.notes(), *lines])
