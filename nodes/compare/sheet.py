"""The sheet: a block for each seed, with a column for each method and a row for each cfg value."""

import math
from collections.abc import Sequence
from itertools import batched
from typing import Any

from PIL import Image

from ..drawing.images import tile
from ..drawing.layout import below, beside, padded
from ..drawing.text import ACCENT, INK, Text, block, write
from ..trials import pictures
from .figures import Block, Picture

LARGEST, PIXELS = 1024, 2**24  # a tile's longer side, and all tiles together
LETTERS = 8.5  # a cell's width over the text's size, so that captions can be read with the whole sheet in view
BLANK = "#283045"


class Cells:
    """Draws pictures with their captions, all at the size of the first."""

    def __init__(self, vae: Any, first: Picture, count: int) -> None:
        self.vae, self.side = vae, min(LARGEST, math.isqrt(PIXELS // count))
        self.first, self.first_tile = first, self.decoded(first)
        self.width = max(self.first_tile.width, 3 * self.first_tile.height // 4)
        self.size = int(self.width / LETTERS)
        self.gap = self.size // 4

    def decoded(self, picture: Picture) -> Image.Image:
        return tile(next(pictures.decoded(self.vae, picture.latent)), self.side)

    def blank(self, same_as: str) -> Image.Image:
        """In place of a picture that is there already, so that nobody looks for a difference."""
        image = Image.new("RGB", self.first_tile.size, BLANK)
        image = padded(image, self.width, image.height)
        for line, words in enumerate(("same as", same_as), -1):
            write(
                image, Text(words, self.size), self.first_tile.width / 2, image.height / 2 + 1.2 * line * self.size, 0.5
            )
        return image

    def cell(self, picture: Picture) -> Image.Image:
        if picture.same_as:
            image = self.blank(picture.same_as.name)
        else:
            image = self.first_tile if picture is self.first else self.decoded(picture)
        cost = picture.cost or ("skipped" if picture.same_as else "")
        return below([image, block([Text(picture.scale, self.size, ACCENT), Text(cost, self.size)], self.width)], 0)

    def panel(self, found: Block) -> Image.Image:
        names = beside(
            [block([Text(each.column.name, self.size, INK)], self.width) for each in found.rows[0]], self.gap
        )
        rows = [beside([self.cell(picture) for picture in row], self.gap) for row in found.rows]
        return below([block([Text(found.title, self.size)], names.width), names, below(rows, 3 * self.gap)], 0)


def sheet(head: Sequence[str], blocks: Sequence[Block], vae: Any) -> Image.Image:
    """The blocks are laid out to come nearest to a square."""
    cells = Cells(vae, blocks[0].rows[0][0], sum(len(row) for each in blocks for row in each.rows))
    panels = [cells.panel(each) for each in blocks]
    width, height = panels[0].size
    across = min(range(1, len(panels) + 1), key=lambda n: max(n * width, math.ceil(len(panels) / n) * height))
    strips = [beside(strip, 2 * cells.size) for strip in batched(panels, across)]
    settings, *notes = head
    top = block([Text(settings, cells.size), *(Text(note, cells.size, INK) for note in notes)], strips[0].width)
    return below([top, *strips], cells.size, margin=cells.size // 2)
