"""What is refused before any sampling."""

from collections.abc import Sequence
from typing import Any

from ...sampling.settings import Settings
from ..host.refusal import Refusal
from ..status.report import Plain
from ..trials import pictures
from ..trials.latents import Latent
from ..trials.stages import Stage
from .obstacle import obstacle
from .scales import single_cfg

MOST_SEEDS, MOST_ROWS = 64, 256


def check_size(seeds: int, batch: int, sheets: int) -> None:
    if not 1 <= seeds <= MOST_SEEDS:
        raise ValueError(f"CFG-MP Compare: seeds is {seeds}. Set it between 1 and {MOST_SEEDS}.")
    if (rows := seeds * batch * sheets) > MOST_ROWS:
        raise ValueError(
            f"CFG-MP Compare: seeds, the batch size and cfg_values come to {rows} rows of pictures, and the most is "
            f"{MOST_ROWS}. Lower one of them."
        )


def check_cfg_can_be_set(stages: Sequence[Stage]) -> None:
    if any(single_cfg(stage.guider) is None for stage in stages):
        raise ValueError(
            "CFG-MP Compare: this guider has no single cfg for cfg_values to set. Leave cfg_values empty, and set the "
            "scales on the guider."
        )


def check_pictures(vae: Any, latent: Latent) -> None:
    """Decodes one item, so that a VAE for another model fails here too."""
    if next(pictures.decoded(vae, latent["samples"]), None) is None:
        raise ValueError(
            "CFG-MP Compare draws pictures, and this latent or VAE gives none. Use an image or video model."
        )


def check_projected(sheets: Sequence[Sequence[Stage]], values: list[float], latent: Latent, settings: Settings) -> None:
    """`sheets` has the stages for each of `values`, or one set of stages if there are no values."""
    try:
        reasons = [why_plain(stages, latent, settings) for stages in sheets]
    except Refusal as refusal:  # switching the projection off would leave nothing to compare
        raise ValueError(f"CFG-MP Compare: {refusal.cause}. {refusal.remedy}.") from refusal
    if reasons[0] is Plain.REPLACED:
        raise ValueError(
            "CFG-MP Compare adds the projection itself, and this sampler already has it. Connect the sampler without "
            "CFG-MP Sampler (Custom)."
        )
    if reasons[0] and all(reasons):
        remedy = " cfg_values takes the place of cfg." if values and reasons[0] is Plain.CFG_1 else ""
        raise ValueError(f"CFG-MP Compare has nothing to compare. {reasons[0].value}{remedy}")
    for value, reason in zip(values, reasons, strict=False):
        if reason:
            raise ValueError(
                f"CFG-MP Compare has nothing to compare at {value:g}, where sampling is plain. Take it out of "
                "cfg_values."
            )


def why_plain(stages: Sequence[Stage], latent: Latent, settings: Settings) -> Plain | None:
    """The first stage's obstacle, if every stage has one."""
    first, *later = stages
    reason = obstacle(first, latent, settings)
    return reason if reason and all(obstacle(stage, latent, settings) for stage in later) else None
