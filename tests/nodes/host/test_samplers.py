from dataclasses import replace

import pytest
import torch
from comfy.samplers import KSAMPLER, SAMPLER_NAMES, Sampler, sampler_object

from support.graphs import Graph, calls_made
from support.oracle import SETTINGS, assert_projects, closed_form, expected, off
from testbed import toy
from testbed.inprocess import call, node_classes

REFUSED = ("dpm_fast", "dpm_adaptive", "sa_solver", "sa_solver_pece")
WORKING = [name for name in SAMPLER_NAMES if name not in REFUSED]


def wrapping(sampler, factor=1.0):
    """Like Detail Daemon: a closure of another name, which hands on a plain function that may lie about sigma."""

    def detailed(model, x, sigmas, **rest):
        def lying(x, sigma, **arguments):
            return model(x, sigma * factor, **arguments)

        lying.inner_model, lying.sigmas = model.inner_model, model.sigmas
        return sampler.sampler_function(lying, x, sigmas, **rest, **sampler.extra_options)

    return KSAMPLER(detailed)


def test_forty_stock_samplers_work():
    assert len(WORKING) >= 40


@pytest.mark.parametrize("kind", ["FLOW", "EPS"])
@pytest.mark.parametrize("name", WORKING)
def test_projects_at_the_start_of_each_step(name, kind, mode):
    assert_projects(Graph(toy.model(kind=kind), sampler_name=name, steps=6), mode)


@pytest.mark.parametrize("name", SAMPLER_NAMES)
def test_no_iterations_is_stock(name):
    graph = Graph(sampler_name=name, steps=4)
    assert torch.equal(graph.projected(iterations=0), graph.stock())


@pytest.mark.parametrize("name", REFUSED)
def test_the_rest_are_refused_by_name_before_any_call(name, mode):
    graph = Graph(sampler_name=name)
    for form in graph.forms:
        with pytest.raises(ValueError, match=f"sampler {name} .* Choose another sampler"):
            graph.through(form, mode=mode)
    assert calls_made(graph) == 0


@pytest.mark.parametrize("name", ["euler", "heun", "uni_pc", "dpmpp_2m_sde", "euler_cfg_pp"])
def test_a_wrapper_around_a_stock_sampler_works_on_either_side(name, mode):
    graph = Graph(sampler_name=name)
    wanted, stock = expected(graph, mode), graph.stock()
    assert off(replace(graph, sampler=wrapping(sampler_object(name))).projected(**SETTINGS[mode]), wanted, stock) < 0.01
    inner = call("CFGMPSamplerCustom", sampler=sampler_object(name), **SETTINGS[mode])
    assert off(graph.custom(wrapping(inner)), wanted, stock) < 0.01


def test_a_wrapper_that_lowers_sigma_lowers_it_for_the_projection_too(mode):
    levels = set()
    model = toy.model(lambda x, level, prompt: levels.add(round(float(level[0]), 5)) or toy.velocity(x, level, prompt))
    graph = Graph(model, sampler=wrapping(sampler_object("euler"), 0.9))
    graph.projected(mode=mode)
    inside = graph.custom(wrapping(call("CFGMPSamplerCustom", sampler=sampler_object("euler"), mode=mode), 0.9))
    assert sorted(levels, reverse=True) == pytest.approx((0.9 * graph.schedule()[:-1]).tolist(), abs=1e-4)
    assert not torch.equal(inside, graph.stock())


def test_a_wrapped_sa_solver_is_still_refused():
    with pytest.raises(ValueError, match="sampler detailed steps from a latent that it does not show"):
        Graph(sampler=wrapping(sampler_object("sa_solver"))).projected()


def test_churn_is_projected_after_its_noise_and_keeps_the_random_stream():
    def reference(model, x, sigmas, **rest):
        steps = iter(zip(sigmas.tolist(), sigmas[1:].tolist(), strict=False))

        def projecting(x, sigma, **arguments):
            (now, following), s = next(steps), float(sigma[0])
            for _ in range(2 * (now > 0.6)):
                y = x + (now - following) / 2 / s * (x - closed_form()(None, x, sigma, None)[1])
                x.copy_(y - (now - following) / 2 / s * (y - closed_form()(None, y, sigma, None)[0]))
            return model(x, sigma, **arguments)

        return sampler_object("euler").sampler_function(projecting, x, sigmas, s_churn=0.3, **rest)

    graph = Graph(sampler=KSAMPLER(sampler_object("euler").sampler_function, {"s_churn": 0.3}))
    assert off(graph.projected(**SETTINGS["exact"]), graph.custom(KSAMPLER(reference)), graph.stock()) < 0.01


def bypassing(model, x, sigmas, extra_args, **rest):
    return model.inner_model.inner_model.apply_model(x, sigmas[:1])


def shape_bound(model, x, sigmas, **rest):
    return sampler_object("euler").sampler_function(model, x + torch.zeros(6), sigmas, **rest)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (Sampler(), "Sampler has no sampler function"),
        (KSAMPLER(bypassing), "bypassing runs the network itself"),
        (KSAMPLER(shape_bound), "shape_bound failed a trial run"),
        *([(call("SamplerARVideo"), "ar_video")] if "SamplerARVideo" in node_classes() else []),
    ],
)
def test_samplers_that_cannot_be_followed_are_refused(sampler, message):
    graph = Graph(sampler=sampler)
    for form in graph.forms:
        with pytest.raises(ValueError, match=message):
            graph.through(form)
    assert calls_made(graph) == 0


def test_a_sampler_that_leaves_its_script_is_stopped():
    def moody(model, x, sigmas, **rest):
        return sampler_object("heun" if x.shape[-1] > 4 else "euler").sampler_function(model, x, sigmas, **rest)

    with pytest.raises(ValueError, match="moody varies its model calls"):
        Graph(sampler=KSAMPLER(moody)).projected()
