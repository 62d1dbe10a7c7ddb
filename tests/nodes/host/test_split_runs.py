from dataclasses import replace

import pytest
import torch

from support.graphs import Graph, flat, miniature
from support.oracle import BUDGET, expected, off, settings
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
@pytest.mark.parametrize("inputs", [{}, {"start_percent": 0.3, "operator": "H then G"}])
def test_two_halves_equal_the_whole(form, inputs):
    inputs = inputs | {"mode": "exact", "safeguard_budget": BUDGET}
    graph = Graph(steps=20)
    whole = graph.projected(**inputs)
    assert off(in_two(graph, form, **inputs), whole, graph.stock()) < 1e-3


def test_fast_stays_close_to_exact_when_split():
    graph, _ = miniature(images=4, steps=20, cfg=2.0)
    exact, stock = graph.through("sampler", mode="exact"), graph.stock()
    assert torch.tensor([*map(off, in_two(graph, "advanced"), exact, stock, strict=False)]).median() < 0.15


@pytest.mark.parametrize("form", ["advanced", "apply", "custom"])
def test_two_models_as_in_wan_2_2(form, mode):
    graph, second = Graph(steps=20), toy.model(lambda *inputs: 0.8 * toy.velocity(*inputs))
    middle = expected(replace(graph, sigmas=graph.schedule()[:11]), mode).view(2, 4, 6, 6)
    rest = replace(graph, model=second, sigmas=graph.schedule()[10:], latent={"samples": middle}, seed=None)
    wanted = expected(rest, mode)
    stock = in_two(graph, form, second, iterations=0)
    assert off(in_two(graph, form, second, **settings(mode)), wanted, stock) < 0.01


def test_the_range_is_that_of_the_whole_schedule(mode, said):
    graph = Graph(steps=20)
    in_two(graph, "advanced", **settings(mode))
    assert "Projected 10 of 10" in said()[0] and "Projected 4 of 10" in said()[1]
    late = replace(graph, sigmas=graph.schedule()[14:])
    assert torch.equal(late.projected(mode=mode), late.stock())
    assert "low denoise or a late stage. To project it, set them to 0 and 1" in said()[-1]
    assert not torch.equal(late.projected(**settings(mode, start_percent=0.0, end_percent=1.0)), late.stock())
