"""Trying one seed."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image

from ...sampling import scout
from ...sampling.driver import raised
from ...sampling.safeguard import NO_GAP
from ...sampling.settings import Settings
from ..drawing.images import tile
from ..host.refusal import Refusal
from ..status.report import Plain, Report
from ..trials import pictures
from ..trials.latents import Latent
from ..trials.progress import Progress
from ..trials.stages import Stage, ksampler_stage, sample, uncached

SHOWN = 4  # of a batch's items
MEASURING, OFF = Settings(end_percent=1.0), Settings(iterations=0)
NO_SCORE = {
    Plain.OFF: "this kind of model gives no gap that CFG-MP can measure.",
    Plain.CFG_1: "there is no gap to rank by at cfg 1, as is normal for Turbo and Lightning models. On other models, "
    "raise cfg.",
    Plain.INACTIVE: "a timestep range switches a prompt off on some of these steps, which leaves no gap to rank by. "
    "Scout with prompts that have no range.",
}
NO_DIFFERENCE = (
    "there is no gap to rank by, because the model predicts the same with and without the prompt. Check that the two "
    "prompts differ, and that the mask leaves something to paint."
)
INVALID = "the model gave invalid numbers (NaN). Try a higher precision."


@dataclass(frozen=True)
class Candidate:
    seed: int
    score: float | str  # lower is better. A string says why there is none
    calls: int
    tiles: list[Image.Image]


def rough_stage(model: Any, positive: Any, negative: Any, cfg: float) -> Stage:
    """Without step caches, whose old answers would stand in for the gap."""
    whole = ksampler_stage(uncached(model), positive, negative, cfg, scout.STEPS, "euler", "simple", denoise=1.0)
    return replace(whole, sigmas=whole.sigmas[: scout.TAKEN + 1])


def score(report: Report) -> float | str:
    """The mean over the batch items that have a gap. One that is masked out has none."""
    if len(report.records) < scout.TAKEN:
        return NO_SCORE.get(report.reason(), "a patch on this model hides the gap from CFG-MP. Scout without it.")
    gaps, q = (torch.tensor([getattr(record, name) for record in report.records]) for name in ("gap", "q"))
    if not gaps.isfinite().all():
        return INVALID
    mean = float(scout.score(gaps)[(q > NO_GAP).any(dim=0)].mean())
    return mean if math.isfinite(mean) else NO_DIFFERENCE


def attempt(stage: Stage, latent: Latent, seed: int, progress: Progress) -> Candidate:
    latest = None
    with progress.run() as advance:

        def on_step(denoised: Any) -> None:
            nonlocal latest
            latest = denoised
            advance(denoised)

        try:
            _, sampled = sample([stage], latent, seed, MEASURING, [raised()], on_step)
        except Refusal:  # the pictures are still of use
            _, sampled = sample([stage], latent, seed, OFF, [None], on_step)
    rough = pictures.rough(stage.guider.model_patcher, latest, latent)
    tiles = [] if rough is None else [tile(picture) for picture in rough[:SHOWN]]
    return Candidate(seed, score(sampled.reports[0]), sampled.calls, tiles)
