"""Between ComfyUI's pictures, at 12 bytes a pixel, and Pillow's."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
import torch
from comfy_api.latest import io, ui
from PIL import Image
from torch import Tensor

from .layout import padded

SMALLEST = 256  # pixels on a tile's longer side, which leaves room for its labels
SAVING: dict[str, dict[str, Any]] = {"png": {"compress_level": 1}, "jpg": {"quality": 95, "subsampling": 0}}


def tile(picture: Tensor, largest: int = SMALLEST) -> Image.Image:
    """From (height, width, 3), with its longer side brought up to SMALLEST, but to no more than `largest`."""
    image = Image.fromarray(picture.float().nan_to_num().clamp_(0, 1).mul_(255).round_().byte().cpu().numpy())
    scale = min(max(*image.size, SMALLEST), largest) / max(image.size)
    width, height = (max(1, round(scale * side)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def as_batch(images: Sequence[Image.Image]) -> Tensor:
    """An IMAGE, in which smaller pictures are padded to the largest."""
    width, height = max(image.width for image in images), max(image.height for image in images)
    batch = torch.empty(len(images), height, width, 3)
    for item, image in zip(batch.numpy(), images, strict=True):
        np.divide(np.asarray(padded(image, width, height)), np.float32(255), out=item)
    return batch


def previews(images: Sequence[Image.Image], suffix: str = "png") -> ui.SavedImages:
    """For display on the node. ComfyUI's own helper would take each picture through three copies in float32."""
    folder = Path(folder_paths.get_temp_directory())
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"cfg-mp_{uuid.uuid4().hex}.{suffix}" for _ in images]
    for name, image in zip(names, images, strict=True):
        image.save(folder / name, **SAVING[suffix])
    return ui.SavedImages([ui.SavedResult(name, "", io.FolderType.temp) for name in names])
