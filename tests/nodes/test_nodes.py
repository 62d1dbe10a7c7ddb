import pytest
import torch

from support.graphs import FORMS, Graph, calls_made, miniature
from support.oracle import off
from testbed.inprocess import call, defaults, node_classes, pack_module


@pytest.mark.parametrize("operator", ["G", "H", "H then G"])
def test_all_nodes_agree_and_announce_their_true_cost(operator, mode, said):
    graph = Graph(steps=20)
    assert graph.forms == FORMS
    graph.projected(mode=mode, operator=operator)
    calls = {"exact": 124, "fast": 58}[mode]
    assert calls_made(graph) == calls * len(FORMS)
    assert all(f"{calls} model calls in all" in text for text in said()[::2])
    for text in said()[1::2]:
        assert f"Projected 14 of 20 steps. {calls} model calls (plain: 40)." in text and "the negative prompt" in text


def test_flux_costs_52_calls_where_exact_costs_104(said):
    graph, _ = miniature("mini_flux", side=32, steps=20, cfg=1.0)
    for mode in ("fast", "exact"):
        graph.through("sampler", mode=mode)
    assert "52 model calls in all" in said()[0] and "52 model calls (plain: 20)" in said()[1]
    assert "104 model calls (" in said()[3]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("iterations", [0, 2])
def test_with_the_patch_as_well_the_node_nearest_the_sampler_projects_once(form, iterations, mode):
    graph = Graph()
    alone, cost = graph.through(form, mode=mode, iterations=iterations), calls_made(graph)
    graph.model = call("CFGMPApply", model=graph.model, iterations=5)
    assert torch.equal(graph.through(form, mode=mode, iterations=iterations), alone)
    assert calls_made(graph) == 2 * cost


def test_the_patch_leaves_its_input_alone_and_keeps_no_state(mode):
    graph = Graph()
    stock, model = graph.stock(), call("CFGMPApply", model=graph.model, mode=mode)
    first = graph.stock(model)
    Graph(graph.model, latent={"samples": torch.zeros(1, 4, 9, 3)}).stock(model)
    assert torch.equal(graph.stock(model), first) and torch.equal(graph.stock(), stock)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start_percent": 0.5, "end_percent": 0.5}, "is empty. Put start_percent below end_percent"),
        ({"iterations": -1}, "iterations is -1. Set it between 0 and 32"),
        ({"step_fraction": float("nan")}, "step_fraction is nan"),
        ({"mode": "quick"}, "'quick' is not a valid Mode"),
    ],
)
def test_bad_settings_are_refused_before_any_call(settings, message):
    graph = Graph()
    for form in FORMS:
        with pytest.raises(ValueError, match=message):
            graph.through(form, **settings)
    assert calls_made(graph) == 0


@pytest.mark.parametrize(
    ("ours", "stock"), [("CFGMPSampler", "KSampler"), ("CFGMPSamplerAdvanced", "KSamplerAdvanced")]
)
def test_stock_inputs_keep_their_names_and_order(ours, stock):
    names, wanted = (list(node_classes()[node].INPUT_TYPES()["required"]) for node in (ours, stock))
    assert names[: len(wanted)] == wanted
    assert {"steps": 20, "cfg": 4.0, "sampler_name": "euler", "scheduler": "simple"}.items() <= defaults(ours).items()


@pytest.mark.parametrize(("name", "cfg", "images"), [("mini_sd3", 3.0, 3), ("mini_flux", 1.0, 8)])
def test_on_trained_models_the_gap_falls_and_fast_follows_exact(name, cfg, images):
    graph, _ = miniature(name, images=images, steps=20, cfg=cfg)
    results, reports = {}, []
    for mode in ("exact", "fast"):
        settings, _ = pack_module("nodes.projection_inputs").split({"mode": mode})
        job = pack_module("nodes.host.run").Job(settings, print, reports.append, comparing=True)
        results[mode] = graph.stock(pack_module("nodes.host.attach").to_model(graph.model, job))
        gaps = torch.tensor([[record.gap_before, record.gap_after] for record in reports[-1].records.values()])
        assert (gaps[:, 1] / gaps[:, 0]).mean() < 0.99
    assert torch.tensor([*map(off, results["fast"], results["exact"], graph.stock())]).median() < 0.25
