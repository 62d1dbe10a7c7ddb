"""lean must keep fast's picture, and say what it saved."""

from dataclasses import replace

import pytest
import torch
from comfy.samplers import SAMPLER_NAMES

from support import architectures
from support.graphs import Graph, calls_made, randn
from support.oracle import settings
from testbed import toy
from testbed.inprocess import call


def assert_keeps_the_picture(graph, form="sampler"):
    lean, fast = (graph.through(form, **settings(mode)) for mode in ("lean", "fast"))
    assert (lean - fast).norm() < 0.05 * (fast - fast.mean()).norm()
    return lean


@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_every_stock_sampler(name):
    """The negative is near enough for a gap of a trained model's size."""
    assert_keeps_the_picture(Graph(negative=toy.prompt(0.5), sampler_name=name, steps=20))


def test_masks_and_regions(said):
    area = call("ConditioningSetArea", conditioning=toy.prompt(0.1), width=32, height=24, x=8, y=8)
    mask = torch.linspace(-0.5, 1.2, 6).clamp(0, 1).expand(1, 6, 6)
    graph = Graph(negative=toy.prompt(-0.2) + area, latent={"samples": randn(2, 4, 6, 6), "noise_mask": mask}, steps=20)
    protected = (mask == 0).expand(4, 6, 6).flatten()
    lean = assert_keeps_the_picture(graph)
    assert f"lean saved {2 * 4 * 20 - calls_made(graph)} calls" in said()[0]
    assert torch.equal(lean[:, protected], graph.stock()[:, protected])


def test_video_in_context_windows(said):
    graph, windows = architectures.wan(frames=5), {"context_length": 4, "context_overlap": 1, "dim": 2}
    graph.negative = [[0.5 * graph.positive[0][0], {}]]
    assert_keeps_the_picture(replace(graph, model=call("ContextWindowsManual", model=graph.model, **windows), steps=20))
    lean, fast = (int(text.split(" model calls")[0].split()[-1]) for text in said())
    assert f"lean saved {fast - lean} calls" in said()[0]


@pytest.mark.parametrize(("graph", "inputs"), [({"denoise": 0.3}, {}), ({}, {"end_percent": 0.1})], ids=str)
def test_saving_does_not_depend_on_the_projected_range(graph, inputs, said):
    graph = Graph(negative=toy.prompt(0.5), steps=20, **graph)
    graph.through("sampler", **settings("lean", **inputs))
    assert calls_made(graph) <= 30 and f"lean saved {40 - calls_made(graph)} calls" in said()[0]


@pytest.mark.parametrize(
    ("inputs", "why"),
    [({"steps": 2}, "would have changed the picture"), ({"cfg": 1.0}, "none that it could leave out")],
)
def test_where_it_saves_nothing_it_is_fast_and_says_why(inputs, why, said):
    graph = Graph(**inputs)
    assert torch.equal(*(graph.through("sampler", **settings(mode)) for mode in ("lean", "fast")))
    assert "lean saved no calls" in said()[0] and why in said()[0]
