import re
import weakref
from dataclasses import replace
from pathlib import Path

import comfy.latent_formats
import comfy.model_management
import comfy.utils
import folder_paths
import latent_preview
import numpy as np
import pytest
import torch
from comfy.nested_tensor import NestedTensor
from PIL import Image

from sampling.scout import STEPS, TAKEN, score
from support import architectures
from support.graphs import NEGATIVE, POSITIVE, Graph, calls_made, randn
from testbed import toy
from testbed.inprocess import call, outputs


def scout(graph, **inputs):
    given = {name: graph.inputs()[name] for name in ("model", "positive", "negative", "latent_image", "cfg")}
    return outputs("CFGMPSeedScout", **given | {"seed": graph.seed} | inputs)


def scores(ranking):
    return {int(seed): float(value) for seed, value in re.findall(r"seed (\d+): rank \d+, score ([\d.]+)", ranking)}


def watch_stock(graph, seed):
    """What KSampler's guidance sees on the steps that the scout takes."""
    seen, model = [], graph.model.clone()
    model.set_model_sampler_post_cfg_function(lambda args: seen.append(args) or args["denoised"])
    replace(graph, seed=seed, steps=STEPS).stock(model)
    return seen[:TAKEN]


def expected_score(graph, seed, items=slice(None)):
    mask, gaps = graph.latent.get("noise_mask", 1), []
    for args in watch_stock(graph, seed):
        gap = mask * (args["cond_denoised"] - args["uncond_denoised"]) / args["sigma"][0]
        gaps.append(gap.flatten(1).norm(dim=1))
    return float(score(torch.stack(gaps))[items].mean())


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """The picture on the node."""
    monkeypatch.setattr(folder_paths, "temp_directory", str(tmp_path))
    return lambda: np.asarray(Image.open(next(Path(tmp_path).iterdir()))).astype(int)


HALF = (randn(2, 1, 6, 6) > 0).float()


@pytest.mark.parametrize(
    "latent",
    [
        {"samples": torch.zeros(2, 4, 6, 6)},
        {"samples": torch.zeros(2, 4, 6, 6), "batch_index": [3, 1]},
        {"samples": randn(2, 4, 6, 6), "noise_mask": HALF},
        {"samples": torch.zeros(1, 16, 6, 6)},  # empty, and for another model
        {"samples": torch.zeros(1, 4, 3, 4, 4)},
        {"samples": NestedTensor([torch.zeros(1, 4, 3, 4, 4), torch.zeros(1, 2, 7)])},
        {"samples": torch.zeros(1, 4, 9)},
    ],
    ids=["batch", "batch_index", "mask", "channels", "video", "nested", "sound"],
)
def test_seeds_are_ranked_by_the_gap_that_ksampler_has_with_them(latent):
    graph = Graph(latent=latent)
    seeds, ranking = scout(graph, candidates=5, keep=3)
    assert calls_made(graph) == 5 * 2 * TAKEN and f"Tried 5 seeds in {5 * 2 * TAKEN} model calls" in ranking
    expected = {seed: expected_score(graph, seed) for seed in range(graph.seed, graph.seed + 5)}
    assert seeds == sorted(expected, key=expected.get)[:3]
    assert scores(ranking) == pytest.approx(expected, abs=0.001) and ranking.count("kept") == 3


def test_a_masked_out_batch_item_does_not_count():
    graph = Graph(latent={"samples": randn(2, 4, 6, 6), "noise_mask": HALF * torch.tensor([0, 1]).view(2, 1, 1, 1)})
    assert scores(scout(graph, candidates=1)[1]) == pytest.approx({7: expected_score(graph, 7, 1)}, abs=0.001)


def test_embedded_guidance_is_measured_against_guidance_0():
    graph = replace(architectures.flux2(guidance_embed=True), cfg=1.0)
    gaps = []

    def measure(apply_model, args):
        guided, unguided = (
            apply_model(args["input"], args["timestep"], **args["c"] | {"guidance": torch.tensor([guidance])})
            for guidance in (3.5, 0.0)
        )
        gaps.append((guided - unguided).flatten(1).norm(dim=1) / args["timestep"])
        return guided

    model = graph.model.clone()
    model.set_model_unet_function_wrapper(measure)
    replace(graph, steps=STEPS).stock(model)
    ranking = scout(graph, candidates=1)[1]
    assert scores(ranking) == pytest.approx({7: float(score(torch.stack(gaps[:TAKEN])))}, abs=0.001)
    assert f"in {2 * TAKEN} model calls" in ranking


@pytest.mark.parametrize(
    ("patch", "inputs"), [("CFGMPApply", {"safeguard": False}), ("EasyCache", {}), ("LazyCache", {})]
)
def test_a_projection_or_a_cache_on_the_model_does_not_change_the_ranking(patch, inputs):
    graph = Graph()
    assert scout(replace(graph, model=call(patch, model=graph.model, **inputs))) == scout(graph)


def test_seeds_wrap_round_at_the_largest():
    assert sorted(scout(Graph(seed=2**64 - 1), candidates=2, keep=2)[0]) == [0, 2**64 - 1]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (lambda: {"cfg": 1.0}, "no gap to rank by at cfg 1"),
        (lambda: {"negative": toy.prompt(POSITIVE)}, "Check that the two prompts differ"),
        (lambda: {"latent": {"samples": randn(2, 4, 6, 6), "noise_mask": 0 * HALF}}, "leaves something to paint"),
        (lambda: {"negative": [[toy.prompt(NEGATIVE)[0][0], {"end_percent": 0.2}]]}, "timestep range"),
        (lambda: {"model": toy.model(lambda x, level, prompt: x * torch.nan)}, "invalid numbers"),
        (
            lambda: {"model": call("ModelSamplingDiscrete", model=toy.model(kind="EPS"), sampling="lcm")},
            "kind of model",
        ),
    ],
)
def test_without_a_gap_it_says_why_and_still_shows_the_seeds(changes, reason, said, shown):
    seeds, ranking = scout(Graph(**changes()), keep=2)
    assert seeds == [7, 8] and ranking.count(": not ranked") == 4
    assert reason in ranking and reason in said()[-1] and min(shown().shape[:2]) > 2 * 256


def test_a_seed_with_invalid_numbers_comes_last():
    graph = Graph(model=toy.model(lambda *args: toy.velocity(*args) * (torch.nan if calls_made(graph) == 2 else 1)))
    seeds, ranking = scout(graph, candidates=3, keep=3)
    assert seeds[-1] == 7 and "1 not ranked: the model gave invalid numbers" in ranking


@pytest.mark.parametrize("shape", [(1, 4, 1, 1), (1, 4, 3, 1, 1)])
def test_the_pictures_are_comfyuis_previews_best_first(shape, shown):
    graph, form = Graph(latent={"samples": torch.zeros(shape)}), comfy.latent_formats.SDXL()
    colours = graph.model.model.latent_format
    colours.latent_rgb_factors, colours.latent_rgb_factors_bias = form.latent_rgb_factors, form.latent_rgb_factors_bias
    seeds, _ = scout(graph, candidates=2, keep=2)
    previewer = latent_preview.Latent2RGBPreviewer(form.latent_rgb_factors, form.latent_rgb_factors_bias)
    for place, seed in enumerate(seeds):
        denoised = watch_stock(graph, seed)[-1]["denoised"]
        preview = previewer.decode_latent_to_preview(denoised[:, :, 1] if denoised.ndim == 5 else denoised)
        assert np.abs(shown()[-140, 140 + 280 * place] - preview.getpixel((0, 0))).max() <= 1


def test_no_latent_outlives_its_candidate():
    alive, seen, graph = [], [], Graph()

    def watch(args):
        seen.append(weakref.ref(args["input"]))
        alive.append(sum(each() is not None for each in seen))
        return args["denoised"]

    graph.model.set_model_sampler_post_cfg_function(watch)
    scout(graph, candidates=12)
    assert max(alive) == max(alive[:TAKEN])


def test_one_progress_bar(monkeypatch):
    ticks = []
    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", lambda value, total, *_, **__: ticks.append((value, total)))
    scout(Graph(), candidates=3)
    assert ticks == sorted(ticks) and {total for _, total in ticks} == {3 * TAKEN} and ticks[-1][0] == 3 * TAKEN


def test_cancel_stops_within_a_step():
    def cancelling(*args):
        comfy.model_management.interrupt_current_processing(calls_made(graph) == 16)
        return toy.velocity(*args)

    graph = Graph(model=toy.model(cancelling))
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        scout(graph)
    assert calls_made(graph) == 16


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"candidates": 0}, "between 1 and 64"),
        ({"candidates": 65}, "between 1 and 64"),
        ({"keep": 0}, "keep is 0"),
        ({"keep": 5}, "between 1 and candidates, now 4"),
    ],
)
def test_bad_input_is_an_error_before_any_call(inputs, message):
    graph = Graph()
    with pytest.raises(ValueError, match=message):
        scout(graph, **inputs)
    assert calls_made(graph) == 0
