"""How a model holds its latent."""

import math
from typing import Any

import torch

from ...sampling.schedule import Coordinates
from .known import JUMPING_MODELS, NOT_DENOISERS
from .refusal import Refusal

REMEDY = "Use an ordinary flow or diffusion model"


def coordinates(model: Any, shape: torch.Size) -> Coordinates:
    """Read the mix of image and noise off the model's own noising, so that new model types need no list."""
    if any(map(model.model_config.unet_config.get, JUMPING_MODELS)):
        raise Refusal("this MeanFlow or flow map model predicts a whole step's jump, not a velocity", REMEDY)
    sampling = model.model_sampling
    for kind in type(sampling).__mro__:
        if reason := NOT_DENOISERS.get(kind.__name__):
            raise Refusal(f"the model's sampling type {kind.__name__} {reason}", REMEDY)
    sigma = 0.25

    def noised(noise: float, image: float) -> float:
        latents = (torch.full((1, *shape[1:]), value) for value in (noise, image))  # some models read their size
        return float(sampling.noise_scaling(torch.tensor(sigma), *latents).flatten()[0])

    image, noise = noised(0.0, 1.0), noised(1.0, 0.0)
    for candidate in Coordinates:
        if noise > 0 and math.isclose(image, candidate.scale(sigma) - sigma, rel_tol=1e-4):
            return candidate
    owner = sampling.noise_scaling.__qualname__.split(".")[-2]
    raise Refusal(f"the model's sampling type {owner} does not mix image and noise as a flow does", REMEDY)
