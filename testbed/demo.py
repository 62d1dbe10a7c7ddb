"""Run the pack's API example on the miniature through a real server's queue, with and without CFG-MP."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from . import ROOT, prompts, shapes
from .serving import Graph, serve

PROMPT, IMAGES = "two red circles and one blue cross", 8
ROWS: dict[str, dict[str, Any]] = {"CFG\n58 calls": {"iterations": 0, "steps": 29}, "CFG-MP+\n58 calls": {}}


def graph(images: int = 1, **sampler: Any) -> Graph:
    """Node 5 is the sampler and node 7 saves."""
    nodes: Graph = json.loads((ROOT / "workflows" / "api" / "sd3.5.json").read_text(encoding="utf-8"))
    nodes["1"] = {"class_type": "CFGMPMiniature", "inputs": {"name": "mini_sd3"}}
    nodes["2"]["inputs"]["text"] = PROMPT
    nodes["4"]["inputs"].update(width=128, height=128, batch_size=images)
    nodes["5"]["inputs"].update({"cfg": 2.0, **sampler})
    return nodes


def main() -> None:
    figure = Figure(figsize=(1.3 * IMAGES + 1, 3.6), layout="constrained")
    figure.suptitle(f'"{PROMPT}" on the SD3 miniature, same noise in each column')
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        for row, (label, settings) in zip(figure.subplots(len(ROWS), IMAGES), ROWS.items(), strict=True):
            files = server.images(server.finished(server.queue(graph(IMAGES, **settings))), "7")
            row[0].set_ylabel(label)
            for axes, file in zip(row, files, strict=True):
                pixels = np.array(Image.open(file)) / 255
                right = shapes.correct(pixels.transpose(2, 0, 1), prompts.parse(PROMPT, shapes.THINGS))
                axes.imshow(pixels)
                axes.set(xticks=[], yticks=[], xlabel="right" if right else "wrong")
    (target := ROOT / "output" / "demo.png").parent.mkdir(exist_ok=True)
    figure.savefig(target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
