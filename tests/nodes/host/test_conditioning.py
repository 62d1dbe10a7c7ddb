from dataclasses import replace

import comfy.hooks
import pytest
import torch

from support import architectures
from support.graphs import NEGATIVE, POSITIVE, Graph, calls_made, miniature, randn
from support.oracle import assert_projects, assert_unnoticed, settings
from testbed import toy
from testbed.inprocess import call, outputs

LEFT = (torch.arange(6) < 3).float().expand(1, 6, 6)


def during(conds, start, end):
    return call("ConditioningSetTimestepRange", conditioning=conds, start=start, end=end)


@pytest.mark.parametrize("node", ["ControlNetApply", "ControlNetApplyAdvanced"])
def test_controlnet_reaches_both_branches(node, mode):
    graph = architectures.unet()
    control = {"control_net": architectures.controlnet(), "image": randn(1, 64, 64, 3).sigmoid()}
    if mode == "fast":  # in a shared batch it sees both branches at z, so here it attends to the hint and prompt alone
        control["control_net"].control_model.input_blocks[0][0].weight.data.zero_()
    if node == "ControlNetApply":
        conds = call(node, conditioning=graph.positive, **control), graph.negative
    else:
        conds = outputs(node, positive=graph.positive, negative=graph.negative, **control)
    result = assert_projects(replace(graph, positive=conds[0], negative=conds[1]), mode)
    assert not torch.equal(result, graph.through("sampler", **settings(mode)))


def test_regions_over_a_background(mode):
    area = call("ConditioningSetArea", conditioning=toy.prompt(0.1), width=32, height=24, x=8, y=8)
    masked = call("ConditioningSetMask", conditioning=toy.prompt(1.4), mask=LEFT)
    assert_projects(Graph(positive=toy.prompt(POSITIVE) + area + masked), mode)


@pytest.mark.parametrize("branch", ["positive", "negative"])
def test_pixels_that_a_branch_leaves_out_do_not_move(branch, mode):
    graph = Graph(
        toy.model(lambda x, level, prompt: toy.velocity(x[..., None], level[..., None], prompt[..., None])[..., 0])
    )
    graph = replace(graph, **{branch: call("ConditioningSetMask", conditioning=getattr(graph, branch), mask=LEFT)})
    outside = (LEFT == 0).expand(4, 6, 6).flatten()
    assert torch.equal(assert_projects(graph, mode, covered=LEFT)[:, outside], graph.stock()[:, outside])


def test_prompts_that_take_turns(mode):
    assert_projects(
        Graph(positive=during(toy.prompt(POSITIVE), 0, 0.3) + during(toy.prompt(0.2), 0.3, 1)), mode, switch=3
    )


def test_steps_without_an_active_negative_are_skipped(mode, said):
    negative = during(toy.prompt(NEGATIVE), 0, 0.2) + during(toy.prompt(NEGATIVE), 0.45, 1)
    assert_projects(Graph(negative=negative), mode, skip=(2, 3), switch=4)
    assert "Projected 4 of 8" in said()[-1] and "switches a prompt off are plain" in said()[-1]


def test_a_negative_that_is_never_active_is_never_projected_against(mode, said):
    graph = Graph(negative=during(toy.prompt(NEGATIVE), 0.9, 1), cfg=1.0)
    result = graph.through("sampler", mode=mode, unconditional="negative prompt")
    assert calls_made(graph) == 8 and torch.equal(result, graph.stock())
    assert "Widen that range" in said()[-1]


def hooked():
    graph, _ = miniature(side=64, steps=5)
    name = "diffusion_model.joint_blocks.0.x_block.attn.proj"
    lora = {f"{name}.lora_up.weight": randn(192, 2) / 3, f"{name}.lora_down.weight": randn(2, 192) / 3}
    keyframes = call("CreateHookKeyframesInterpolated", strength_start=1.0, strength_end=0.0, keyframes_count=4)
    hooks = call("SetHookKeyframes", hooks=comfy.hooks.create_hook_lora(lora, 1.0, 0.0), hook_kf=keyframes)
    return replace(graph, positive=call("ConditioningSetProperties", cond_NEW=graph.positive, hooks=hooks)), graph


def windowed():
    graph = architectures.wan(frames=7)
    windows = {"context_length": 4, "context_overlap": 1, "context_schedule": "standard_uniform", "dim": 2}
    return replace(graph, model=call("ContextWindowsManual", model=graph.model, **windows)), graph


@pytest.mark.parametrize("build", [hooked, windowed])
def test_hook_keyframes_and_context_windows(build, mode, monkeypatch):
    graph, without = build()
    assert not torch.equal(graph.stock(), without.stock())
    assert_projects(graph, mode)
    assert_unnoticed(graph, monkeypatch)
