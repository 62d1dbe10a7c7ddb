import pytest
import torch

from support.graphs import FORMS, Graph, calls_made, miniature
from support.oracle import BUDGET, off
from testbed import toy
from testbed.inprocess import call, defaults, node_classes


@pytest.mark.parametrize("operator", ["G", "H", "H then G"])
@pytest.mark.parametrize(("mode", "calls"), [("exact", 138), ("fast", 40), ("lean", None)])
def test_all_nodes_agree_and_report_their_true_cost(operator, mode, calls, said):
    graph = Graph(steps=20)
    assert graph.forms == FORMS
    graph.projected(mode=mode, operator=operator, safeguard_budget=BUDGET)
    calls = calls or calls_made(graph) // len(FORMS)  # lean decides as it goes
    assert calls_made(graph) == calls * len(FORMS) and len(said()) == len(FORMS)
    assert all(f"Projected 14 of 20 steps in {calls} model calls." in text for text in said())


def test_the_paper_s_algorithm_costs_104_calls_on_flux(said):
    miniature("mini_flux", side=32, steps=20, cfg=1.0)[0].through("sampler", mode="exact", safeguard=False)
    assert "in 104 model calls" in said()[0]


def test_no_iterations_is_stock_whatever_the_other_inputs_are(said):
    graph = Graph(toy.model(kind="IMG_TO_IMG"))
    inputs = {"start_percent": 0.9, "end_percent": 0.1, "unconditional": "zero guidance", "mode": "lean"}
    assert torch.equal(graph.projected(iterations=0, **inputs), graph.stock())
    assert all("Off: iterations is 0" in text for text in said())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("iterations", [0, 2])
def test_with_the_patch_as_well_the_node_nearest_the_sampler_projects_once(form, iterations, mode):
    graph = Graph()
    alone, cost = graph.through(form, mode=mode, iterations=iterations, safeguard_budget=BUDGET), calls_made(graph)
    graph.model = call("CFGMPApply", model=graph.model, iterations=5)
    assert torch.equal(graph.through(form, mode=mode, iterations=iterations, safeguard_budget=BUDGET), alone)
    assert calls_made(graph) == 2 * cost


def test_the_patch_leaves_its_input_alone_and_keeps_no_state(mode):
    graph = Graph()
    stock, model = graph.stock(), call("CFGMPApply", model=graph.model, mode=mode, safeguard_budget=BUDGET)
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


@pytest.mark.parametrize(("name", "cfg"), [("mini_sd3", 2.0), ("mini_flux", 1.0)])
def test_on_trained_models_fast_follows_exact(name, cfg):
    graph, _ = miniature(name, images=3, steps=20, cfg=cfg)
    exact, fast = (graph.through("sampler", mode=mode) for mode in ("exact", "fast"))
    assert torch.tensor([*map(off, fast, exact, graph.stock(), strict=False)]).median() < 0.15
