"""What one run proves about other columns, so that they need not be sampled."""

from dataclasses import dataclass, replace

from ...sampling import fast, safeguard
from ...sampling.driver import STEP_FUNCTIONS
from ...sampling.model import Model
from ...sampling.projection import Past, Projection
from ...sampling.schedule import Step
from ...sampling.settings import Mode, Settings
from ..status.report import Plain
from ..trials.stages import Sampled

OBJECTIONS = {Plain[objection.name] for objection in safeguard.Objection}


def added_nothing(run: Sampled) -> bool:
    return not any(any(record.added) or any(record.broken) for _, record in run.records())


def is_plain(run: Sampled) -> bool:
    """Whether it gave stock's picture. lean leaves calls out even where it adds nothing."""
    return added_nothing(run) and all(each.settings.mode is not Mode.LEAN or each.paired for each in run.reports)


def was_objected_to(run: Sampled) -> bool:
    return any(report.plain & OBJECTIONS for report in run.reports)


def planned(settings: Settings, model: Model, step: Step, past: Past) -> list[list[float]]:
    """What fast or lean expects to add at this call, before it is made."""
    lean = settings.mode is Mode.LEAN
    history = past.memory.history if lean else past.memory
    amounts = safeguard.added(settings, model, step, history.q_at(step.level), past.w(model)).tolist()
    if lean and not model.free:
        amounts += fast.may_add(settings, model, step, past, history).tolist()
    return list(amounts)


@dataclass
class Twin:
    """The step function for the weaker of CFG-MP and CFG-MP+, which finds out whether the stronger would differ.

    In fast and lean the two differ only in the most that they may add. The records show where that limit held for the
    measured gap, but not where it held for the forecast one, which decides where the model is evaluated.
    """

    stronger: Settings
    parted: bool = False

    def __call__(self, settings: Settings, model: Model, step: Step, past: Past) -> Projection:
        if past.memory and not self.parted:
            stronger = replace(self.stronger, mode=settings.mode)  # beside some patches, lean runs as fast
            self.parted = planned(settings, model, step, past) != planned(stronger, model, step, past)
        return STEP_FUNCTIONS[settings.mode](settings, model, step, past)

    def equals(self, run: Sampled) -> bool:
        """After the weaker one's run."""
        if self.stronger.iterations == 1:  # Anderson has nothing to mix
            return True
        if not self.stronger.safeguard or was_objected_to(run):
            return False
        if is_plain(run):
            return True
        capped = any(any(record.capped) for _, record in run.records())
        return self.stronger.mode is not Mode.EXACT and not capped and not self.parted
