"""Time the pack's own work beside stock KSampler, with a model of negligible cost."""

import logging
from collections.abc import Callable
from functools import partial
from timeit import timeit
from typing import Any

import torch

from .. import ROOT, inprocess
from ..inprocess import call
from ..markdown import markdown
from .memory import PeakMemory
from .tables import hardware

LATENTS = {
    "Miniature": ((1, 16, 16, 16), 15),
    "SD3.5 1024x1024": ((1, 16, 128, 128), 7),
    "Flux 2048x2048": ((1, 16, 256, 256), 7),
    "Wan 720p, 81 frames": ((1, 16, 21, 90, 160), 3),
}  # shape and repeats
STEPS, CALLS = 20, {"fast": 40, "lean": 28, "exact": 138}
INTRO = """# Overhead

Written by `python -m testbed overhead` on {hardware}, one thread.

Each node samples 20 Euler steps at cfg 4 with a budget that leaves headroom on every step, on a model that costs two
passes over the latent. Times are the best of several runs. "Per call" is all the time that a run takes beyond stock
KSampler's, divided by its model calls, in units of one stock step. It includes ComfyUI's own work on any added calls,
and its bar is 1. "Extra latents" is the peak of live tensor memory beyond stock's, and its bar is 8.
"Node" is CFG-MP Sampler, or the Seed Scout with four candidates, which takes 48 calls and also draws its picture.

The command has glibc keep freed memory, for stock and the pack alike, as PyTorch does on a GPU. With glibc's defaults,
page faults make identical work on the large latents vary more than twofold.

"""


def nodes(inputs: dict[str, Any], mode: str) -> dict[str, Callable[[], Any]]:
    settings = {"mode": mode, "safeguard_budget": 10.0}

    def custom() -> Any:
        sampler = call("CFGMPSamplerCustom", sampler=call("KSamplerSelect", sampler_name="euler"), **settings)
        sigmas = call("BasicScheduler", model=inputs["model"], scheduler="simple", steps=inputs["steps"])
        return call(
            "SamplerCustom", sampler=sampler, sigmas=sigmas, **{k: inputs[k] for k in inputs.keys() - {"steps"}}
        )

    return {
        "Node": partial(call, "CFGMPSampler", **inputs, **settings),
        "Advanced": partial(call, "CFGMPSamplerAdvanced", **inputs, **settings),
        "Apply": lambda: call("KSampler", **inputs | {"model": call("CFGMPApply", model=inputs["model"], **settings)}),
        "Custom": custom,
    }


def best_seconds(runs: list[Callable[[], Any]], repeats: int) -> list[float]:
    """The runs take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[timeit(run, number=1) for run in runs] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def peak(run: Callable[[], Any]) -> int:
    with PeakMemory() as memory:
        run()
    return memory.peak


def rows(name: str, shape: tuple[int, ...], repeats: int) -> list[dict[str, str]]:
    from .. import toy  # needs ComfyUI to have started

    latent = torch.zeros(shape)
    inputs = {"model": toy.model(lambda x, level, prompt: 0.5 * x - prompt, channels=16), "steps": STEPS, "cfg": 4.0}
    inputs |= {"positive": toy.prompt(0.8), "negative": toy.prompt(-0.2), "latent_image": {"samples": latent}}
    stock = partial(call, "KSampler", **inputs)
    stock_peak, found = peak(stock), []
    scouting = {key: value for key, value in inputs.items() if key != "steps"}
    cases = [(mode, calls, nodes(inputs, mode)) for mode, calls in CALLS.items()]
    cases.append(("Seed Scout", 48, {"Node": partial(call, "CFGMPSeedScout", **scouting)}))
    for mode, calls, runs in cases:
        base, *rest = best_seconds([stock, *runs.values()], repeats)
        times = dict(zip(runs, rest, strict=True))
        found.append(
            {"Latent": name, "Mode": mode, "KSampler, ms": f"{1000 * base:.0f}"}
            | {f"{node}, ms": f"{1000 * value:.0f}" for node, value in times.items()}
            | {"Per call, worst node": f"{(max(times.values()) - base) / calls / (base / STEPS):.2f}"}
            | {"Extra latents": f"{(peak(runs['Node']) - stock_peak) / latent.nbytes:.1f}"}
        )
    return found


def main() -> None:
    torch.set_num_threads(1)
    with inprocess.start():
        logging.disable(logging.INFO)
        table = markdown([row for name, (shape, repeats) in LATENTS.items() for row in rows(name, shape, repeats)])
    (ROOT / "docs" / "overhead.md").write_text(INTRO.format(hardware=hardware()) + table + "\n", encoding="utf-8")
    print(table)


if __name__ == "__main__":
    main()
