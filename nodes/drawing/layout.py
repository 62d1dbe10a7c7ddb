"""Pictures side by side and one below the other."""

from collections.abc import Sequence

from PIL import Image

from .text import PAPER


def beside(images: Sequence[Image.Image], gap: int) -> Image.Image:
    width = sum(image.width + gap for image in images) - gap
    whole, x = Image.new("RGB", (width, max(image.height for image in images)), PAPER), 0
    for image in images:
        whole.paste(image, (x, 0))
        x += image.width + gap
    return whole


def below(images: Sequence[Image.Image], gap: int, margin: int = 0) -> Image.Image:
    width, height = max(image.width for image in images), sum(image.height + gap for image in images) - gap
    whole, y = Image.new("RGB", (width + 2 * margin, height + 2 * margin), PAPER), margin
    for image in images:
        whole.paste(image, (margin, y))
        y += image.height + gap
    return whole


def padded(image: Image.Image, width: int, height: int) -> Image.Image:
    if image.size == (width, height):
        return image
    whole = Image.new("RGB", (width, height), PAPER)
    whole.paste(image)
    return whole
