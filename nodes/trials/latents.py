"""ComfyUI's LATENT: a dictionary whose samples may be nested, as audio with video is."""

from collections.abc import Sequence
from typing import Any

import comfy.sample
import torch
from comfy.nested_tensor import NestedTensor
from comfy.utils import repeat_to_batch_size
from torch import Tensor

Latent = dict[str, Any]
SEEDS = 2**64


def streams(samples: Any) -> list[Tensor]:
    """The picture or video comes first."""
    return list(samples.unbind()) if samples.is_nested else [samples]


def batch_size(latent: Latent) -> int:
    return len(streams(latent["samples"])[0])


def seeds_from(first: int, count: int) -> list[int]:
    return [(first + offset) % SEEDS for offset in range(count)]


def fitted(latent: Latent, model: Any) -> Latent:
    """An empty latent takes the model's channels and scale, as in the stock samplers."""
    ratios = {key: value for key, value in latent.items() if key.startswith("downscale_ratio_")}
    rest = {key: value for key, value in latent.items() if key not in ratios}
    return rest | {"samples": comfy.sample.fix_empty_latent_channels(model, latent["samples"], **ratios)}


def noise(latent: Latent, seed: int) -> Any:
    """That of KSampler and RandomNoise."""
    return comfy.sample.prepare_noise(latent["samples"], seed, latent.get("batch_index"))


def batched(source: Latent, results: Sequence[Any]) -> Latent:
    """Several results of sampling `source` as one batch, in which each item keeps its mask and its index."""
    parts = [torch.cat(stream) for stream in zip(*map(streams, results), strict=True)]
    latent = source | {"samples": NestedTensor(parts) if results[0].is_nested else parts[0]}
    if "batch_index" in source:
        latent["batch_index"] = list(source["batch_index"]) * len(results)
    mask = source.get("noise_mask")
    if isinstance(mask, Tensor) and parts[0].ndim == 4:  # for video, a stack of masks is one per frame
        masks = mask.reshape(-1, 1, *mask.shape[-2:])
        if batch_size(source) % len(masks):  # ComfyUI cycles through the masks, and would fall out of step
            latent["noise_mask"] = repeat_to_batch_size(masks, batch_size(source))
    return latent
