"""How a model holds its latent and counts its schedule."""

import math
from typing import Any

import torch

from ...sampling.flow import Coordinates
from ...sampling.plan import SigmaRange
from ...sampling.settings import Settings
from .refusal import Refusal

REMEDY = "Use an ordinary flow or diffusion model"
# These noise their latent like any other model, so only their names give them away.
NOT_DENOISERS = {
    "IMG_TO_IMG": "maps one image to another and does not denoise",
    "V_PREDICTION_DDPM": "reads its latent on another scale than the sampler writes it",
    "LCM": "jumps to a sample and predicts no velocity",
}


def coordinates(model: Any) -> Coordinates:
    """Read the mix of image and noise off the model's own noising, so that new model types need no list."""
    if model.model_config.unet_config.get("meanflow"):
        raise Refusal("this MeanFlow model predicts a whole step's mean velocity, not the one at a point", REMEDY)
    sampling = model.model_sampling
    for kind in type(sampling).__mro__:
        if reason := NOT_DENOISERS.get(kind.__name__):
            raise Refusal(f"the model's sampling type {kind.__name__} {reason}", REMEDY)
    sigma = 0.25
    image, noise = sampling.noise_scaling(torch.tensor(sigma), *torch.tensor([[0.0, 1.0], [1.0, 0.0]])).tolist()
    for candidate in Coordinates:
        if noise > 0 and math.isclose(image, candidate.scale(sigma) - sigma, rel_tol=1e-4):
            return candidate
    owner = sampling.noise_scaling.__qualname__.split(".")[-2]
    raise Refusal(f"the model's sampling type {owner} does not mix image and noise as a flow does", REMEDY)


def sigma_range(model: Any, settings: Settings) -> SigmaRange:
    """The range in sigmas of the model's whole schedule, so that the parts of a split run agree."""
    to_sigma = model.model_sampling.percent_to_sigma
    return SigmaRange(float(to_sigma(settings.start_percent)), float(to_sigma(settings.end_percent)))
