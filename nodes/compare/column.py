"""The columns of a sheet: how each is sampled, and its results over the seeds."""

from dataclasses import dataclass, field, replace
from typing import Any

from PIL import Image

from ...sampling.settings import Mode, Settings
from ..trials.stages import Sampled


@dataclass(eq=False)
class Column:
    name: str
    settings: Settings
    samples: list[Any] = field(default_factory=list)  # one per seed
    runs: list[Sampled] = field(default_factory=list)  # one per seed
    tiles: list[Image.Image] = field(default_factory=list)  # one per seed and batch item


class Columns:
    """Those of one sheet."""

    def __init__(self, settings: Settings, extra: set[Mode]) -> None:
        control = replace(settings, mode=Mode.FAST)
        self.plain, self.raised = Column("CFG", control), Column("CFG raised", control)
        self.projected = [
            Column("CFG-MP", replace(settings, anderson=False)),
            Column("CFG-MP+", replace(settings, anderson=True)),
        ]
        self.chosen = self.projected[settings.anderson]  # the one that the node's own settings give
        modes = {settings.mode, *extra}
        modes |= {Mode.FAST} if Mode.EXACT in modes else set()  # exact is there to check fast against
        self.by_mode = {settings.mode: self.chosen}
        for mode in (Mode.FAST, Mode.LEAN, Mode.EXACT):
            if mode in modes - {settings.mode}:
                self.by_mode[mode] = Column(f"{self.chosen.name} {mode.value}", replace(settings, mode=mode))
                self.projected.append(self.by_mode[mode])
        self.all = [self.plain, self.raised, *self.projected]
