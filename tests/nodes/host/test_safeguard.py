"""What the safeguard does in a graph, and what the node then says."""

import re
from dataclasses import replace

import pytest
import torch

from support.graphs import Graph, miniature, randn
from support.oracle import assert_projects, closed_form, off
from testbed import toy
from testbed.inprocess import call


@pytest.mark.parametrize("mask", [None, (torch.arange(6) < 3).float().expand(1, 6, 6)], ids=["whole", "masked"])
@pytest.mark.parametrize("kind", ["FLOW", "EPS"])
def test_each_item_gets_the_headroom_that_its_cfg_leaves(kind, mask, mode):
    latent = {"samples": randn(2, 4, 6, 6), "noise_mask": mask}
    assert_projects(Graph(toy.model(kind=kind), latent=latent, cfg=1.5), mode, budget=0.6 if kind == "FLOW" else 0.3)


def test_the_node_says_what_it_added(said):
    Graph(steps=20, cfg=4.0).through("sampler", safeguard_budget=10.0)
    low, high = (4 + 2 * following / s for s, following in Graph(steps=20).schedule().unfold(0, 2, 1)[[13, 0]])
    assert said() == [f"[CFG-MP] cfg 4 acted as {low:.1f} to {high:.1f}. Projected 14 of 20 steps in 40 model calls."]


def test_without_headroom_the_result_is_stock_and_both_remedies_work(mode, said):
    graph, _ = miniature(side=64, steps=6, cfg=12.0)
    assert torch.equal(graph.through("sampler", mode=mode), graph.stock())
    remedies = r"Nothing added: cfg 12 leaves no headroom.* below ([\d.]+) or raise safeguard_budget above ([\d.]+)\. "
    cfg, budget = map(float, re.search(remedies, said()[0]).groups())
    replace(graph, cfg=cfg - 0.1).through("sampler", mode=mode)
    graph.through("sampler", mode=mode, safeguard_budget=budget + 0.05)
    assert all("acted as" in text for text in said()[1:])


@pytest.mark.parametrize("mode", ["exact", "fast", "lean"])
def test_equal_prompts_give_stock_s_picture_and_a_note(mode, said):
    graph, _ = miniature(side=64, steps=8)
    graph.negative = graph.positive
    assert torch.allclose(graph.through("sampler", mode=mode), graph.stock(), atol=1e-4)
    assert "predicts the same with and without the prompt" in said()[-1]


def test_a_small_gap_shortens_the_operator_s_reach(mode):
    assert_projects(Graph(negative=toy.prompt(0.75)), mode, branches=closed_form(uncond=0.75))


def test_nearly_equal_prompts_change_the_picture_only_as_much_as_a_higher_cfg_would(mode):
    graph = Graph(negative=toy.prompt(0.799))
    change, by_cfg = (each - graph.stock() for each in (graph.projected(mode=mode), replace(graph, cfg=5.0).stock()))
    assert 0 < change.norm() < 1.5 * by_cfg.norm()


@pytest.mark.parametrize("anderson", [True, False])
def test_more_iterations_than_the_headroom_holds_change_little(anderson, mode):
    graph, _ = miniature(side=32, steps=5, cfg=2.0)
    usual, many = (graph.through("sampler", mode=mode, anderson=anderson, iterations=k) for k in (8, 32))
    assert off(many, usual, graph.stock()) < 0.15


def flux(guidance, steps):
    graph, _ = miniature("mini_flux", side=32, steps=steps, cfg=1.0)
    return replace(graph, positive=call("FluxGuidance", conditioning=graph.positive, guidance=guidance))


@pytest.mark.parametrize("anderson", [True, False])
def test_embedded_guidance_gains_at_most_what_cfg_would(anderson, mode, said):
    flux(30.0, 5).through("sampler", mode=mode, anderson=anderson, safeguard_budget=10.0)
    assert 30 < float(re.search(r"guidance 30 acted as .*?([\d.]+)\. ", said()[0])[1]) <= 30 + 1.5 + 0.5 * anderson


@pytest.mark.parametrize(("mode", "calls"), [("fast", 34), ("lean", 28)])
def test_embedded_guidance_costs_a_call_a_step_and_fewer_without_headroom(mode, calls, said):
    flux(3.5, 20).through("sampler", mode=mode, safeguard_budget=10.0)
    flux(3.5, 20).through("sampler", mode=mode, safeguard_budget=0.01)
    assert f"in {calls} model calls" in said()[0] and said()[1].endswith(". 21 model calls.")
