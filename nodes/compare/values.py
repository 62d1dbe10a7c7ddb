"""The list of cfg values, as people type it."""

import re
import unicodedata

MOST, HIGHEST = 8, 100
REMEDY = f"Give up to {MOST} numbers from 0 to {HIGHEST}, such as 2, 3.5, 5, or leave it empty."


def parse(text: str) -> list[float]:
    """In the order typed, without repeats."""
    text = unicodedata.normalize("NFKC", text).strip().strip("[]()")  # East Asian keyboards type wide commas and digits
    if re.search(r"\d,\d", text) and re.search(r";|\d\s+\d", text):
        raise ValueError(
            "CFG-MP Compare: a comma in cfg_values may be a decimal comma or a separator. Write decimals with a point, "
            "such as 2, 3.5, 5."
        )
    words = re.findall(r"[^,;\s\u3001]+", text)
    for word in words:
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", word) or float(word) > HIGHEST:
            raise ValueError(f"CFG-MP Compare: cfg_values holds '{word[:20]}'. {REMEDY}")
    values = list(dict.fromkeys(map(float, words)))
    if len(values) > MOST:
        raise ValueError(f"CFG-MP Compare: cfg_values holds {len(values)} values. {REMEDY}")
    return values
