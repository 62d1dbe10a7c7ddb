import gc
import weakref
from dataclasses import replace

import comfy.model_management as management
import comfy.utils
import pytest
import torch

from support.graphs import Graph, calls_made
from support.oracle import assert_projects, closed_form
from testbed import toy
from testbed.inprocess import call


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
@pytest.mark.parametrize("settings", [{}, {"safeguard": False}, {"anderson": False}])
def test_a_broken_residual_leaves_that_item_unprojected(value, settings, mode, said):
    def broken(x, level, prompt):
        out = toy.velocity(x, level, prompt)
        if len(x) == 2:  # one branch alone, so the projection's own call
            out[1, 0, 0, 0] = value
        return out

    result = Graph(toy.model(broken)).projected(mode=mode, **settings)
    assert "zero or not finite on 6 of the steps" in said()[-1] and "batch items: 2)" in said()[-1]
    assert torch.equal(result[1], Graph().stock()[1])
    assert torch.equal(result[0], Graph().projected(mode=mode, **settings)[0])


def test_a_zero_residual_is_stock_and_reported(mode, said):
    graph = Graph(toy.model(lambda x, level, prompt: torch.zeros_like(x)))
    assert torch.equal(graph.projected(mode=mode), graph.stock())
    assert "Projected 0 of 8 steps" in said()[-1] and "batch items: 1, 2" in said()[-1]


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
    latents = []

    def faulty(x, level, prompt):
        if calls_made(graph) == 1:
            fault()
        latents.append(weakref.ref(x))
        return toy.velocity(x, level, prompt)

    graph = Graph(toy.model(faulty))
    guider = call("CFGGuider", model=graph.model, positive=graph.positive, negative=graph.negative, cfg=graph.cfg)
    sampler = call("CFGMPSamplerCustom", sampler=graph.base_sampler(), mode=mode)
    reused = replace(graph, guider=lambda model: guider)
    for attempt in [
        *(lambda form=form: graph.through(form, mode=mode) for form in graph.forms),
        lambda: reused.custom(sampler),
    ]:
        graph.network.labels.clear()
        with pytest.raises(error):
            attempt()
        assert calls_made(graph) == 1
    gc.collect()
    assert not any(latent() is not None for latent in latents)
    assert torch.equal(reused.custom(sampler), Graph().projected(mode=mode))
    assert torch.equal(reused.stock(), Graph().stock())


@pytest.mark.parametrize("name", ["euler", "heun", "dpmpp_2m", "euler_ancestral"])
@pytest.mark.parametrize("steps", [1, 2])
def test_the_shortest_runs(steps, name, mode):
    assert_projects(Graph(steps=steps, sampler_name=name), mode, branches=closed_form())


@pytest.mark.parametrize(
    "inputs", [{"denoise": 0.0}, {"sigmas": torch.tensor([])}, {"sigmas": torch.tensor([0.5])}], ids=str
)
def test_no_steps(inputs, mode, said):
    graph = Graph(**inputs)
    assert torch.equal(graph.projected(mode=mode), graph.stock()) and calls_made(graph) == 0
    if "sampler" in graph.forms:
        assert "no steps to run" in said()[0]


@pytest.mark.parametrize("sigmas", [[1, 1, 0.9, 0.9, 0.9, 0.8, 0.4, 0], [0.9, 0.7, 0.85, 0.7, 0.3, 0]])
def test_repeated_and_rising_sigmas(sigmas, mode):
    assert_projects(Graph(sigmas=torch.tensor(sigmas)), mode)


def test_one_progress_tick_per_step(mode, monkeypatch):
    ticks = []
    monkeypatch.setattr(comfy.utils.ProgressBar, "update_absolute", lambda bar, *args: ticks.append(args[:2]))
    graph = Graph(sampler_name="heun")
    graph.projected(mode=mode)
    assert ticks == [(step + 1, 8) for step in range(8)] * len(graph.forms)
