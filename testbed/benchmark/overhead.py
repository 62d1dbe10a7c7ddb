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
    "Wan 720p, 81 frames": ((1, 16, 21, 90, 160), 2),
}  # shape and repeats
STEPS = 20
INTRO = """# Overhead

Written by `python -m testbed overhead` on {hardware}, one thread.

Each node samples 20 Euler steps at cfg 4, with a budget that lets it add on every step, on a model that costs two
passes over the latent. So the times, each the best of several runs, are nearly all overhead.

- **Node** is CFG-MP Sampler, the Seed Scout with four candidates, or Compare with one seed. The last two also draw.
- **Per call** is the worst node's time beyond one KSampler run, divided by its model calls, in stock steps. It includes
  ComfyUI's own work on any added calls.
- **Extra latents** is the peak of live tensor memory beyond KSampler's.

The command has glibc keep freed memory, for stock and the pack alike, as PyTorch does on a GPU. With glibc's defaults,
page faults make identical work on the large latents vary more than twofold.

"""
BARS = {"Per call": 1, "Extra latents": 8}  # for the samplers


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


def comparing(inputs: dict[str, Any], vae: Any) -> dict[str, Callable[[], Any]]:
    shared = {"vae": vae, "seeds": 1, "safeguard_budget": 10.0}
    parts = {
        "guider": call("CFGGuider", **{name: inputs[name] for name in ("model", "positive", "negative", "cfg")}),
        "sampler": call("KSamplerSelect", sampler_name="euler"),
        "sigmas": call("BasicScheduler", model=inputs["model"], scheduler="simple", steps=inputs["steps"]),
        "latent_image": inputs["latent_image"],
    }
    return {
        "Node": partial(call, "CFGMPCompare", **inputs, **shared),
        "Custom": partial(call, "CFGMPCompareCustom", **parts, **shared),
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
    cases = {mode: nodes(inputs, mode) for mode in ("fast", "lean", "exact")}
    cases["Seed Scout"] = {"Node": partial(call, "CFGMPSeedScout", **inputs)}
    cases["Compare"] = comparing(inputs, toy.FirstChannels())
    batches = inputs["model"].model.diffusion_model.labels
    for case, runs in cases.items():
        batches.clear()
        extra, calls = (peak(runs["Node"]) - stock_peak) / latent.nbytes, sum(map(len, batches))
        base, *rest = best_seconds([stock, *runs.values()], repeats)
        times = {f"{node}, ms": f"{1000 * value:.0f}" for node, value in zip(runs, rest, strict=True)}
        found.append(
            {"Latent": name, "Case": case, "Calls": str(calls), "KSampler, ms": f"{1000 * base:.0f}"}
            | times
            | {"Per call": f"{(max(rest) - base) / calls / (base / STEPS):.2f}", "Extra latents": f"{extra:.1f}"}
        )
    return found


def verdict(found: list[dict[str, str]]) -> str:
    missed = [
        f"`{row['Case']}` on {row['Latent']} ({column} {row[column]})"
        for row in found
        for column, bar in BARS.items()
        if "Apply, ms" in row and float(row[column]) > bar
    ]
    bars = " and ".join(f"{bar} for {column}" for column, bar in BARS.items())
    outcome = f"These miss them: {', '.join(missed)}." if missed else "Every row meets them."
    return f"The samplers' bars are {bars}. {outcome} The Scout and Compare have none: they keep and draw many runs."


def main() -> None:
    torch.set_num_threads(1)
    with inprocess.start():
        logging.disable(logging.INFO)
        found = [row for name, (shape, repeats) in LATENTS.items() for row in rows(name, shape, repeats)]
    table = f"{markdown(found)}\n\n{verdict(found)}"
    (ROOT / "docs" / "overhead.md").write_text(INTRO.format(hardware=hardware()) + table + "\n", encoding="utf-8")
    print(table)


if __name__ == "__main__":
    main()
