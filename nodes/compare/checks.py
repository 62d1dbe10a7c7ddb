"""What is refused, before any sampling wherever that can be known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import comfy.samplers
import torch

from ...sampling.settings import Settings
from ..host.refusal import Refusal
from ..status.report import Plain
from ..trials import pictures
from ..trials.latents import Latent, streams
from ..trials.stages import Stage, one_step, sample
from . import controls
from .columns import Column, Trial
from .obstacle import obstacle
from .scales import sets_guidance, single_cfg, with_cfg

MOST_SEEDS, MOST_ROWS = 64, 256
CORNER = 16  # latent pixels
BY_VALUE = (Plain.CFG_1, Plain.BELOW_1, Plain.HIGH_GUIDANCE, Plain.GUIDANCE_0)
WITHOUT_VALUES = "Leave cfg_values empty, and set the scale on the guider."


def check_size(seeds: int, batch: int, values: int) -> None:
    if not 1 <= seeds <= MOST_SEEDS:
        raise ValueError(f"CFG-MP Compare: seeds is {seeds}. Set it between 1 and {MOST_SEEDS}.")
    if (rows := seeds * batch * values) > MOST_ROWS:
        raise ValueError(
            f"CFG-MP Compare: seeds, the batch size and cfg_values come to {rows} rows of pictures, and the most is "
            f"{MOST_ROWS}. Lower one of them."
        )


def check_cfg_can_be_set(stages: Sequence[Stage]) -> None:
    if any(single_cfg(stage.guider) is None for stage in stages):
        raise ValueError(f"CFG-MP Compare: this guider has no single cfg for cfg_values to set. {WITHOUT_VALUES}")


def check_cfg_is_obeyed(stages: Sequence[Stage], latent: Latent, settings: Settings) -> None:
    """A guider that mixes the branches its own way is tried on single steps, since it may guide on only some."""
    for stage in stages:
        stock = type(stage.guider).predict_noise is comfy.samplers.CFGGuider.predict_noise
        if stock or sets_guidance(stage.guider, settings):
            continue
        steps = [one_step(stage, number) for number in sorted({0, stage.steps // 2, stage.steps - 1})]
        if all(abs(applied_cfg(step, latent, 3.0) - applied_cfg(step, latent, 6.0)) < 0.01 for step in steps):
            raise ValueError(f"CFG-MP Compare: this guider ignores the cfg that cfg_values sets. {WITHOUT_VALUES}")


def applied_cfg(step: Stage, latent: Latent, cfg: float) -> float:
    """As the guider's mix shows it."""
    step, everywhere = replace(step, guider=with_cfg(step.guider, cfg)), Settings(end_percent=1.0, safeguard=False)
    _, run = sample([step], latent, 0, everywhere, [controls.plain], lambda denoised: None)
    return next((record.w[0] for _, record in run.records()), 1.0)


def check_values_differ(trials: Sequence[Trial], values: Sequence[float], column: Column, seed: int) -> None:
    """The last trial against the earlier ones. Only a whole run shows that a patch overrides cfg on every step."""
    *earlier, last = (streams(trial.by_seed[seed][column].samples)[0] for trial in trials)
    for value, samples in zip(values, earlier, strict=False):
        if torch.equal(samples, last):
            raise ValueError(
                f"CFG-MP Compare: {value:g} and {values[len(earlier)]:g} in cfg_values give the very same picture. "
                "Either the guider or a patch such as CFG Override sets its own cfg, or the two prompts are the same, "
                "or the mask is empty. Change that, or leave cfg_values empty."
            )


def check_pictures(vae: Any, latent: Latent) -> None:
    """Decodes a corner of one item, so that a VAE for another model fails here too."""
    corner = streams(latent["samples"])[0][:1, ..., :CORNER, :CORNER]
    if corner.ndim < 4 or next(pictures.decoded(vae, corner[:, :, :2] if corner.ndim == 5 else corner), None) is None:
        raise ValueError(
            "CFG-MP Compare draws pictures, and this latent or VAE gives none. Use an image or video model."
        )


def check_projected(trials: Sequence[Trial], values: Sequence[float], latent: Latent, settings: Settings) -> None:
    """There is a trial for each of `values`, or one if there are none."""
    try:
        reasons = [why_plain(trial.ours, latent, settings) for trial in trials]
        in_plain = None if trials[0].alike else why_plain(trials[0].plain, latent, settings)
    except Refusal as refusal:  # switching the projection off would leave nothing to compare
        raise ValueError(f"CFG-MP Compare: {refusal.cause}. {refusal.remedy}.") from refusal
    if Plain.REPLACED in (reasons[0], in_plain):
        raise ValueError(
            "CFG-MP Compare adds the projection itself, and this sampler already has it. Connect the sampler without "
            "CFG-MP Sampler (Custom)."
        )
    if reasons[0] and all(reasons):
        remedy = " Here cfg_values sets that scale." if values and reasons[0] in BY_VALUE else ""
        raise ValueError(f"CFG-MP Compare has nothing to compare. {reasons[0].value}{remedy}")
    for value, reason in zip(values, reasons, strict=False):
        if reason:
            raise ValueError(
                f"CFG-MP Compare has nothing to compare at {value:g}. Take it out of cfg_values. {reason.value}"
            )


def why_plain(stages: Sequence[Stage], latent: Latent, settings: Settings) -> Plain | None:
    """The first stage's obstacle, if every stage has one."""
    first, *later = stages
    reason = obstacle(first, latent, settings)
    return reason if reason and all(obstacle(stage, latent, settings) for stage in later) else None
