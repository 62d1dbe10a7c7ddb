"""What a run did, as figures and as the text on the node."""

from dataclasses import dataclass, field

from ...sampling.settings import Settings, Unconditional


@dataclass(frozen=True)
class StepRecord:
    """One value per batch item in each list. The gaps are there only when they were asked for."""

    length: list[float]
    guarded: list[bool]
    dropped: list[bool]
    gap_before: list[float] = field(default_factory=list)
    gap_after: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    settings: Settings
    steps: int
    plain_calls: int
    extra_calls: int = 0
    seconds: float = 0.0
    reference: Unconditional = Unconditional.AUTO
    records: dict[int, StepRecord] = field(default_factory=dict)  # by step index
    notes: tuple[str, ...] = ()

    @property
    def calls(self) -> int:
        return self.plain_calls + self.extra_calls

    def text(self) -> str:
        if not self.records:
            return "\n".join([*self.notes, f"Plain sampling: {self.calls} model calls."])
        records = self.records.values()
        projected = sum(not all(record.dropped) for record in records)
        lines = [  # a node shows the first two until it is scrolled or enlarged
            *self.warnings(),
            f"Projected {projected} of {self.steps} steps.",
            f"{self.calls} model calls (plain: {self.plain_calls}).",
            f"{title(self.settings)} against the {self.reference.value}.",
        ]
        if guarded := sum(any(record.guarded) for record in records):
            lines.append(f"The safeguard limited Anderson on {guarded} of the steps.")
        return "\n".join(lines)

    def warnings(self) -> list[str]:
        broken = [record.dropped for record in self.records.values() if any(record.dropped)]
        if not broken:
            return [*self.notes]
        items = sorted({item + 1 for flags in broken for item, flag in enumerate(flags) if flag})
        return [
            f"The residual was zero or not finite on {len(broken)} of the steps, where the unprojected latent was "
            f"kept (batch items: {', '.join(map(str, items))}).",
            *self.notes,
        ]


def title(settings: Settings) -> str:
    return f"CFG-MP{'+' * settings.anderson} ({settings.mode.value}, K={settings.iterations})"
