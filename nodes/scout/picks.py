"""The seeds in the text of `picked`."""

import re
import unicodedata

from ..trials.latents import SEEDS
from .request import refusal

MOST, LONGEST = 64, 4000  # seeds, and characters
SEPARATORS = re.compile(r"""[\s,;、\[\]()"'“”‘’#:]+|seeds?""", re.IGNORECASE)
THOUSANDS = re.compile(r"(?<![\d,])\d{1,3}(,\d{3})+(?!,?\d)")


def parse(text: str) -> list[int]:
    """In their order. Text without any seed is no pick."""
    if len(text) > LONGEST:
        raise refusal(f"picked has {len(text)} characters, and the most is {LONGEST}. Give it up to {MOST} seeds.")
    text = "".join(each for each in unicodedata.normalize("NFKC", text) if unicodedata.category(each) != "Cf")
    if unclear := THOUSANDS.search(text):
        raise refusal(
            f"picked has {unclear[0]}, which may be one seed or several. Leave out the commas for one, or put a "
            "space after each for several."
        )
    seeds = [seed(word) for word in SEPARATORS.split(text) if word]
    if len(seeds) > MOST:
        raise refusal(f"picked has {len(seeds)} seeds, and the most is {MOST}. Pick fewer.")
    return seeds


def seed(word: str) -> int:
    if not word.isdecimal() or int(word) >= SEEDS:
        raise refusal(
            f"picked has '{word[:40]}', which is not a seed. Give it whole numbers from 0 to {SEEDS - 1} with spaces "
            "between them, or leave it empty to scout."
        )
    return int(word)


def paired(seeds: list[int], runs: int) -> list[int]:
    """What to pass on. ComfyUI gives each item of a list input the seed in the same place, or else the last."""
    if runs == 1:
        return list(dict.fromkeys(seeds))
    if len(seeds) not in (1, runs):
        raise refusal(
            f"picked has {len(seeds)} seeds for a list of {runs} items. Pick one seed for them all, or one for each."
        )
    return seeds
