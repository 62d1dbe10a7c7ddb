"""What is measured on an image: the prompt, burning, and features for the Frechet distance."""

from functools import cache

import timm
import torch
from torch import Tensor, nn

from .. import codec, miniatures, prompts, shapes

KINDS = ("counting", "colour", "position")


def kind(ids: Tensor) -> Tensor:
    """Index in KINDS of what each prompt tests. Two single objects test colour binding, unless they are placed."""
    pair = (ids[:, 0] == prompts.COUNT_0) & (ids[:, 4] == prompts.COUNT_0)
    return torch.where(ids[:, 3] > prompts.LINK_0, 2, pair.long())


def background(images: Tensor) -> Tensor:
    """Median grey level. Shapes never cover half of a scene."""
    return images.mean(dim=1).flatten(1).median(dim=1).values


@cache
def real_images() -> Tensor:
    """Rendered scenes after the codec, so that only the sampler separates them from generated ones."""
    fitted = miniatures.load_codec()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return torch.cat([codec.decode(fitted, codec.encode(fitted, shapes.scenes(128)[0])) for _ in range(32)])


@cache
def background_range() -> tuple[Tensor, Tensor]:
    return background(real_images()).aminmax()


def burnt(images: Tensor) -> Tensor:
    (low, high), level = background_range(), background(images)
    return ~((low <= level) & (level <= high))


def right(images: Tensor, ids: Tensor) -> Tensor:
    return torch.tensor([shapes.correct(*pair) for pair in zip(images.numpy(), ids.tolist(), strict=True)])


@cache
def resnet() -> nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval().requires_grad_(False)


def features(images: Tensor) -> Tensor:
    mean, std = (
        torch.tensor(v)[:, None, None] for v in (timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    )
    return torch.cat([resnet()((part - mean) / std) for part in images.split(64)])
