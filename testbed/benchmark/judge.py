"""What is measured on an image: the prompt, burning, and features for the Frechet distance."""

from functools import cache
from types import ModuleType

import timm
import torch
from torch import Tensor, nn

from .. import codec


def background(images: Tensor) -> Tensor:
    """Median grey level. Objects never cover half of a scene."""
    return images.mean(dim=1).flatten(1).median(dim=1).values


@cache
def real_images(subject: ModuleType) -> Tensor:
    """Rendered scenes after the codec, so that only the sampler separates them from generated ones."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return torch.cat([codec.decode(codec.encode(subject.scenes(128)[0])) for _ in range(32)])


@cache
def background_range(subject: ModuleType) -> tuple[Tensor, Tensor]:
    return background(real_images(subject)).aminmax()


def burnt(subject: ModuleType, images: Tensor) -> Tensor:
    (low, high), level = background_range(subject), background(images)
    return ~((low <= level) & (level <= high))


def right(subject: ModuleType, images: Tensor, ids: Tensor) -> Tensor:
    return torch.tensor([subject.correct(*pair) for pair in zip(images.numpy(), ids.tolist(), strict=True)])


@cache
def resnet() -> nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval().requires_grad_(False)


def features(images: Tensor) -> Tensor:
    mean, std = (
        torch.tensor(v)[:, None, None] for v in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    return torch.cat([resnet()((part - mean) / std) for part in images.split(64)])
