from dataclasses import replace

import pytest
import torch
from comfy.samplers import SAMPLER_NAMES

from support import architectures
from support.graphs import Graph, calls_made, randn
from support.oracle import assert_projects, expected, off, settings
from testbed import toy
from testbed.inprocess import call


def test_the_negative_runs_on_eight_of_twenty_steps(said):
    graph = Graph(steps=20)
    graph.through("sampler", **settings("lean"))
    assert [step for step, labels in enumerate(graph.network.labels) if 1 in labels] == [0, 1, 2, 4, 6, 8, 10, 12]
    assert calls_made(graph) == 28 and "Projected 14 of 20 steps in 28 model calls" in said()[-1]


@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_every_stock_sampler(name):
    graph = Graph(sampler=call("KSamplerSelect", sampler_name=name), steps=20)
    wanted = expected(graph, "lean", cfg_pp="cfg_pp" in name)
    assert off(graph.through("apply", **settings("lean")), wanted, graph.stock()) < 0.01


def test_masks_and_regions():
    area = call("ConditioningSetArea", conditioning=toy.prompt(0.1), width=32, height=24, x=8, y=8)
    latent = {"samples": randn(2, 4, 6, 6), "noise_mask": torch.linspace(-0.5, 1.2, 6).clamp(0, 1).expand(1, 6, 6)}
    assert_projects(Graph(positive=toy.prompt(0.8) + area, latent=latent, steps=20), "lean")


def test_video_in_context_windows():
    graph, windows = architectures.wan(frames=5), {"context_length": 4, "context_overlap": 1, "dim": 2}
    graph = replace(graph, model=call("ContextWindowsManual", model=graph.model, **windows), steps=20)
    assert off(graph.through("sampler", **settings("lean")), expected(graph, "lean"), graph.stock()) < 0.01


@pytest.mark.parametrize("inputs", [{"steps": 4}, {"steps": 7}, {"steps": 20, "denoise": 0.3}], ids=str)
def test_a_coarse_or_late_run_skips_nothing(inputs):
    graph = Graph(**inputs)
    lean = graph.through("sampler", **settings("lean"))
    assert calls_made(graph) == 2 * graph.steps and torch.equal(lean, graph.through("sampler", **settings("fast")))


def test_an_early_end_of_the_range_does_not_end_the_guidance_early():
    graph = Graph(steps=20)
    graph.through("sampler", **settings("lean", end_percent=0.25))
    assert [step for step, labels in enumerate(graph.network.labels) if 1 not in labels] == [3, *range(14, 20)]


@pytest.mark.parametrize(("steps", "calls"), [(10, 18), (12, 21), (13, 19)])
def test_only_a_run_of_short_steps_lets_the_gap_fade(steps, calls):
    graph = Graph(steps=steps)
    graph.through("sampler", **settings("lean"))
    assert calls_made(graph) == calls
