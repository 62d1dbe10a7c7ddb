import asyncio
import re
import sys
from dataclasses import replace

import comfy.utils
import nodes
import pytest
import torch
from comfy.nested_tensor import NestedTensor

from support import architectures
from support.graphs import Graph, calls_made, flat
from support.oracle import off
from testbed.inprocess import outputs
from testbed.serving import copy_pack


class FirstChannels:
    """Decodes a latent to its first three channels, frame by frame."""

    def decode(self, latent):
        return latent[:, :3].movedim(1, -1).sigmoid()


def compare(graph, **inputs):
    return outputs("CFGMPCompare", **graph.inputs(), seed=graph.seed, vae=FirstChannels(), **inputs)


def costs(figures):
    return [tuple(map(int, found)) for found in re.findall(r"(\d+) steps, (\d+) calls", figures)]


def test_the_columns_are_the_samplers_results_at_equal_calls(mode):
    graph = Graph(steps=20)
    sheet, plot, plain, _, mp, plus, figures = compare(graph, mode=mode, seeds=2)
    calls = {"fast": 58, "exact": 124}[mode]
    assert costs(figures) == [(calls // 2, calls)] * 2 + [(20, calls)] * 2
    assert calls_made(graph) == 2 * (4 * calls + 2 * 14 * 4)  # measuring the gap is paid for, but not counted
    seeds = [graph, replace(graph, seed=graph.seed + 1)]
    assert torch.equal(flat(plain), torch.cat([replace(each, steps=calls // 2).stock() for each in seeds]))
    for latent, anderson in ((mp, False), (plus, True)):
        assert torch.equal(flat(latent), torch.cat([g.through("sampler", mode=mode, anderson=anderson) for g in seeds]))
    assert sheet.shape == (1, 4 * 256 + 2 * 42, 4 * 256, 3) and plot.std() > 0


@pytest.mark.parametrize("embedded", [False, True])
def test_the_raised_scale_is_what_the_projection_amounts_to(embedded):
    graph = replace(architectures.flux2(guidance_embed=True), cfg=1.0) if embedded else Graph()
    *_, raised, _, _, figures = compare(graph, seeds=1, anderson=False, end_percent=1.0, step_fraction=0.1)
    level, steps = float(re.search(r"raised (?:to )?([\d.]+)", figures)[1]), costs(figures)[1][0]
    assert level == pytest.approx(graph.cfg + 3 * 0.1, abs=0.051)
    plain = replace(graph, steps=steps)
    if embedded:  # a random network is not smooth in its guidance, so only the change itself can be checked
        assert not torch.equal(flat(raised), plain.stock())
    else:
        assert off(flat(raised), replace(plain, cfg=level).stock(), plain.stock()) < 0.1


def test_opting_in_at_cfg_1_still_gives_about_equal_calls():
    figures = compare(Graph(cfg=1.0, steps=20), seeds=1, unconditional="negative prompt")[-1]
    assert all(abs(calls - 52) <= 2 for _, calls in costs(figures))


@pytest.mark.parametrize("packed", [False, True])
def test_video_shows_its_middle_frame(packed):
    video = torch.zeros(1, 4, 5, 4, 4)
    latent = NestedTensor([video, torch.zeros(1, 2, 7)]) if packed else video
    sheet, _, plain, *_ = compare(Graph(latent={"samples": latent}), seeds=2)
    frames = FirstChannels().decode(flat(plain)[:, : video.numel()].view(2, 4, 5, 4, 4))
    assert torch.allclose(sheet[0, 42 + 32, 32], frames[0, 2, 0, 0], atol=0.01)
    assert plain["samples"].is_nested == packed


def test_one_progress_bar_for_the_whole_job(monkeypatch):
    ticks = []
    monkeypatch.setattr(
        comfy.utils.ProgressBar, "update_absolute", lambda bar, value: ticks.append((bar, value, bar.total))
    )
    compare(Graph(), seeds=2)
    bars, values, totals = zip(*ticks, strict=True)
    assert len(set(bars)) == 1 and list(values) == sorted(values) and set(totals) == {values[-1]}


@pytest.mark.parametrize(
    ("graph", "inputs", "message"),
    [
        ({"cfg": 1.0}, {}, "nothing to compare. Not projected: cfg is 1"),
        ({}, {"iterations": 0}, "nothing to compare. Off"),
        ({}, {"denoise": 0.0}, "Raise denoise"),
        ({}, {"seeds": 0}, "between 1 and 64"),
        ({"latent": {"samples": torch.zeros(1, 4, 9)}}, {}, "draws pictures"),
    ],
)
def test_nothing_to_compare_is_an_error_before_any_call(graph, inputs, message):
    graph = Graph(**graph)
    with pytest.raises(ValueError, match=message):
        compare(graph, **inputs)
    assert calls_made(graph) == 0


def test_only_running_compare_needs_matplotlib(monkeypatch, tmp_path):
    for name in [name for name in sys.modules if name.split(".")[0] == "matplotlib"] + ["matplotlib"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr(nodes, "NODE_CLASS_MAPPINGS", dict(nodes.NODE_CLASS_MAPPINGS))
    copy_pack(tmp_path / "pack")
    assert asyncio.run(nodes.load_custom_node(str(tmp_path / "pack")))
    assert not torch.equal(Graph().projected(), Graph().stock())
    with pytest.raises(ImportError, match="matplotlib"):
        compare(Graph())
