"""The candidates' pictures, for the script in `web/` that lays them out on the node."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched, islice
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..drawing.images import previews, tile
from ..drawing.layout import below, beside
from .ranking import Ranking

ITEMS, FRAMES = 4, 4  # shown of a batch, and of a video
LARGEST = 512  # pixels on the longer side of one picture


def grid(images: Sequence[Image.Image], gap: int) -> Image.Image:
    return below([beside(row, gap) for row in batched(images, math.ceil(math.sqrt(len(images))))], gap)


def frames(clip: Tensor) -> Image.Image:
    """Evenly spaced, from the first to the last."""
    shown = torch.linspace(0, len(clip) - 1, min(FRAMES, len(clip))).round().long()
    return grid([tile(frame, LARGEST if len(clip) == 1 else LARGEST // 2) for frame in clip[shown]], 2)


def saved(clips: Iterable[Tensor]) -> dict[str, str] | None:
    """The temporary file of one candidate's picture. Sound has none."""
    items = [frames(clip) for clip in islice(clips, ITEMS)]
    return previews([grid(items, 6)]).results[0] if items else None


def sheet(ranking: Ranking, files: Mapping[int, dict[str, str] | None]) -> dict[str, Any]:
    """Seeds go as text, since JavaScript rounds numbers above 2^53."""
    seeds = [candidate.seed for candidate in ranking.candidates]
    return {"tiles": [{"seed": str(seed), "kept": seed in ranking.kept, "image": files[seed]} for seed in seeds]}
