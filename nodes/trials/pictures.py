"""Pictures of latents, as (height, width, 3) from 0 to 1. A clip is a stack of them, and an image is a clip of one."""

from collections.abc import Iterator
from typing import Any

import torch.nn.functional as F
from comfy.model_management import throw_exception_if_processing_interrupted
from torch import Tensor

from .latents import streams


def clips(vae: Any, samples: Any) -> Iterator[Tensor]:
    """One batch item at a time. There are none if the latent or the VAE is for something else, such as sound."""
    for item in streams(samples)[0].split(1):
        throw_exception_if_processing_interrupted()
        if item.ndim >= 4 and (frames := vae.decode(item)).ndim >= 4:
            yield frames.flatten(end_dim=-4)[..., :3]


def decoded(vae: Any, samples: Any) -> Iterator[Tensor]:
    """A picture for each batch item. A video shows its middle frame."""
    return (clip[len(clip) // 2] for clip in clips(vae, samples))


def rough_clips(model: Any, denoised: Tensor) -> Iterator[Tensor]:
    """As `clips` without a VAE, from a latent as the sampler holds it. Each frame of the latent gives a picture."""
    if denoised.ndim not in (4, 5):
        return
    form = model.get_model_object("latent_format")
    for item in denoised.float().cpu():
        yield colours(form, item.movedim(1, 0) if item.ndim == 4 else item[None])


def colours(form: Any, x: Tensor) -> Tensor:
    """Those of ComfyUI's live preview, or the first channels where the latent format has none."""
    if form.latent_rgb_factors is None:
        return x[:, [channel % x.shape[1] for channel in range(3)]].movedim(1, -1).sigmoid()
    if form.latent_rgb_factors_reshape:
        x = form.latent_rgb_factors_reshape(x)
    bias = None if form.latent_rgb_factors_bias is None else x.new_tensor(form.latent_rgb_factors_bias)
    return (F.linear(x.movedim(1, -1), x.new_tensor(form.latent_rgb_factors).T, bias) + 1) / 2
