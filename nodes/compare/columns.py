"""What is compared: a column for each method, and a trial for each of the cfg values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...sampling.settings import Mode, Settings
from ..trials.stages import Sampled, Stage


@dataclass(frozen=True)
class Column:
    name: str
    settings: Settings


class Columns:
    def __init__(self, settings: Settings, also_lean: bool, also_exact: bool) -> None:
        control = replace(settings, mode=Mode.FAST)
        self.plain, self.raised = Column("CFG", control), Column("CFG raised", control)
        mp = Column("CFG-MP", replace(settings, anderson=False))
        plus = Column("CFG-MP+", replace(settings, anderson=True))
        self.weaker, self.stronger = sorted((mp, plus), key=lambda column: column.settings.most)
        self.chosen = plus if settings.anderson else mp  # the one that the node's own settings give
        exact = also_exact or settings.mode is Mode.EXACT  # it is there to check fast against
        self.further = [
            Column(f"{self.chosen.name} {mode.value}", replace(settings, mode=mode))
            for mode, wanted in ((Mode.FAST, exact), (Mode.LEAN, also_lean), (Mode.EXACT, exact))
            if wanted and mode is not settings.mode
        ]
        self.by_mode = {column.settings.mode: column for column in (self.chosen, *self.further)}
        self.projected = [mp, plus, *self.further]
        self.all = [self.plain, self.raised, *self.projected]


@dataclass(frozen=True)
class Result:
    """One seed in one column."""

    samples: Any
    run: Sampled
    skipped: bool = False  # it was known to equal another column, whose samples and run these are


type Results = dict[Column, Result]


@dataclass(frozen=True)
class Trial:
    plain: Sequence[Stage]  # as the user samples today, for the CFG column
    ours: Sequence[Stage]  # for the other columns
    by_seed: dict[int, Results] = field(default_factory=dict)

    @property
    def alike(self) -> bool:
        """Whether all columns have the same sampler and steps."""
        pairs = zip(self.plain, self.ours, strict=True)
        return all(a.sampler is b.sampler and a.sigmas.equal(b.sigmas) for a, b in pairs)
