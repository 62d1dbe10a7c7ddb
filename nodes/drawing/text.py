"""Text in Pillow's built-in font, which holds little more than ASCII."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from PIL import Image, ImageDraw, ImageFont

PAPER, INK, GREY, ACCENT = "#1b202e", "#ffffff", "#b4bbc9", "#ffa53c"
LEADING = 1.35


class Text(NamedTuple):
    words: str
    size: int
    colour: str = GREY


@cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def wrapped(text: Text, width: int) -> list[Text]:
    lines: list[str] = []
    for word in text.words.split():
        if lines and font(text.size).getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [text._replace(words=line) for line in lines]


def write(image: Image.Image, text: Text, x: float, y: float, align: float = 0.0) -> None:
    """One line below y. `align` is the share of it that lies left of x."""
    face = font(text.size)
    ImageDraw.Draw(image).text((x - align * face.getlength(text.words), y), text.words, text.colour, face)


def block(texts: Sequence[Text], width: int) -> Image.Image:
    """Paragraphs, one below the other."""
    lines = [line for text in texts for line in wrapped(text, width)]
    heights = [round(LEADING * line.size) for line in lines]
    image = Image.new("RGB", (width, sum(heights)), PAPER)
    for index, line in enumerate(lines):
        write(image, line, 0, sum(heights[:index]))
    return image
