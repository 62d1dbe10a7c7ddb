"""What the safeguard does in a graph, and what the node then says."""

import re
from dataclasses import replace

import pytest
import torch

from support.graphs import Graph, calls_made, miniature, randn
from support.oracle import assert_projects, closed_form, off
from testbed import toy
from testbed.inprocess import call


@pytest.mark.parametrize("mask", [None, (torch.arange(6) < 3).float().expand(1, 6, 6)], ids=["whole", "masked"])
@pytest.mark.parametrize("kind", ["FLOW", "EPS"])
def test_each_item_gets_the_budget_that_its_cfg_leaves(kind, mask, mode):
    latent = {"samples": randn(2, 4, 6, 6), "noise_mask": mask}
    assert_projects(Graph(toy.model(kind=kind), latent=latent, cfg=1.5), mode, budget=0.6 if kind == "FLOW" else 0.3)


def test_the_node_says_what_it_added(said):
    Graph(steps=20, cfg=4.0).through("sampler", safeguard_budget=10.0)
    low, high = (4 + 2 * following / s for s, following in Graph(steps=20).schedule().unfold(0, 2, 1)[[13, 0]])
    assert said()[0].startswith(f"[CFG-MP] cfg 4 acted as {low:.1f} to {high:.1f}. ")
    assert said()[0].endswith("Projected 14 of 20 steps in 40 model calls.")


@pytest.mark.parametrize("cfg", ["1.01", "1.25", "3", "7.5"])
def test_the_node_repeats_the_cfg_as_it_was_typed(cfg, mode, said):
    Graph(cfg=float(cfg)).through("sampler", mode=mode, safeguard_budget=10.0)
    assert f"] cfg {cfg} acted as" in said()[0]


@pytest.mark.parametrize(("budget", "limit"), [(10.0, "iterations"), (0.5, "safeguard_budget")])
def test_the_limit_that_the_node_names_is_the_one_that_changes_the_picture(budget, limit, said):
    graph, inputs = Graph(cfg=1.5), {"iterations": 3, "safeguard_budget": budget}
    result = graph.through("sampler", **inputs)
    assert f"{limit} was the limit" in said()[0]
    for name, value in {"iterations": 4, "safeguard_budget": 0.9 * budget}.items():
        assert torch.equal(graph.through("sampler", **inputs | {name: value}), result) == (name != limit)


@pytest.mark.parametrize("cfg", [0.0, 0.5])
def test_below_cfg_1_nothing_is_added(cfg, mode, said):
    graph = Graph(cfg=cfg)
    result = graph.through("sampler", mode=mode, safeguard_budget=10.0)
    assert calls_made(graph) == 16 and torch.equal(result, graph.stock()) and "less of the prompt" in said()[0]


@pytest.mark.parametrize("against", ["three red circles", "two blue circles", "two red squares"])
def test_a_negative_one_word_from_the_prompt_gives_stock_s_picture(against, mode, said):
    graph, _ = miniature(text="two red circles", against=against, side=32, steps=4, cfg=1.5)
    assert torch.equal(graph.through("sampler", mode=mode), graph.stock()) and "nearly the same text" in said()[0]


@pytest.mark.parametrize("against", ["", "one blue square", "two green crosses"])
def test_an_ordinary_negative_is_projected(against, said):
    miniature(text="two red circles", against=against, side=32, steps=4, cfg=1.5)[0].through("sampler")
    assert "cfg 1.5 acted as" in said()[0]


def test_a_model_with_a_guidance_input_is_told_to_use_cfg_1(said):
    Graph(toy.model(guidance_input=True), cfg=4.0).through("sampler")
    assert "Set cfg to 1" in said()[0] and "raise safeguard_budget" not in said()[0]


@pytest.mark.parametrize("mode", ["exact", "fast", "lean"])
def test_guidance_30_costs_what_stock_does(mode, said):
    positive = call("FluxGuidance", conditioning=Graph().positive, guidance=30.0)
    graph = Graph(toy.model(guidance_input=True), positive, cfg=1.0, steps=20)
    result = graph.through("sampler", mode=mode)
    assert calls_made(graph) == 20 and torch.equal(result, graph.stock()) and "guidance is so high" in said()[0]


def test_with_the_budget_spent_the_result_is_stock_and_both_remedies_work(mode, said):
    graph, _ = miniature(side=64, steps=6, cfg=12.0)
    assert torch.equal(graph.through("sampler", mode=mode), graph.stock())
    remedies = (
        r"Nothing added: cfg 12 already pushes as hard.* below ([\d.]+) or raise safeguard_budget above ([\d.]+)\. "
    )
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
def test_more_iterations_than_the_budget_holds_change_little(anderson, mode):
    graph, _ = miniature(side=32, steps=5, cfg=2.0)
    usual, many = (graph.through("sampler", mode=mode, anderson=anderson, iterations=k) for k in (8, 32))
    assert off(many, usual, graph.stock()) < 0.15


def flux(guidance, steps):
    graph, _ = miniature("mini_flux", side=32, steps=steps, cfg=1.0)
    return replace(graph, positive=call("FluxGuidance", conditioning=graph.positive, guidance=guidance))


@pytest.mark.parametrize("anderson", [True, False])
def test_embedded_guidance_gains_at_most_what_cfg_would(anderson, mode, said):
    flux(15.0, 5).through("sampler", mode=mode, anderson=anderson, safeguard_budget=10.0)
    assert 15 < float(re.search(r"guidance 15 acted as .*?([\d.]+)\. ", said()[0])[1]) <= 15 + 1.5 + 0.5 * anderson


@pytest.mark.parametrize(("mode", "calls"), [("fast", [34]), ("lean", range(27))])
def test_embedded_guidance_costs_a_call_a_step_and_fewer_with_the_budget_spent(mode, calls, said):
    flux(3.5, 20).through("sampler", mode=mode, safeguard_budget=10.0)
    flux(3.5, 20).through("sampler", mode=mode, safeguard_budget=0.01)
    assert int(re.search(r"in (\d+) model calls", said()[0])[1]) in calls and ". 21 model calls." in said()[1]
