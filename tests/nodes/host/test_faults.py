import gc
import weakref
from dataclasses import replace

import comfy.model_management as management
import comfy.utils
import pytest
import torch

from support.graphs import Graph, calls_made
from support.oracle import PAPER, assert_projects, by_the_paper, closed_form, off, settings
from testbed import toy
from testbed.inprocess import call


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
@pytest.mark.parametrize("inputs", [{}, {"safeguard": False}, {"anderson": True, "iterations": 3}], ids=str)
@pytest.mark.parametrize(("mode", "cfg"), [("exact", 3.0), ("exact", 1.0), ("fast", 1.0)])
def test_a_broken_prediction_leaves_that_item_with_the_plain_step(value, inputs, mode, cfg, said):
    """It breaks after two sound steps, when fast has offsets to take back. At cfg 1 the negative is an extra call."""

    def broken(x, level, prompt):
        out = toy.velocity(x, level, prompt)
        if len(x) == 2 and prompt[0] < 0 and level[0] < 0.95:  # the negative alone, so the projection's own call
            out[1, 0, 0, 0] = value
        return out

    inputs = settings(mode, unconditional="negative prompt", **inputs)
    result = Graph(toy.model(broken), cfg=cfg).projected(**inputs)
    assert "(NaN) for batch item 2," in said()[-1]
    assert torch.equal(result[1], Graph(cfg=cfg).projected(**inputs, end_percent=0.2)[1])
    assert torch.equal(result[0], Graph(cfg=cfg).projected(**inputs)[0])


def cancel():
    management.interrupt_current_processing()


def fail():
    raise RuntimeError("broken layer")


def run_out():
    raise torch.OutOfMemoryError


@pytest.mark.parametrize(
    ("fault", "error"),
    [(cancel, management.InterruptProcessingException), (fail, RuntimeError), (run_out, torch.OutOfMemoryError)],
)
def test_a_fault_in_mid_projection_stops_at_once_and_leaves_nothing(fault, error, mode):
    latents, inputs = [], settings(mode, unconditional="negative prompt")

    def faulty(x, level, prompt):
        if calls_made(graph) == 2:
            fault()
        latents.append(weakref.ref(x))
        return toy.velocity(x, level, prompt)

    graph = Graph(toy.model(faulty), cfg=1.0)
    guider = call("CFGGuider", model=graph.model, positive=graph.positive, negative=graph.negative, cfg=graph.cfg)
    sampler = call("CFGMPSamplerCustom", sampler=graph.base_sampler(), **inputs)
    reused = replace(graph, guider=lambda model: guider)
    for attempt in [
        *(lambda form=form: graph.through(form, **inputs) for form in graph.forms),
        lambda: reused.custom(sampler),
    ]:
        graph.network.labels.clear()
        with pytest.raises(error):
            attempt()
        assert calls_made(graph) == 2
    gc.collect()
    assert not any(latent() is not None for latent in latents)
    assert torch.equal(reused.custom(sampler), Graph(cfg=1.0).projected(**inputs))
    assert torch.equal(reused.stock(), Graph(cfg=1.0).stock())


@pytest.mark.parametrize("name", ["euler", "heun", "dpmpp_2m", "euler_ancestral"])
def test_the_shortest_runs(name, mode, said):
    assert_projects(Graph(steps=2, sampler_name=name), mode, branches=closed_form())
    single = Graph(steps=1, sampler_name=name)
    assert torch.equal(single.projected(mode=mode), single.stock()) and "Use more steps" in said()[-1]


@pytest.mark.parametrize(
    "inputs", [{"denoise": 0.0}, {"sigmas": torch.tensor([])}, {"sigmas": torch.tensor([0.5])}], ids=str
)
def test_no_steps(inputs, mode, said):
    graph = Graph(**inputs)
    assert torch.equal(graph.projected(mode=mode), graph.stock()) and calls_made(graph) == 0
    if "sampler" in graph.forms:
        assert "no steps to run" in said()[0]


@pytest.mark.parametrize("sigmas", [[1, 1, 0.9, 0.9, 0.9, 0.8, 0.4, 0], [0.9, 0.55, 0.85, 0.7, 0.3, 0]])
def test_repeated_and_rising_sigmas(sigmas):
    graph = Graph(sigmas=torch.tensor(sigmas))
    result = graph.projected(**PAPER, end_percent=0.55)
    assert off(result, by_the_paper(graph, skip=(3,) * (sigmas[1] < 1)), graph.stock()) < 0.01
    assert graph.projected(**settings("fast")).isfinite().all()


def test_a_run_that_only_adds_noise_is_plain(mode):
    graph = Graph(sigmas=torch.tensor([0.1, 0.7, 0.9]))
    assert torch.equal(graph.projected(**settings(mode)), graph.stock())


def test_one_progress_tick_per_step(mode, monkeypatch):
    ticks = []
    monkeypatch.setattr(comfy.utils.ProgressBar, "update_absolute", lambda bar, *args: ticks.append(args[:2]))
    graph = Graph(sampler_name="heun")
    graph.projected(**settings(mode))
    assert ticks == [(step + 1, 8) for step in range(8)] * len(graph.forms)
