import pytest
import torch
from comfy.patcher_extension import WrappersMP
from comfy.samplers import CFGGuider

from support.graphs import NEGATIVE, POSITIVE, Graph, calls_made
from support.oracle import assert_projects, closed_form
from testbed import toy
from testbed.inprocess import call, node_classes

CONDS = {"positive": toy.prompt(POSITIVE), "negative": toy.prompt(NEGATIVE)}
needs_dual_model = pytest.mark.skipif("DualModelGuider" not in node_classes(), reason="newer than this ComfyUI")


def dual_cfg(**scales):
    prompts = {"cond1": CONDS["positive"], "cond2": toy.prompt(0.3), "negative": CONDS["negative"]}
    return lambda model: call(
        "DualCFGGuider", model=model, **prompts, **{"cfg_conds": 3, "cfg_cond2_negative": 2} | scales
    )


def perp_neg(**scales):
    prompts = {"positive": CONDS["positive"], "negative": toy.prompt(0.3), "empty_conditioning": CONDS["negative"]}
    return lambda model: call("PerpNegGuider", model=model, cfg=3.0, **prompts, **scales)


def basic(model):
    return call("BasicGuider", model=model, conditioning=CONDS["positive"])


@pytest.mark.parametrize(
    "guider", [dual_cfg(), dual_cfg(style="nested"), dual_cfg(cfg_cond2_negative=1), perp_neg(), perp_neg(neg_scale=0)]
)
def test_three_way_guiders_use_their_unconditional_branch_at_the_announced_cost(guider, mode, said):
    graph = Graph(guider=guider)
    graph.through("apply", mode=mode)
    assert f" {calls_made(graph)} model calls in all" in said()[0]
    assert_projects(graph, mode, branches=closed_form())


@needs_dual_model
def test_dual_model_runs_the_negative_on_the_second_model(mode):
    def other(x, level, prompt):
        return 0.7 * toy.velocity(x, level, prompt)

    second = toy.model(other)
    graph = Graph(guider=lambda model: call("DualModelGuider", model=model, model_negative=second, cfg=3.0, **CONDS))
    assert_projects(graph, mode, branches=closed_form(uncond_velocity=other))


def test_each_half_runs_one_branch_under_its_stock_label():
    graph = Graph(steps=1)
    graph.through("sampler", mode="exact", iterations=2)
    assert [sorted(labels) for labels in graph.network.labels] == [[1], [0], [1], [0], [0, 1]]


def test_a_subclass_that_predicts_as_stock_does_is_accepted(mode):
    class Renamed(CFGGuider):
        pass

    def guider(model):
        made = Renamed(model)
        made.set_conds(**CONDS)
        made.set_cfg(3.0)
        return made

    assert_projects(Graph(guider=guider), mode, branches=closed_form())


@pytest.mark.parametrize("method", ["predict_noise", "__call__"])
def test_an_unknown_guider_is_refused_by_name(method, mode):
    kind = type("Homemade", (CFGGuider,), {method: lambda self, x, *args, **kwargs: x})

    def guider(model):
        made = kind(model)
        made.set_conds(**CONDS)
        return made

    for form in Graph(guider=guider).forms:
        with pytest.raises(ValueError, match="guider Homemade"):
            Graph(guider=guider).through(form, mode=mode)


def test_a_guider_swapped_for_a_stand_in_is_never_taken_for_a_branch():
    class StandIn:
        def __init__(self, real):
            self.real = real

        def __getattr__(self, name):
            return getattr(self.real, name)

        def __call__(self, *args, **kwargs):
            return self.real(*args, **kwargs)

    graph = Graph()
    graph.model.add_wrapper(WrappersMP.SAMPLER_SAMPLE, lambda run, guider, *rest: run(StandIn(guider), *rest))
    with pytest.raises(ValueError, match="guider StandIn"):
        graph.projected()


@pytest.mark.parametrize(
    "inputs",
    [{"cfg": 1.0}, {"cfg": 1.0, "sampler_name": "sa_solver"}, {"guider": basic}]
    + [{"guider": dual_cfg(cfg_conds=1, cfg_cond2_negative=1)}],
)
def test_cfg_1_is_stock_at_stock_cost_and_says_so(inputs, mode, said):
    graph = Graph(**inputs)
    stock, cost = graph.stock(), calls_made(graph)
    assert torch.equal(graph.projected(mode=mode), stock)
    assert calls_made(graph) == cost * (1 + len(graph.forms))
    assert len(said()) == len(graph.forms) and all("Not projected: cfg is 1" in text for text in said())


@pytest.mark.parametrize("name", ["euler", "euler_cfg_pp"])
def test_negative_prompt_opts_in_at_cfg_1(name, mode, said):
    graph = Graph(cfg=1.0, sampler_name=name)
    graph.through("sampler", mode=mode, unconditional="negative prompt")
    assert f" {calls_made(graph)} model calls in all" in said()[0]
    assert_projects(graph, mode, {"unconditional": "negative prompt"}, branches=closed_form())


def test_negative_prompt_needs_a_negative():
    graph = Graph(guider=basic)
    with pytest.raises(ValueError, match="has no negative"):
        graph.projected(unconditional="negative prompt")
    assert calls_made(graph) == 0


@pytest.mark.skipif("CFGOverride" not in node_classes(), reason="newer than this ComfyUI")
def test_a_negative_that_the_guided_call_skips_is_computed(mode):
    model = call("CFGOverride", model=toy.model(), cfg=1.0, start_percent=0.2, end_percent=0.5)
    assert_projects(Graph(model), mode, branches=closed_form())
