"""Draw the same prompts with KSampler and with the pack, through a real server's queue, and judge every picture."""

import json
import re
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from tqdm import tqdm

from . import ROOT, miniatures, prompts
from .serving import Graph, Server, serve

MODEL, CFG = "mini_digits", 1.5
PROMPTS, SEEDS, SHOWN = 32, 4, 9  # the first seed of the first prompts is shown
SUBJECT = miniatures.subject(MODEL)


@dataclass
class Row:
    name: str
    inputs: dict[str, Any]
    scouted: bool = False
    calls: int = 0
    pictures: list[np.ndarray] = field(default_factory=list)  # by prompt, then seed
    right: list[bool] = field(default_factory=list)


def graph(prompt: str = "two red 7s and one blue 3", images: int = 1, **sampler: Any) -> Graph:
    """The pack's API example on the miniature. Node 5 is the sampler and node 7 saves."""
    nodes: Graph = json.loads((ROOT / "workflows" / "api" / "sd3.5.json").read_text(encoding="utf-8"))
    nodes["1"] = {"class_type": "CFGMPMiniature", "inputs": {"name": MODEL}}
    nodes["2"]["inputs"]["text"] = prompt
    nodes["4"]["inputs"].update(width=2 * SUBJECT.SIZE, height=2 * SUBJECT.SIZE, batch_size=images)
    nodes["5"]["inputs"].update({"cfg": CFG, **sampler})
    return nodes


def with_scout(nodes: Graph) -> Graph:
    sampler = nodes["5"]["inputs"]
    shared = {name: sampler[name] for name in ("model", "positive", "negative", "latent_image", "seed", "cfg")}
    sampler["seed"] = ["8", 0]
    return nodes | {"8": {"class_type": "CFGMPSeedScout", "inputs": shared | {"candidates": 4, "keep": 1}}}


def sample(server: Server, row: Row, prompt: str, seed: int) -> None:
    graphs = [graph(prompt, SEEDS, seed=seed, **row.inputs)]
    if row.scouted:  # the Scout picks one seed for a whole batch
        graphs = [with_scout(graph(prompt, seed=seed + 4 * i, **row.inputs)) for i in range(SEEDS)]
    for queued in [server.queue(each) for each in graphs]:
        for file in server.images(server.finished(queued), "7"):
            row.pictures.append(pixels := np.array(Image.open(file)) / 255)
            row.right.append(SUBJECT.correct(pixels.transpose(2, 0, 1), prompts.parse(prompt, SUBJECT.THINGS)))
    said = re.findall(r"(\d+) model calls", (server.folder / "log.txt").read_text(encoding="utf-8"))
    row.calls = sum(map(int, said[-1 - row.scouted :]))


def draw(rows: list[Row], texts: list[str]) -> Figure:
    figure = Figure(figsize=(1.1 * SHOWN + 2.4, 1.25 * len(rows) + 1), layout="constrained")
    figure.suptitle(f"{MODEL}, a small test model. The first {SHOWN} of {PROMPTS} random prompts, at their first seed.")
    for row, line in zip(rows, figure.subplots(len(rows), SHOWN), strict=True):
        label = f"{row.name}\ncfg {row.inputs.get('cfg', CFG):g}, {row.calls} calls\n"
        label += f"{np.mean(row.right):.0%} of {len(row.right)} right"
        line[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=11)
        for axes, text, pixels, right in zip(line, texts, row.pictures[::SEEDS], row.right[::SEEDS], strict=False):
            axes.imshow(pixels, interpolation="bicubic")
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel("right" if right else "wrong", color="darkgreen" if right else "firebrick", labelpad=1)
            if row is rows[0]:
                axes.set_title(textwrap.fill(text, 14, break_on_hyphens=False), fontsize=9)
    return figure


def main() -> None:
    torch.manual_seed(0)
    texts = [prompts.text(ids, SUBJECT.THINGS) for ids in SUBJECT.scenes(PROMPTS)[1].tolist()]
    rows = [
        Row("KSampler", {"iterations": 0}),  # which is KSampler bit for bit, and counts its calls
        Row("CFG-MP Sampler", {}),
        Row("CFG-MP Sampler, lean", {"mode": "lean"}),
        Row("Seed Scout, then CFG-MP", {}, scouted=True),
        Row("KSampler at its best cfg", {"iterations": 0, "cfg": 3.0}),
    ]
    print("Starting ComfyUI", flush=True)
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        for number, text in enumerate(tqdm(texts, "Sampling", unit="prompt")):
            for row in rows:
                sample(server, row, text, seed=100 * number)
    (target := ROOT / "output" / "demo.png").parent.mkdir(exist_ok=True)
    draw(rows, texts).savefig(target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
