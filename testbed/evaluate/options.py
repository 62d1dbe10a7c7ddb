"""The command line."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from yarl import URL

from .. import ROOT
from .arms import NAMES

# GenEval's own architecture and backbone, for whose scores its thresholds were chosen.
DETECTOR = "facebook/mask2former-swin-small-coco-instance"
COUNT = 120
MOST_SEEDS = 100  # beyond which one prompt's seeds would run into the next one's


def between(low: int, high: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return int(text)

    return whole_number


def address(text: str) -> str:
    """As typed, or as copied from the browser."""
    url = URL(text if "://" in text else f"http://{text}")
    if url.scheme not in ("http", "https") or not url.host:
        raise argparse.ArgumentTypeError(f"{text} is not an address such as http://127.0.0.1:8188")
    return str(url.with_query(None).with_fragment(None)).rstrip("/")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    description = "Measure CFG-MP on your own model. docs/evaluate.md has the details."
    parser = argparse.ArgumentParser("python -m testbed evaluate", description=description)
    add, where = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("workflow", type=Path, help="a text-to-image workflow in API format")
    where("--server", type=address, default="http://127.0.0.1:8188", help="a running ComfyUI (default: %(default)s)")
    where("--start-server", action="store_true", help="start a ComfyUI that has only the miniatures")
    add("--arms", nargs="+", choices=NAMES, metavar="NAME", help="of %(choices)s (default: all)")
    add("--scales", nargs="+", type=float, default=[], metavar="CFG", help="of the arm 'higher' (default: 1.5x, 2x)")
    add("--budget", type=float, help="safeguard_budget of the arm 'budget' (default: twice the pack's)")
    add("--prompts", type=Path, metavar="FILE", help="in the format of GenEval's evaluation_metadata.jsonl")
    add("--count", type=between(2, 99_999), metavar="N", help=f"prompts to use (default: {COUNT}, or all of a file)")
    add("--seeds", type=between(1, MOST_SEEDS), default=1, metavar="N", help="pictures for each prompt (default: 1)")
    add("--detector", default=DETECTOR, metavar="NAME", help="on the Hub, or a folder (default: %(default)s)")
    add("--sampler", metavar="ID", help="the node to measure, if there are several")
    add("--prompt-node", nargs="+", default=[], metavar="ID", help="the text to replace, if the prompt has several")
    add("--output", type=Path, default=ROOT / "output" / "evaluate", metavar="FOLDER", help="default: output/evaluate")
    return parser.parse_args(arguments)
