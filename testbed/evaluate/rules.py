"""GenEval's rules for the tasks that boxes decide (Ghosh, Hajishirzi and Schmidt, 2023)."""

from collections.abc import Iterable
from math import hypot
from typing import NamedTuple

from .prompts import Prompt, Relation

CONFIDENT, CONFIDENT_TO_COUNT = 0.3, 0.9
MOST = 16  # of one class
MARGIN = 0.1  # of two boxes' sizes together: so much of their offset does not count
DIRECTIONS: dict[Relation, tuple[int, int]] = {
    "left of": (0, -1),
    "right of": (0, 1),
    "above": (1, -1),
    "below": (1, 1),
}
# GenEval renames three of COCO's classes, and many checkpoints on the Hub use Pascal VOC's names for six others.
SYNONYMS = {"computermouse": "mouse", "tvremote": "remote", "computerkeyboard": "keyboard", "hairdryer": "hairdrier"}
SYNONYMS |= {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch", "tvmonitor": "tv"}


class Found(NamedTuple):
    label: str
    score: float
    box: tuple[float, ...]  # left, top, right, bottom


def canonical(label: str) -> str:
    """One spelling for a class. Without spaces, VOC's "pottedplant" and "diningtable" need no entry."""
    letters = "".join(filter(str.isalnum, label.lower()))
    return SYNONYMS.get(letters, letters)


def lies(one: Found, relation: Relation, other: Found) -> bool:
    """Whether the offset along that direction, less the margin, is over half of the distance between the centres."""
    axis, sign = DIRECTIONS[relation]
    offset = [(sum(one.box[i::2]) - sum(other.box[i::2])) / 2 for i in (0, 1)]
    sizes = sum(each.box[axis + 2] - each.box[axis] for each in (one, other))
    return sign * offset[axis] - MARGIN * sizes > hypot(*offset) / 2


def right(found: Iterable[Found], prompt: Prompt) -> bool:
    threshold = CONFIDENT_TO_COUNT if prompt.tag == "counting" else CONFIDENT
    ranked = sorted((each for each in found if each.score > threshold), key=lambda each: -each.score)

    def all_of(thing: str) -> list[Found]:
        return [each for each in ranked if canonical(each.label) == canonical(thing)][:MOST]

    groups = [all_of(clause.thing)[: clause.count] for clause in prompt.include]  # only the surest are placed
    for clause, group in zip(prompt.include, groups, strict=True):
        if len(group) < clause.count:
            return False
        if clause.position:
            relation, target = clause.position
            if not all(lies(one, relation, other) for one in group for other in groups[target]):
                return False
    return all(len(all_of(clause.thing)) < clause.count for clause in prompt.exclude)
