from dataclasses import replace

import pytest
import torch
from comfy.samplers import KSAMPLER, SAMPLER_NAMES, Sampler, sampler_object

from support import packs
from support.graphs import Graph, calls_made, miniature
from support.oracle import PAPER, assert_projects, by_the_paper, expected, off, settings
from testbed import toy
from testbed.inprocess import call


@pytest.mark.parametrize("kind", ["FLOW", "EPS"])
@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_every_stock_sampler_integrates_the_changed_prediction(name, kind, mode):
    graph = Graph(toy.model(kind=kind), sampler=sampler_object(name), steps=6)
    wanted, stock = expected(graph, mode, cfg_pp="cfg_pp" in name, budget=10), graph.stock()
    assert off(graph.projected(**settings(mode, safeguard_budget=10)), wanted, stock) < 0.01


@pytest.mark.parametrize("name", ["euler", "euler_cfg_pp"])
def test_with_euler_the_changed_prediction_is_the_paper_s_move(name):
    graph = Graph(sampler_name=name)
    assert off(graph.projected(**PAPER), by_the_paper(graph), graph.stock()) < 1e-3


@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_no_iterations_is_stock_and_fast_costs_what_stock_does(name):
    graph = Graph(sampler_name=name, steps=4)
    stock, labels = graph.stock(), list(graph.network.labels)
    assert torch.equal(graph.projected(iterations=0), stock)
    graph.network.labels.clear()
    graph.through("sampler", **settings("fast"))
    assert graph.network.labels == labels or name == "dpm_adaptive"  # it takes as many steps as it sees fit


@pytest.mark.parametrize("name", ["lms", "ipndm_v", "dpm_fast"])
def test_samplers_that_extrapolate_do_not_blow_up_at_the_end_of_the_range(name, mode):
    graph, _ = miniature(side=64, steps=10, cfg=1.5, sampler_name=name)
    assert graph.through("sampler", mode=mode).std() < 1.15 * replace(graph, cfg=3.0).stock().std()


@pytest.mark.parametrize("mode", ["exact", "fast", "lean"])
def test_a_latent_that_changes_size_mid_run(mode, said):
    graph = Graph(sampler=call("SamplerLCMUpscale", scale_ratio=2.0), steps=20)
    result, stock = graph.projected(**settings(mode)), graph.stock()
    assert result.shape == stock.shape == (2, 4 * 12 * 12) and "Projected 14 of 20" in said()[-1]
    assert 0 < (result - stock).norm() < stock.norm()


def test_a_sampler_with_calls_inside_its_steps(mode):
    assert_projects(Graph(sampler=KSAMPLER(packs.two_stage)), mode)


@pytest.mark.parametrize("twin", ["euler", "euler_cfg_pp"])
def test_a_sampler_that_takes_the_negative_is_cfg_pp_only_if_it_steps_along_it(twin, mode):
    inputs, stock = {"steps": 20, "cfg": 1.5}, Graph(steps=20, cfg=1.5, sampler_name=twin)
    graph = Graph(sampler=KSAMPLER(packs.listening, {"cfg_pp": twin != "euler"}), **inputs)
    result, wanted = (each.projected(mode=mode, safeguard_budget=2.0) for each in (graph, stock))
    assert type(result) is torch.Tensor and off(result, wanted, stock.stock()) < 1e-3


def test_churn(mode):
    assert_projects(Graph(sampler=KSAMPLER(sampler_object("euler").sampler_function, {"s_churn": 0.3})), mode)


@pytest.mark.parametrize("factor", [1.0, 0.98])
@pytest.mark.parametrize("name", ["euler", "heun", "uni_pc", "dpmpp_2m_sde"])
def test_a_wrapper_around_a_stock_sampler_works_on_either_side(name, factor, mode):
    graph = Graph(sampler=packs.detailing(sampler_object(name), factor))
    inner = call("CFGMPSamplerCustom", sampler=sampler_object(name), **settings(mode))
    assert torch.equal(graph.custom(packs.detailing(inner, factor)), assert_projects(graph, mode))


def test_a_sampler_without_a_sampler_function(mode):
    class Whole(Sampler):
        def sample(self, *args):
            return sampler_object("euler").sample(*args)

    assert torch.equal(Graph(sampler=Whole()).projected(**settings(mode)), Graph().projected(**settings(mode)))


def test_a_sampler_that_goes_round_the_guider_is_stock_and_says_so(said):
    graph = Graph(sampler=KSAMPLER(lambda model, x, sigmas, **rest: x / 2))
    assert torch.equal(graph.projected(), graph.stock()) and calls_made(graph) == 0
    assert all("runs the model in a way of its own" in text for text in said()) and len(said()) == 2
