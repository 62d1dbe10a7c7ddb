"""Prompts in GenEval's metadata format: our own, or those of a file."""

from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PositiveInt, ValidationError, model_validator

from . import Problem

type Relation = Literal["left of", "right of", "above", "below"]

RELATIONS: dict[Relation, str] = {
    "left of": "to the left of",
    "above": "above",
    "right of": "to the right of",
    "below": "below",
}
COUNTS = {2: "two", 3: "three", 4: "four"}
# COCO's classes as GenEval spells them, less those that have no plain singular or plural, or that come in crowds.
THINGS = (
    *("dog", "umbrella", "bus", "banana", "clock", "horse", "backpack", "pizza", "bicycle", "vase", "cat", "suitcase"),
    *("boat", "apple", "laptop", "elephant", "kite", "chair", "donut", "motorcycle", "teddy bear", "cup", "giraffe"),
    *("bench", "carrot", "cell phone", "bird", "stop sign", "cake", "couch", "zebra", "bottle", "airplane", "bowl"),
    *("tennis racket", "cow", "fire hydrant", "sandwich", "book", "truck", "potted plant", "bear", "wine glass"),
    *("skateboard", "microwave", "car", "hot dog", "computer keyboard", "frisbee", "bed", "traffic light", "spoon"),
    *("surfboard", "toaster", "train", "handbag", "tv remote", "parking meter", "fork", "refrigerator"),
    *("baseball bat", "toothbrush", "snowboard", "oven", "baseball glove", "tv", "sink"),
)


class Clause(BaseModel):
    thing: str = Field(alias="class")
    count: PositiveInt
    color: str | None = None
    position: tuple[Relation, int] | None = None  # to the objects of an earlier clause


class Prompt(BaseModel):
    tag: str  # the task
    include: list[Clause]
    exclude: list[Clause] = []
    prompt: str = Field(min_length=1)

    @model_validator(mode="after")
    def positions_look_back(self) -> Self:
        if any(each.position and not 0 <= each.position[1] < number for number, each in enumerate(self.include)):
            raise ValueError("a position must name an earlier entry of include, counting from 0")
        return self

    @property
    def scored(self) -> bool:
        """Boxes cannot decide a colour."""
        return not any(clause.color for clause in self.include)

    def metadata(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


def read(file: Path) -> list[Prompt]:
    remedy = "Give a file like GenEval's evaluation_metadata.jsonl, with one JSON object a line."
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise Problem(f"Cannot read the prompts {file}: {error.strerror}.") from error
    except UnicodeError as error:
        raise Problem(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    found = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found.append(Prompt.model_validate_json(line))
        except ValidationError as error:
            fault = error.errors()[0]
            place = f", {'.'.join(map(str, fault['loc']))}" if fault["loc"] else ""
            raise Problem(f"{file}, line {number}{place}: {fault['msg']}. {remedy}") from error
        if not found[-1].include:
            raise Problem(f"{file}, line {number}: include is empty, so there is nothing to look for. {remedy}")
    if not found:
        raise Problem(f"{file} has no prompts. {remedy}")
    return found


def one(thing: str) -> str:
    return f"an {thing}" if thing[0] in "aeiou" else f"a {thing}"


def several(thing: str, count: int) -> str:
    return f"{COUNTS[count]} {thing}{'es' if thing.endswith(('s', 'ch', 'sh')) else 's'}"


def own() -> list[Prompt]:
    """Each thing leads one prompt of each task."""

    def prompt(tag: str, words: str, *include: dict[str, object], **rest: object) -> Prompt:
        return Prompt.model_validate({"tag": tag, "prompt": f"a photograph of {words}", "include": include, **rest})

    def clause(thing: str, count: int = 1, **rest: object) -> dict[str, object]:
        return {"class": thing, "count": count, **rest}

    found = []
    for number in range(len(THINGS)):
        # Their number is prime, so each stride visits them all, and even the first prompts vary widely.
        alone, left, right, counted, placed, target = (
            THINGS[(number * stride + start) % len(THINGS)]
            for stride, start in ((1, 0), (5, 1), (5, 24), (11, 2), (17, 3), (17, 34))
        )
        count, relation = list(COUNTS)[number % 3], list(RELATIONS)[number % 4]
        scene = f"{one(placed)} {RELATIONS[relation]} {one(target)}"
        found += [
            prompt("single_object", one(alone), clause(alone)),
            prompt("two_object", f"{one(left)} and {one(right)}", clause(left), clause(right)),
            prompt("counting", several(counted, count), clause(counted, count), exclude=[clause(counted, count + 1)]),
            prompt("position", scene, clause(target), clause(placed, position=(relation, 0))),
        ]
    return found


def first(prompts: list[Prompt], count: int) -> dict[int, Prompt]:
    """By their numbers in the whole list. The tasks take turns, and a larger count only adds to a smaller one."""
    by_task = defaultdict(list)
    for number, prompt in enumerate(prompts):
        by_task[prompt.tag].append(number)
    order = [number for turn in zip_longest(*by_task.values()) for number in turn if number is not None]
    return {number: prompts[number] for number in order[:count]}
