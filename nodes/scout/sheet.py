"""The candidates' rough pictures in a grid, best first."""

import math
from collections.abc import Sequence

from PIL import Image

from ..drawing.images import SMALLEST
from ..drawing.layout import below, beside
from ..drawing.text import ACCENT, GREY, INK, Text, block
from .ranking import Ranking

SIZE, GAP = 18, 12


def square_rows[T](items: Sequence[T]) -> list[Sequence[T]]:
    across = math.ceil(math.sqrt(len(items)))
    return [items[start : start + across] for start in range(0, len(items), across)]


def grid(images: Sequence[Image.Image], gap: int) -> Image.Image:
    return below([beside(row, gap) for row in square_rows(images)], gap)


def sheet(ranking: Ranking) -> Image.Image:
    cells = []
    for index, candidate in enumerate(ranking.candidates):
        standing = Text(ranking.standing(index), SIZE, ACCENT if index < ranking.keep else GREY)
        label = block([standing, Text(f"seed {candidate.seed}", SIZE, INK)], SMALLEST + GAP)
        cells.append(below([label, grid(candidate.tiles, 2)], 2) if candidate.tiles else label)
    pictures = grid(cells, GAP)
    notes = block([Text(note, SIZE) for note in ranking.notes()], pictures.width)
    return below([notes, pictures], GAP, margin=GAP)
