from dataclasses import replace

import pytest
import torch
from comfy.patcher_extension import WrappersMP
from comfy.samplers import CFGGuider, calc_cond_batch

from support import architectures, packs
from support.graphs import Graph, calls_made
from support.oracle import PAPER, assert_projects, by_the_paper, closed_form, off, settings
from support.packs import CONDS
from testbed import toy
from testbed.inprocess import call


def dual_cfg(**scales):
    prompts = {"cond1": CONDS["positive"], "cond2": toy.prompt(0.3), "negative": CONDS["negative"]}
    return lambda model: call(
        "DualCFGGuider", model=model, **prompts, **{"cfg_conds": 3, "cfg_cond2_negative": 2} | scales
    )


def perp_neg(**scales):
    prompts = {"positive": CONDS["positive"], "negative": toy.prompt(0.3), "empty_conditioning": CONDS["negative"]}
    return lambda model: call("PerpNegGuider", model=model, **prompts, **{"cfg": 3.0} | scales)


def basic(model):
    return call("BasicGuider", model=model, conditioning=CONDS["positive"])


def cost(graph, run):
    graph.network.labels.clear()
    run()
    return calls_made(graph)


@pytest.mark.parametrize(
    ("guider", "uncond"),
    [(each, -0.2) for each in (dual_cfg(), dual_cfg(style="nested"), perp_neg(), perp_neg(neg_scale=0))]
    + [(dual_cfg(cfg_cond2_negative=1), 0.3)],
)
def test_three_way_guiders_use_their_least_conditional_branch(guider, uncond, said):
    graph = Graph(guider=guider, steps=20)
    wanted, stock = by_the_paper(graph, closed_form(uncond=uncond)), graph.stock()
    assert off(graph.projected(**PAPER), wanted, stock) < 0.01
    assert off(graph.projected(**PAPER | {"mode": "fast"}), wanted, stock) < 0.15
    assert cost(graph, lambda: graph.through("apply", **settings("fast"))) == cost(graph, graph.stock)
    assert f"in {calls_made(graph)} model calls" in said()[-1]
    saved = cost(graph, graph.stock) - cost(graph, lambda: graph.through("apply", **settings("lean")))
    assert saved > 0 and f"lean saved {saved} calls" in said()[-1]


@pytest.mark.parametrize(("mode", "negatives"), [("exact", 48), ("fast", 20)])
def test_dual_model_runs_the_negative_on_the_second_model(mode, negatives):
    def other(x, level, prompt):
        return 0.7 * toy.velocity(x, level, prompt)

    second = toy.model(other)
    graph = Graph(guider=lambda model: call("DualModelGuider", model=model, model_negative=second, cfg=3.0, **CONDS))
    graph.steps = 20
    graph.through("apply", **settings(mode))
    assert calls_made(Graph(second)) == negatives
    assert_projects(graph, mode, branches=closed_form(uncond_velocity=other))


def test_lean_spares_the_second_model(said):
    second = toy.model(lambda *inputs: 0.9 * toy.velocity(*inputs))
    graph = Graph(guider=lambda model: call("DualModelGuider", model=model, model_negative=second, cfg=3.0, **CONDS))
    graph.steps = 20
    lean, negatives = graph.through("apply", **settings("lean")), calls_made(Graph(second))
    assert negatives < 15 and f"lean saved {20 - negatives} calls" in said()[-1]
    assert off(lean, graph.through("apply", **settings("fast")), graph.stock()) < 0.1


def test_a_cfg_that_the_guider_does_not_state_is_measured_and_kept(mode):
    """Only the first call, which cannot know it, differs from a run at a stated cfg."""
    hidden, stated = Graph(guider=packs.guider_of(packs.HiddenCfg, None), steps=20), Graph(steps=20)
    inputs = {"mode": mode, "safeguard_budget": 10.0, "iterations": 8}
    assert torch.equal(hidden.stock(), stated.stock())
    assert off(hidden.projected(**inputs), stated.projected(**inputs), stated.stock()) < 0.01


def audio_and_video(video, audio):
    graph = architectures.ltx_audio_video()
    conds = {"positive": graph.positive, "negative": graph.negative}
    return replace(graph, guider=packs.stream_guider(video, audio, conds))


@pytest.mark.parametrize("mode", ["exact", "fast", "lean"])
def test_a_stream_at_cfg_1_is_left_alone(mode, said):
    graph, video = audio_and_video(1.0, 7.0), 128 * 2 * 3 * 3
    for block in graph.network.transformer_blocks:  # so that the video does not listen to the audio
        for weight in block.audio_to_video_attn.to_out.parameters():
            weight.data.zero_()
    result, stock = graph.projected(**settings(mode)), graph.stock()
    assert torch.allclose(result[:, :video], stock[:, :video], atol=1e-5)
    assert not torch.allclose(result[:, video:], stock[:, video:], atol=1e-2)
    assert "video cfg 1 was left alone" in said()[-1] and "audio cfg 7 acted as" in said()[-1]


def test_each_stream_goes_by_its_own_scale(mode, said):
    audio_and_video(2.0, 90.0).through("apply", **settings(mode))
    assert "video cfg 2 acted as" in said()[-1] and "Nothing added: audio cfg 90 already" in said()[-1]


def test_dual_model_with_one_network_in_both_places(mode):
    graph = Graph(
        guider=lambda model: call("DualModelGuider", model=model, model_negative=model.clone(), cfg=3.0, **CONDS)
    )
    assert (
        off(graph.through("custom advanced", **settings(mode)), Graph().projected(**settings(mode)), graph.stock())
        < 1e-3
    )


def test_each_half_runs_one_branch_under_its_stock_label():
    graph = Graph(steps=1)
    graph.through("sampler", **PAPER)
    assert [sorted(labels) for labels in graph.network.labels] == [[1], [0], [1], [0], [0, 1]]


def test_a_guider_with_conds_of_other_names(mode):
    guider = packs.guider_of(packs.NamedConds, conds={f"xt_{name}": conds for name, conds in CONDS.items()})
    assert torch.equal(Graph(guider=guider).projected(**settings(mode)), Graph().projected(**settings(mode)))


def test_a_guider_with_a_cfg_for_each_step_gets_each_step_s_own_limit(mode, said):
    scales = [2.0, 2.0, 1.0, 1.0, 1.0, 30.0, 1.0, 1.0]
    graph = Graph(guider=packs.guider_of(packs.ListedCfg, scales))
    graph.through("apply", **settings(mode, safeguard_budget=1.5))
    assert "cfg 2 acted as" in said()[-1] and "Projected 2 of 8" in said()[-1]
    steady = Graph(guider=packs.guider_of(packs.ListedCfg, [3.0] * 8), steps=8)
    assert off(steady.projected(**settings(mode)), Graph().projected(**settings(mode)), steady.stock()) < 0.02


def test_steps_on_which_a_guider_drops_the_negative_are_plain(mode):
    assert_projects(Graph(guider=packs.guider_of(packs.StopsGuiding)), mode, skip=range(3, 8))


@pytest.mark.parametrize(("cfg", "override", "skip"), [(1.0, 3.0, (0, 1, 5, 6, 7)), (3.0, 1.0, (2, 3, 4))])
def test_the_cfg_in_force_decides(cfg, override, skip, mode):
    graph = Graph(call("CFGOverride", model=toy.model(), cfg=override, start_percent=0.2, end_percent=0.55), cfg=cfg)
    assert_projects(graph, mode, skip=skip, cfg=lambda step: 3.0)


def test_guidance_that_is_overridden_to_1_costs_what_stock_does(mode):
    graph = Graph(call("CFGOverride", model=toy.model(), cfg=1.0), steps=20)
    result = graph.through("sampler", **settings(mode))
    assert calls_made(graph) == 20 and torch.equal(result, graph.stock())


def test_a_guider_that_returns_two_mixes_to_an_inner_loop(mode, monkeypatch, said):
    wanted, stock = Graph().projected(**settings(mode)), Graph().stock()
    packs.inner_loop(monkeypatch, rounds=2)
    graph = Graph()
    assert off(graph.through("apply", **settings(mode)), wanted, stock) < (0.01 if mode == "exact" else 0.15)
    assert f"Projected 6 of 8 steps in {calls_made(graph)} model calls" in said()[-1]


def test_a_guider_behind_a_proxy(mode):
    class Proxy:
        def __init__(self, real):
            self.real = real

        def __getattr__(self, name):
            return getattr(self.real, name)

        def __call__(self, *args, **kwargs):
            return self.real(*args, **kwargs)

    graph = Graph()
    graph.model.add_wrapper(WrappersMP.SAMPLER_SAMPLE, lambda run, guider, *rest: run(Proxy(guider), *rest))
    assert torch.equal(graph.projected(**settings(mode)), Graph().projected(**settings(mode)))


def one_at_a_time(self, x, sigma, model_options, seed):
    cond, uncond = (calc_cond_batch(self.inner_model, [self.conds[n]], x, sigma, model_options)[0] for n in CONDS)
    return torch.lerp(uncond, cond, self.cfg)


@pytest.mark.parametrize("methods", [{"predict_noise": one_at_a_time}, {"__call__": lambda self, x, *_, **__: x / 2}])
def test_a_guider_whose_branches_cannot_be_told_is_stock_and_says_so(methods, mode, said):
    graph = Graph(guider=packs.guider_of(type("Homemade", (CFGGuider,), methods)))
    assert torch.equal(graph.projected(mode=mode), graph.stock())
    assert "runs the model in a way of its own. Use CFGGuider" in said()[-1]


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        *(({"cfg": 1.0, "sampler_name": name}, "cfg is 1") for name in ("euler", "euler_cfg_pp")),
        ({"guider": basic}, "no negative prompt. If the model takes one, use CFGGuider"),
        ({"guider": dual_cfg(cfg_conds=1, cfg_cond2_negative=1)}, "cfg is 1"),
        ({"guider": perp_neg(cfg=1.0)}, "cfg is 1"),
    ],
)
def test_cfg_1_is_stock_at_stock_cost_and_says_so(inputs, reason, mode, said):
    graph = Graph(**inputs)
    stock, calls = graph.stock(), calls_made(graph)
    assert torch.equal(graph.projected(mode=mode), stock)
    assert calls_made(graph) == calls * (1 + len(graph.forms))
    assert len(said()) == len(graph.forms) and all(reason in text and f"{calls} model calls" in text for text in said())


@pytest.mark.parametrize("name", ["euler", "euler_cfg_pp"])
def test_negative_prompt_opts_in_at_cfg_1(name, mode, said):
    graph, wanted = Graph(cfg=1.0, sampler_name=name), {"unconditional": "negative prompt"}
    graph.through("sampler", **settings(mode, **wanted))
    assert f"in {calls_made(graph)} model calls" in said()[0]
    assert_projects(graph, mode, wanted, branches=closed_form(), cfg_pp="cfg_pp" in name)


def test_negative_prompt_needs_a_negative_unless_a_nearer_node_decides(mode, said):
    graph = Graph(guider=basic)
    with pytest.raises(ValueError, match="has no negative"):
        graph.projected(unconditional="negative prompt")
    assert calls_made(graph) == 0
    overridden = replace(Graph(), model=call("CFGMPApply", model=toy.model(), unconditional="zero guidance"))
    assert torch.equal(overridden.through("custom", **settings(mode)), Graph().through("custom", **settings(mode)))
    assert any("replaced this one" in text and "model calls" not in text for text in said())
