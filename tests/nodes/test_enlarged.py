"""What the defaults must achieve on a miniature that settles as early as a full-size picture."""

import pytest
import torch

from support.graphs import miniature
from testbed import digits, prompts
from testbed.inprocess import call

TEXT = "two red 7s and one blue 3"


def pictures(images=6, text=TEXT, inputs=None, **graph):
    graph, vae = miniature("mini_digits", text, images, side=480, **{"steps": 20} | graph)
    latent = call("CFGMPSampler", **graph.inputs(), seed=11, **inputs or {})
    return vae.decode(latent["samples"]).movedim(-1, 1)


@pytest.mark.parametrize("cfg", [1.5, 2.5, 4.0])
def test_the_default_does_not_fade_the_picture(cfg):
    ours, stock = (pictures(cfg=cfg, inputs={"iterations": count}).flatten(1).std(dim=1).mean() for count in (3, 0))
    assert ours > 0.95 * stock


def test_at_a_low_cfg_more_prompts_are_right():
    torch.manual_seed(0)
    ids = digits.scenes(128)[1]
    context, pooled = prompts.encode(ids)
    graph, vae = miniature("mini_digits", "", len(ids), side=480, steps=12, cfg=1.1)
    graph.positive, right = [[context, {"pooled_output": pooled}]], []
    for node in ("CFGMPSampler", "KSampler"):
        images = vae.decode(call(node, **graph.inputs())["samples"]).movedim(-1, 1)
        right.append(sum(map(digits.correct, images.numpy(), ids.tolist(), strict=True)))
    assert right[0] > 1.2 * right[1]


@pytest.mark.parametrize(
    ("graph", "most"),
    [({}, 30), ({"steps": 40}, 54), ({"sampler_name": "lcm"}, 40), ({"steps": 10, "cfg": 7.0}, 20)],
    ids=str,
)
def test_lean_keeps_fast_s_picture(graph, most, said):
    distances = []
    for text in (TEXT, "one green 4", "three yellow 9s"):
        lean, fast = (pictures(1, text, {"mode": mode}, **{"cfg": 4.0} | graph) for mode in ("lean", "fast"))
        distances.append((lean - fast).norm() / (fast - fast.mean()).norm())
    calls = [int(text.split(" model calls")[0].split()[-1]) for text in said()[::2]]
    assert torch.tensor(distances).mean() < 0.05 and sum(calls) <= most * len(calls)
