"""Pictures of latents, as (height, width, 3) from 0 to 1. A video shows its middle frame."""

from collections.abc import Iterator
from typing import Any

import torch.nn.functional as F
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import unpack_latents
from torch import Tensor

from .latents import Latent, streams


def decoded(vae: Any, samples: Any) -> Iterator[Tensor]:
    """One batch item at a time. There are none if the latent or the VAE is for something else, such as sound."""
    for item in streams(samples)[0].split(1):
        throw_exception_if_processing_interrupted()
        if item.ndim >= 4 and (frames := vae.decode(item)).ndim >= 4:
            frames = frames.flatten(end_dim=-4)
            yield frames[len(frames) // 2, ..., :3]


def rough(model: Any, denoised: Any, source: Latent) -> Tensor | None:
    """A batch of pictures without a VAE, from the denoised latent that a sampler of `source` reports at a step."""
    if not denoised.is_nested:  # older hosts report a nested latent packed
        denoised = unpack_latents(denoised, [stream.shape for stream in streams(source["samples"])])[0]
    x = streams(denoised)[0]
    if x.ndim not in (4, 5):
        return None
    x, form = (x[:, :, x.shape[2] // 2] if x.ndim == 5 else x).float().cpu(), model.get_model_object("latent_format")
    if form.latent_rgb_factors is None:
        return x[:, [channel % x.shape[1] for channel in range(3)]].movedim(1, -1).sigmoid()
    if form.latent_rgb_factors_reshape:
        x = form.latent_rgb_factors_reshape(x)
    bias = None if form.latent_rgb_factors_bias is None else x.new_tensor(form.latent_rgb_factors_bias)
    return (F.linear(x.movedim(1, -1), x.new_tensor(form.latent_rgb_factors).T, bias) + 1) / 2
