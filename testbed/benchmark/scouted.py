"""The Seed Scout as a sampling loop: rank four seeds by their first steps with plain CFG, then sample the best."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from sampling import scout

from .constants import Constants, changed
from .network import Network
from .rivals import CFG

CANDIDATES = 4
APART = 10**8  # the seeds of one picture's candidates. The first is the seed that other methods get


def seeded(network: Network, seeds: Iterable[int]) -> Network:
    """The same prompts with other noise, from its first draw."""
    return replace(network, generators=[torch.Generator().manual_seed(seed) for seed in seeds], calls=0, draws=0)


@dataclass
class Opening:
    """The first steps of one candidate for each picture."""

    steps: int
    counts: Tensor | None  # the steps that each picture needs, as its first candidate has found them
    sizes: list[Tensor] = field(default_factory=list)
    scores: list[Tensor] = field(default_factory=list)
    denoised: Tensor | None = None

    def see(self, denoised: Tensor, gap: Tensor | None) -> None:
        doubt = scout.doubt(denoised, self.denoised, gap)
        self.sizes.append(doubt.flatten(1).norm(dim=1))
        self.scores.append(scout.score(doubt, denoised))
        self.denoised = denoised
        if self.counts is None:
            counts = [self.count(sizes) for sizes in torch.stack(self.sizes, dim=1).tolist()]
            self.counts = torch.tensor(counts) if all(counts) else None

    def count(self, sizes: list[float]) -> int:
        """0 if these are too few."""
        return next((taken for taken in range(1, len(sizes) + 1) if scout.enough(sizes[:taken], self.steps)), 0)

    @property
    def done(self) -> bool:
        return self.counts is not None and len(self.sizes) == self.counts.max()


@dataclass(frozen=True)
class Scouted:
    then: CFG = CFG()
    rule: str = "scout"  # or CFG-Rejection (arXiv:2505.23343), by which a large accumulated gap is good
    constants: Constants = ()

    def scores(self, network: Network, cfg: float, counts: Tensor | None) -> tuple[Tensor, Tensor]:
        """Of one candidate for each picture, with the steps that each took."""
        opening = Opening(self.then.sampler.steps, counts)

        def velocity(x: Tensor, s: float, following: float) -> Tensor:
            if opening.done:
                return torch.zeros_like(x)
            v, gap = network.branch(x, s, cfg, conditional=True), None
            if not network.model.distilled and cfg != 1:
                v_u = network.branch(x, s, cfg, conditional=False)
                v, gap = torch.lerp(v_u, v, cfg), network.small(s * (v - v_u))
            opening.see(network.small(x + s * v), gap)
            return v

        self.then.sampler.solve(velocity, network.noise(), network)
        assert opening.counts is not None
        summed = torch.stack(opening.sizes).square().cumsum(dim=0)
        by_step = {"scout": torch.stack(opening.scores), "CFG-Rejection": -summed}
        return by_step[self.rule].gather(0, opening.counts[None] - 1)[0], opening.counts

    def __call__(self, network: Network, x: Tensor, cfg: float) -> Tensor:
        """A batch goes on until its slowest picture is done, but each picture is charged for its own steps."""
        firsts = torch.tensor([generator.initial_seed() for generator in network.generators])
        scores, counts, calls = [], None, 0.0
        with changed(self.constants):
            for number in range(CANDIDATES):
                candidate = seeded(network, (firsts + APART * number).tolist())
                score, counts = self.scores(candidate, cfg, counts)
                scores.append(score)
                calls += candidate.calls * float(counts.float().mean() / counts.max())
        best = seeded(network, (firsts + APART * torch.stack(scores).argmin(dim=0)).tolist())
        result = self.then(best, best.noise(), cfg)
        network.calls += round(calls) + best.calls
        return result
