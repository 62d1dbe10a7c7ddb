"""The sheet: a column per method and a row per picture, with the figures on top."""

import math
from collections.abc import Sequence

from PIL import Image

from ..drawing.images import SMALLEST
from ..drawing.layout import below, beside, padded
from ..drawing.text import ACCENT, INK, Text, block
from .column import Columns
from .figures import Figures

LARGEST, PIXELS = 1024, 2**24  # a tile's longer side, and the tiles of all sheets together


def tile_side(pictures: int) -> int:
    return min(LARGEST, math.isqrt(PIXELS // pictures))


def row_labels(seeds: Sequence[int], batch: int) -> list[str]:
    return [f"seed {seed}" + f", batch item {item + 1}" * (batch > 1) for seed in seeds for item in range(batch)]


def sheet(columns: Columns, figures: Figures, labels: Sequence[str]) -> Image.Image:
    first = columns.plain.tiles[0]
    cell = max(first.width, SMALLEST)
    size, gap = cell // 17, cell // 40
    width = len(columns.all) * (cell + gap) - gap
    head = [Text(figures.title, 2 * size, ACCENT), Text(figures.shared, size)]
    head += [Text(note, size, INK) for note in figures.notes]
    captions = [
        block([Text(column.name, 3 * size // 2, INK), *(Text(line, size) for line in caption)], cell)
        for column, caption in zip(columns.all, figures.captions, strict=True)
    ]
    parts = [block(head, width), beside(captions, gap)]
    for row, label in enumerate(labels):
        tiles = beside([padded(column.tiles[row], cell, first.height) for column in columns.all], gap)
        parts.append(below([block([Text(label, size, ACCENT)], width), tiles], 0))
    return below(parts, 2 * gap, margin=2 * gap)
