"""Time the default against the authors' recipe on a random model of SD3.5 Medium's size. It wants a GPU."""

import argparse
import logging
from functools import partial
from importlib import import_module

import torch

from .. import inprocess
from ..inprocess import call
from .overhead import best_seconds
from .tables import markdown

RECIPE = {"mode": "exact", "operator": "H then G", "safeguard": False}


def rows(depth: int, side: int, dtype: torch.dtype) -> list[dict[str, str]]:
    from .. import random_models  # needs ComfyUI to have started

    inputs = {"model": random_models.sd35(depth, dtype), "steps": 20, "cfg": 4.0}
    inputs |= {"positive": random_models.sd35_prompt(1), "negative": random_models.sd35_prompt(2)}
    inputs["latent_image"] = call("EmptySD3LatentImage", width=side, height=side)
    runs = {
        "KSampler": partial(call, "KSampler", **inputs),
        "CFG-MP Sampler, defaults": partial(call, "CFGMPSampler", **inputs),
        "Authors' recipe": partial(call, "CFGMPSampler", **inputs, **RECIPE),
    }
    # A node hands its latent back on the CPU, so each time includes the wait for the device.
    times = best_seconds([*runs.values()], repeats=3)
    return [
        {"Method": name, "Seconds": f"{seconds:.2f}", "Share of the recipe's": f"{seconds / times[-1]:.3f}"}
        for name, seconds in zip(runs, times, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m testbed full-size", description=__doc__)
    parser.add_argument("--depth", type=int, default=24, help="blocks; the width is 64 times this")
    parser.add_argument("--side", type=int, default=1024, help="of the picture, in pixels")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    args = parser.parse_args()
    with inprocess.start():
        logging.disable(logging.INFO)
        host = import_module("comfy.model_management")
        print(f"{host.get_torch_device_name(host.get_torch_device())}, PyTorch {torch.__version__}, {vars(args)}\n")
        print(markdown(rows(args.depth, args.side, getattr(torch, args.dtype))))


if __name__ == "__main__":
    main()
