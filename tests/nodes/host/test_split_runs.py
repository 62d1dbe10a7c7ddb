from dataclasses import replace

import pytest
import torch

from support.graphs import Graph, flat, miniature
from support.oracle import SETTINGS, expected, off
from testbed import toy
from testbed.inprocess import call


def in_two(graph, form, second_model=None, at=10, **settings):
    latent = graph.latent
    for first, model in ((True, graph.model), (False, second_model or graph.model)):
        inputs = replace(graph, model=model, latent=latent).inputs()
        if form == "custom":
            sampler = call("CFGMPSamplerCustom", sampler=graph.base_sampler(), **settings)
            inputs = {name: inputs[name] for name in ("model", "positive", "negative", "cfg", "latent_image")}
            sigmas = graph.schedule()[: at + 1] if first else graph.schedule()[at:]
            latent = call(
                "SamplerCustom", **inputs, add_noise=first, noise_seed=graph.seed, sampler=sampler, sigmas=sigmas
            )
            continue
        if first:
            inputs |= {"noise_seed": graph.seed, "end_at_step": at, "return_with_leftover_noise": "enable"}
        else:
            inputs |= {"add_noise": "disable", "start_at_step": at}
        if form == "apply":
            latent = call("KSamplerAdvanced", **inputs | {"model": call("CFGMPApply", model=model, **settings)})
        else:
            latent = call("CFGMPSamplerAdvanced", **inputs, **settings)
    return flat(latent)


@pytest.mark.parametrize("form", ["advanced", "apply", "custom"])
@pytest.mark.parametrize("settings", [{}, {"start_percent": 0.3, "operator": "H then G"}])
def test_two_halves_equal_the_whole(form, settings):
    graph = Graph(steps=20)
    whole = graph.projected(mode="exact", **settings)
    assert off(in_two(graph, form, mode="exact", **settings), whole, graph.stock()) < 1e-3


def test_fast_stays_as_close_to_exact_when_split():
    graph, _ = miniature(images=4, steps=20)
    exact, stock = graph.through("sampler", mode="exact"), graph.stock()
    assert off(in_two(graph, "advanced"), exact, stock) <= off(graph.through("sampler"), exact, stock) + 0.01


@pytest.mark.parametrize("form", ["advanced", "apply", "custom"])
def test_two_models_as_in_wan_2_2(form, mode):
    graph, second = Graph(steps=20), toy.model(lambda *inputs: 0.8 * toy.velocity(*inputs))
    middle = expected(replace(graph, sigmas=graph.schedule()[:11]), mode).view(2, 4, 6, 6)
    rest = replace(graph, model=second, sigmas=graph.schedule()[10:], latent={"samples": middle}, seed=None)
    wanted = expected(rest, mode)
    stock = in_two(graph, form, second, iterations=0)
    assert off(in_two(graph, form, second, **SETTINGS[mode]), wanted, stock) < 0.01


def test_the_range_is_that_of_the_whole_schedule(mode, said):
    graph = Graph(steps=20)
    in_two(graph, "advanced", mode=mode)
    assert "Projected 10 of 10" in said()[1] and "Projected 4 of 10" in said()[3]
    late = replace(graph, sigmas=graph.schedule()[14:])
    assert torch.equal(late.projected(mode=mode), late.stock())
    assert "no step of this run descends between start_percent and end_percent" in said()[-1]
