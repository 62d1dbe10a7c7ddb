"""A line chart over the sampler's steps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from .text import INK, PAPER, Text, write

OVERSAMPLING = 2  # Pillow draws lines without smoothing
WIDTH, HEIGHT, SIZE = 520 * OVERSAMPLING, 340 * OVERSAMPLING, 15 * OVERSAMPLING
LEFT, RIGHT, TOP, BOTTOM = 4 * SIZE, WIDTH - SIZE, 3 * SIZE, HEIGHT - 3 * SIZE
GRID = "#39415a"


class Line(NamedTuple):
    colour: str
    points: dict[int, float]  # by step


def tick_spacing(extent: float) -> float:
    """1, 2 or 5 times a power of ten, for at most five intervals."""
    power = 10.0 ** math.floor(math.log10(extent / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if 5.001 * power * factor >= extent)


def chart(title: str, lines: Sequence[Line], steps: int) -> Image.Image:
    """From 0 upwards. Earlier lines are thicker, so that lines which coincide all show."""
    lines = [line for line in lines if line.points]
    highest = max((value for line in lines for value in line.points.values()), default=0.0) or 1.0
    spacing = tick_spacing(highest)
    intervals = math.ceil(highest / spacing - 0.001)

    def place(step: float, value: float) -> tuple[float, float]:
        return LEFT + (RIGHT - LEFT) * (step - 0.5) / steps, BOTTOM - (BOTTOM - TOP) * value / (intervals * spacing)

    image = Image.new("RGB", (WIDTH, HEIGHT), PAPER)
    draw = ImageDraw.Draw(image)
    write(image, Text(title, round(1.2 * SIZE), INK), LEFT, SIZE / 2)
    for value in (index * spacing for index in range(intervals + 1)):
        _, y = place(0, value)
        draw.line([(LEFT, y), (RIGHT, y)], GRID, OVERSAMPLING)
        write(image, Text(f"{value:g}", SIZE), LEFT - SIZE / 2, y - 0.6 * SIZE, align=1)
    every = max(1, round(tick_spacing(steps / 2)))
    for step in range(every, steps + 1, every):
        write(image, Text(str(step), SIZE), place(step, 0)[0], BOTTOM + SIZE / 3, align=0.5)
    write(image, Text("step", SIZE), (LEFT + RIGHT) / 2, BOTTOM + 1.6 * SIZE, align=0.5)
    for index, line in enumerate(lines):
        points = [place(step, value) for step, value in sorted(line.points.items())]
        width = OVERSAMPLING * (1 + len(lines) - index)
        draw.line(points, line.colour, width)
        for x, y in points:
            draw.ellipse([x - width, y - width, x + width, y + width], line.colour)
    return image.reduce(OVERSAMPLING)
