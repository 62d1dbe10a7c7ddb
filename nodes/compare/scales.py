"""cfg_values: reading the list as people type it, and setting a guider's cfg or its model's guidance input."""

import copy
import re
import unicodedata
from typing import Any

from ...sampling.settings import Settings, Unconditional
from ..host.branches import at_cfg_1, stated_scales
from ..host.conds import has_guidance_input

MOST, HIGHEST, LONGEST = 8, 100, 200
REMEDY = f"Give up to {MOST} numbers from 0 to {HIGHEST}, such as 2, 3.5, 5, or leave it empty."


def parse(text: str) -> list[float]:
    """In the order typed, without repeats."""
    if len(text) > LONGEST:
        raise ValueError(f"CFG-MP Compare: cfg_values has {len(text)} characters, and the most is {LONGEST}. {REMEDY}")
    text = re.sub("[\uff0c\u3001]", " ", text)  # East Asian commas, which are never decimal ones
    words: list[str] = []
    for group in re.findall(r"[^;\s]+", unicodedata.normalize("NFKC", text).strip().strip("[]()")):
        words += split_at_commas(group.strip(","))
    for word in words:
        if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", word) or float(word) > HIGHEST:
            raise ValueError(f"CFG-MP Compare: cfg_values holds '{word[:20]}'. {REMEDY}")
    values = list(dict.fromkeys(map(float, words)))
    if len(values) > MOST:
        raise ValueError(f"CFG-MP Compare: cfg_values holds {len(values)} values. {REMEDY}")
    return values


def split_at_commas(group: str) -> list[str]:
    """Of text without spaces. 2,3,4 is a list, but 2,5 and 2,5,3,5 may be written with decimal commas."""
    words = [word for word in group.split(",") if word]
    if all(map(str.isdecimal, words)) and (len(words) == 2 or len(set(words)) < len(words)):
        raise ValueError(
            f"CFG-MP Compare: the comma in '{words[0]},{words[1]}' in cfg_values could mean two things. Write "
            f"'{words[0]}.{words[1]}' for one value, or '{words[0]}, {words[1]}' with a space for two."
        )
    return words


def single_cfg(guider: Any) -> float | None:
    """None for a guider with two scales or a list of them."""
    first, *others = stated_scales(guider)
    return first if isinstance(first, int | float) and not others else None


def sets_guidance(guider: Any, settings: Settings) -> bool:
    """Whether cfg_values go to the guidance input of a model such as Flux-dev, which real cfg would burn."""
    if not has_guidance_input(guider.model_patcher.model) or settings.unconditional is Unconditional.NEGATIVE:
        return False
    prompts = guider.original_conds.get("positive", [])
    switched_off = any("guidance" in cond and not cond["guidance"] for cond in prompts)
    return bool(prompts) and (at_cfg_1(guider) or not switched_off)


def with_cfg(guider: Any, cfg: float) -> Any:
    """A copy."""
    changed = copy.copy(guider)
    changed.cfg = cfg
    return changed


def with_value(guider: Any, settings: Settings, value: float) -> Any:
    """A copy at one of cfg_values."""
    if not sets_guidance(guider, settings):
        return with_cfg(guider, value)
    changed, positive = with_cfg(guider, 1.0), guider.original_conds["positive"]
    changed.original_conds = guider.original_conds | {"positive": [cond | {"guidance": value} for cond in positive]}
    return changed
