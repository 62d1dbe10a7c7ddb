"""How a model holds its latent."""

from typing import Any

import torch

from ...sampling.flow import Coordinates
from .refusal import Refusal

REMEDY = "Use an ordinary flow or diffusion model"
JUMPING = ("meanflow", "flow_map")  # keys of unet_config
# These noise their latent like any other model, so only their names give them away.
NOT_DENOISERS = {
    "IMG_TO_IMG": "maps one image to another and does not denoise",
    "V_PREDICTION_DDPM": "reads its latent on another scale than the sampler writes it",
    "LCM": "jumps to a sample and predicts no velocity",
}


def coordinates(model: Any, shape: torch.Size) -> Coordinates:
    """Read the mix of image and noise off the model's own noising, so that new model types need no list."""
    if any(map(model.model_config.unet_config.get, JUMPING)):
        raise Refusal("this MeanFlow or flow map model predicts a whole step's jump, not a velocity", REMEDY)
    sampling = model.model_sampling
    for kind in type(sampling).__mro__:
        if reason := NOT_DENOISERS.get(kind.__name__):
            raise Refusal(f"the model's sampling type {kind.__name__} {reason}", REMEDY)
    sigma = torch.tensor(0.25)

    def noised(noise: float, image: float) -> torch.Tensor:
        latents = (torch.full((1, *shape[1:]), value) for value in (noise, image))  # some models read their size
        return sampling.noise_scaling(sigma, *latents).flatten()[0]

    image, noise = noised(0.0, 1.0), noised(1.0, 0.0)
    for candidate in Coordinates:
        if noise > 0 and image.isclose(candidate.scale(sigma) - sigma, rtol=1e-4):
            return candidate
    owner = sampling.noise_scaling.__qualname__.split(".")[-2]
    raise Refusal(f"the model's sampling type {owner} does not mix image and noise as a flow does", REMEDY)
