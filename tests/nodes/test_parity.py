"""The authors' released code (LeonSuZhengYi/CFG-MP at 1de2898), reproduced through the nodes.

The fixture holds its results for an equal mixture of Gaussians of deviation 0.5 around `means`. The conditional branch
uses the first two means and the unconditional one all eight. `plain_*` and `anderson_*` are whole runs of their SD3.5
sampler with a reach of exactly half a step. `eps_*` are single projections by their DiT sampler without its ridge.
"""

import json
from pathlib import Path

import pytest
import torch
from comfy.samplers import KSAMPLER, sampler_object
from safetensors import safe_open

from support.graphs import Graph, calls_made
from testbed import toy

with safe_open(Path(__file__).parents[1] / "fixtures" / "parity.safetensors", "pt") as file:
    CASES, VECTORS = json.loads(file.metadata()["cases"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def denoised(x, s, prompt):
    means, variance = VECTORS["means"].to(x.device), 0.25 * (1 - s) ** 2 + s**2
    logits = -((x[:, None] - (1 - s[:, None]) * means) ** 2).sum(dim=(2, 3, 4)) / (2 * variance.view(-1, 1))
    logits[prompt.flatten() > 0, 2:] = -torch.inf
    mean = torch.einsum("bk,kchw->bchw", logits.softmax(dim=1), means)
    return mean + 0.25 * (1 - s) / variance * (x - (1 - s) * mean)


def flow(x, s, prompt):
    return (x - denoised(x, s, prompt)) / s


def settings(case):
    named = {"anderson_window": case["window"], "anderson_damping": case["damping"]}
    return {
        "mode": "exact",
        "safeguard": False,
        "iterations": case["iterations"],
        "anderson": case["anderson"],
        **named,
    }


def starting_from(start):
    def sample(model, x, sigmas, **rest):
        return sampler_object("euler").sampler_function(
            model, start.to(x, copy=True) if len(x) > 1 else x, sigmas, **rest
        )

    return KSAMPLER(sample)


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("eps")])
def test_whole_runs(name):
    case, wanted = CASES[name], VECTORS[f"{name}.final"].flatten(1)
    graph = Graph(toy.model(flow), latent={"samples": torch.zeros(3, 4, 4, 4)}, cfg=case["cfg"])
    graph.sigmas, graph.sampler = VECTORS[f"{name}.sigmas"], starting_from(VECTORS["noise"])
    result = graph.projected(**settings(case), operator="H then G", end_percent=0.667)
    assert (result - wanted).norm() / wanted.norm() < (3e-3 if case["anderson"] else 1e-6)
    assert calls_made(graph) == case["calls"] * len(graph.forms)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("eps")])
def test_one_projection_of_an_epsilon_model(name):
    start, sigmas, wanted = (VECTORS[f"{name}.{part}"] for part in ("start", "sigmas", "projected"))
    sigma, seen = sigmas[0], []

    def epsilon(scaled, timestep, prompt):
        seen.append(x := scaled * (1 + sigma**2) ** 0.5)
        return (x - denoised(x / (1 + sigma), (sigma / (1 + sigma)).expand_as(prompt), prompt)) / sigma

    graph = Graph(toy.model(epsilon, "EPS"), latent={"samples": torch.zeros(3, 4, 4, 4)}, sigmas=sigmas)
    graph.sampler = starting_from(start)
    graph.projected(**settings(CASES[name]), end_percent=1.0)
    assert (seen[-1][:3].cpu() - wanted).norm() / (wanted - start).norm() < 1e-4


@pytest.mark.parametrize(("iterations", "calls"), [(1, 68), (2, 96), (3, 124)])
def test_call_counts(iterations, calls):
    graph = Graph(steps=20)
    graph.through("sampler", mode="exact", iterations=iterations, safeguard=False)
    assert calls_made(graph) == calls
