"""Sampling one seed in every column, but for those that are known to equal another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...sampling.driver import StepFunction
from ...sampling.settings import Mode
from ..host.options import pairs_branches
from ..trials.latents import Latent
from ..trials.progress import Progress
from ..trials.stages import Stage, sample
from . import controls, equals
from .columns import Column, Columns, Result, Results, Trial


@dataclass(frozen=True)
class Row:
    columns: Columns
    trial: Trial
    latent: Latent
    seed: int
    progress: Progress

    def results(self) -> Results:
        """The projections come first, since one that adds nothing is the controls' picture too."""
        columns, trial = self.columns, self.trial
        found = self.pair()
        for column in columns.further:
            found[column] = self.further(column, found)
        stock = next((result for result in found.values() if equals.is_plain(result.run)), None)

        if stock and trial.alike:
            found[columns.plain] = self.skip(stock)
        else:
            found[columns.plain] = self.run(columns.plain, trial.plain, [controls.plain] * len(trial.plain))
            stock = found[columns.plain] if trial.alike else stock

        chosen = found[columns.chosen].run
        if stock and equals.added_nothing(chosen):
            found[columns.raised] = self.skip(stock)
        else:
            found[columns.raised] = self.run(columns.raised, trial.ours, [*map(controls.replaying, chosen.reports)])
        return found

    def pair(self) -> Results:
        """CFG-MP and CFG-MP+."""
        weaker, stronger = self.columns.weaker, self.columns.stronger
        twin = equals.Twin(stronger.settings)
        first = self.project(weaker, twin)
        return {weaker: first, stronger: self.skip(first) if twin.equals(first.run) else self.project(stronger)}

    def further(self, column: Column, found: Results) -> Result:
        """Beside a patch that needs the negative at every step, lean is fast."""
        if all(pairs_branches(stage.guider.model_options) for stage in self.trial.ours):
            pair = [self.columns.by_mode.get(mode) for mode in (Mode.FAST, Mode.LEAN)]
            if column in pair and (done := [found[each] for each in pair if each in found]):
                return self.skip(done[0])
        return self.project(column)

    def project(self, column: Column, step_function: StepFunction | None = None) -> Result:
        return self.run(column, self.trial.ours, [step_function] * len(self.trial.ours))

    def run(self, column: Column, stages: Sequence[Stage], step_functions: Sequence[StepFunction | None]) -> Result:
        with self.progress.run() as on_step:
            return Result(*sample(stages, self.latent, self.seed, column.settings, step_functions, on_step))

    def skip(self, equal: Result) -> Result:
        self.progress.skip()
        return replace(equal, skipped=True)
