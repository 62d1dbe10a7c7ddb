"""The figures of each arm. A prompt is the unit, as the seeds of one prompt are not independent."""

from dataclasses import dataclass
from functools import cached_property
from math import nan
from statistics import fmean, median

import numpy as np
import torch
from torch import Tensor

from .. import statistics
from .arms import Arm
from .results import Record, Sample
from .study import Study

RESAMPLES = 2000


def pixels(sample: Sample) -> Tensor:
    """A batch of one."""
    return torch.from_numpy(np.array(sample.picture()))[None] / 255


def resampled(by_prompt: Tensor) -> Tensor:
    return by_prompt[statistics.resamples(len(by_prompt), RESAMPLES)]


@dataclass
class Scores:
    """Of one arm, over the prompts that are scored."""

    study: Study
    arm: Arm

    @cached_property
    def samples(self) -> list[Sample]:
        return [each for each in self.study.samples() if each.arm == self.arm and each.prompt.scored]

    @cached_property
    def records(self) -> list[Record]:
        return [sample.record() for sample in self.samples]

    @cached_property
    def verdicts(self) -> list[bool]:
        return [record.right[self.study.judge.name] for record in self.records]

    def by_prompt(self, values: Tensor) -> Tensor:
        return values.float().view(-1, self.study.seeds).mean(dim=1)

    @cached_property
    def right(self) -> Tensor:
        """In percent, by prompt."""
        return 100 * self.by_prompt(torch.tensor(self.verdicts))

    @cached_property
    def deviations(self) -> Tensor:
        return torch.cat([statistics.deviations(pixels(sample)) for sample in self.samples])

    @property
    def calls(self) -> float:
        return fmean(record.calls for record in self.records)

    @property
    def seconds(self) -> float:
        """The median, since some runs load the model."""
        return median(record.seconds for record in self.records)

    @property
    def q(self) -> Tensor:
        """By picture and step, with NaN where it was not measured."""
        rows = [torch.tensor([nan if q is None else q for q in record.q]) for record in self.records]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=nan)

    def right_in(self, task: str) -> float:
        pairs = zip(self.samples, self.verdicts, strict=True)
        return 100 * fmean(verdict for sample, verdict in pairs if sample.prompt.tag == task)

    def change(self, baseline: Scores) -> Tensor:
        """Bootstrap samples of the paired difference in prompts right."""
        return resampled(self.right - baseline.right).mean(dim=1)

    def contrast(self, baseline: Scores) -> float:
        return float(statistics.contrast(self.deviations, baseline.deviations))

    def distance(self, fast: Scores) -> Tensor:
        """Bootstrap samples, in percent."""
        pairs = zip(self.samples, fast.samples, strict=True)
        distances = torch.cat([statistics.distances(pixels(ours), pixels(theirs)) for ours, theirs in pairs])
        return 100 * resampled(self.by_prompt(distances)).mean(dim=1)


def score(study: Study) -> list[Scores]:
    return [Scores(study, arm) for arm in study.arms]
