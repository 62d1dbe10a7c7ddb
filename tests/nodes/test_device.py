"""Every mode and node keeps to the model's device, and to float32."""

import pytest
import torch

from support.device import DEVICE, SecondDevice
from support.graphs import Graph, randn
from support.oracle import BUDGET
from testbed import toy
from testbed.inprocess import call, outputs

MASKED = {"samples": randn(2, 4, 6, 6), "noise_mask": (torch.arange(6) < 3).float().expand(1, 6, 6)}
CASES = {
    "a negative": lambda: Graph(steps=12),
    "embedded guidance": lambda: Graph(toy.model(guidance_input=True), cfg=1.0, steps=12),
    "epsilon, with a mask": lambda: Graph(toy.model(kind="EPS"), latent=MASKED),
    "cfg_pp": lambda: Graph(sampler_name="dpmpp_2m_cfg_pp", cfg=1.2),
    "an area": lambda: Graph(positive=call("ConditioningSetArea", conditioning=toy.prompt(0.8), width=32, height=24)),
}


def on_device(graph, run):
    graph.model.load_device = DEVICE
    with SecondDevice() as device:
        result = run()
    assert device.operations > 100
    return result


def test_the_second_device_refuses_what_a_real_one_would():
    with SecondDevice():
        there = torch.ones(2).to(DEVICE)
        assert (there * torch.tensor(2.0)).device == there.new_zeros(1).device == DEVICE != there.cpu().device
        with pytest.raises(AssertionError, match="mixes devices"):
            there + torch.ones(2)
        with pytest.raises(AssertionError, match="float64"):
            there.double()


@pytest.mark.parametrize("mode", ["exact", "fast", "lean"])
@pytest.mark.parametrize("case", CASES)
def test_the_samplers(case, mode):
    graph, inputs = CASES[case](), {"mode": mode, "safeguard_budget": BUDGET, "anderson_window": 2, "iterations": 2}
    wanted = CASES[case]().through("sampler", **inputs)
    for form in graph.forms if case == "a negative" else ["sampler"]:
        assert torch.equal(on_device(graph, lambda form=form: graph.through(form, **inputs)), wanted)


@pytest.mark.parametrize("case", ["a negative", "embedded guidance"])
def test_compare_and_the_scout(case):
    graph = CASES[case]()
    assert compared_and_scouted(CASES[case]()) == on_device(graph, lambda: compared_and_scouted(graph))


def compared_and_scouted(graph):
    graph.steps = 6
    shared = {"vae": toy.FirstChannels(), "seeds": 1, "safeguard_budget": BUDGET, "also_lean": True, "cfg_values": "2"}
    guider = call("CFGGuider", model=graph.model, positive=graph.positive, negative=graph.negative, cfg=graph.cfg)
    custom = {"guider": guider, "sampler": graph.base_sampler(), "sigmas": graph.schedule()}
    scouting = {name: graph.inputs()[name] for name in ("model", "positive", "negative", "cfg", "latent_image")}
    compared = outputs("CFGMPCompare", **graph.inputs(), **shared)[5]
    also = outputs("CFGMPCompareCustom", **custom, latent_image=graph.latent, **shared)[5]
    return compared["samples"].tolist(), also["samples"].tolist(), call("CFGMPSeedScout", **scouting)
