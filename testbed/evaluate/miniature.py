"""A miniature's own prompts and judge, as it cannot draw COCO's classes."""

import numpy as np
import torch
from PIL import Image

from .. import miniatures
from .. import prompts as language
from .prompts import Prompt

SCENES = 512


def task(ids: list[int]) -> str:
    link = ids[3]
    return "counting" if not link else "two_object" if link == language.LINK_0 else "position"


class Miniature:
    def __init__(self, model: str) -> None:
        self.name, self.subject = f"the judge of {model}", miniatures.subject(model)

    def prompts(self) -> list[Prompt]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            scenes = self.subject.scenes(SCENES)[1].tolist()
        return [Prompt(tag=task(ids), include=[], prompt=language.text(ids, self.subject.THINGS)) for ids in scenes]

    def right(self, picture: Image.Image, prompt: Prompt) -> bool:
        pixels = np.asarray(picture).transpose(2, 0, 1) / 255
        return bool(self.subject.correct(pixels, language.parse(prompt.prompt, self.subject.THINGS)))
