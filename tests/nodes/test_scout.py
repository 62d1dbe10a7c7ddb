"""The Seed Scout against the stock sampler, whose whole run is watched."""

import math
import re
import weakref
from dataclasses import replace
from typing import NamedTuple

import comfy.latent_formats
import comfy.model_management
import comfy.samplers
import comfy.utils
import folder_paths
import latent_preview
import numpy as np
import pytest
import torch
from comfy.nested_tensor import NestedTensor
from PIL import Image

from support import architectures, packs
from support.graphs import NEGATIVE, POSITIVE, Graph, calls_made, miniature, randn
from testbed import toy
from testbed.inprocess import call, defaults, node_classes

HALF = (randn(2, 1, 6, 6) > 0).float()
LARGEST = 2**64 - 1


class Scouted(NamedTuple):
    seeds: list[int]
    ranking: str
    sheets: list[dict]

    @property
    def scores(self):
        found = re.findall(r"seed (\d+): rank \d+, score ([^,\n]+)", self.ranking)
        return {int(seed): float(value) for seed, value in found}

    @property
    def steps(self):
        return int(re.search(r"for (\d+) of", self.ranking)[1])

    def picture(self, place):
        file = self.sheets[0]["tiles"][place]["image"]["filename"]
        return np.asarray(Image.open(f"{folder_paths.get_temp_directory()}/{file}")).astype(int)


def scout(graph, lists=None, **inputs):
    given = graph.inputs() | {"seed": graph.seed, "denoise": graph.denoise}
    given |= {name: value for name in ("sampler", "sigmas") if (value := getattr(graph, name)) is not None}
    wrapped = {name: [value] for name, value in (defaults("CFGMPSeedScout") | given | inputs).items()}
    with torch.inference_mode():
        output = node_classes()["CFGMPSeedScout"].PREPARE_CLASS_CLONE(None).execute(**wrapped | (lists or {}))
    return Scouted(*output.args, output.ui.get("cfg_mp_sheets", []))


class Recorder:
    """A VAE that keeps what it is given."""

    def __init__(self):
        self.latents = []

    def decode(self, latent):
        self.latents.append(latent)
        return latent[:, :3].movedim(1, -1)


def stock_steps(graph, seed, monkeypatch):
    """The denoised latents that the stock sampler shows."""
    seen = []
    monkeypatch.setattr(latent_preview, "prepare_callback", lambda *_: lambda step, x0, *_: seen.append(x0.clone()))
    replace(graph, seed=seed).stock()
    return seen


def expected_score(graph, seed, step, items=slice(None), by_gap=True):
    """From what KSampler's guidance sees at that step, which is counted from 1."""
    seen, model = [], graph.model.clone()
    model.set_model_sampler_post_cfg_function(lambda args: seen.append(args) or args["denoised"])
    replace(graph, seed=seed).stock(model)
    args, samples, mask = seen[step - 1], graph.latent["samples"], graph.latent.get("noise_mask")
    picture = args["denoised"]
    doubt = args["cond_denoised"] - args["uncond_denoised"] if by_gap else picture - seen[step - 2]["denoised"]
    if mask is not None:
        picture, doubt = torch.where(mask > 0, picture, samples), doubt * mask
    if samples.is_nested:
        shapes = [stream.shape for stream in samples.unbind()]
        picture, doubt = (comfy.utils.unpack_latents(each, shapes)[0] for each in (picture, doubt))
    pairs = zip(doubt[items].numpy(), picture[items].numpy(), strict=True)
    return np.mean([np.abs(d).mean() / math.sqrt(np.mean([channel.var() for channel in p])) for d, p in pairs])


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
    found = scout(graph, candidates=5, keep=3)
    assert calls_made(graph) == 5 * 2 * found.steps and f"of 8 steps, in {calls_made(graph)} model" in found.ranking
    expected = {seed: expected_score(graph, seed, found.steps) for seed in range(7, 12)}
    order = sorted(expected, key=expected.get)
    assert found.seeds == order[:3] and found.scores == pytest.approx(expected, rel=1e-3)
    tiles = [(tile["seed"], tile["kept"]) for tile in found.sheets[0]["tiles"]]
    assert tiles == [(str(seed), seed in order[:3]) for seed in order]


def test_a_masked_out_batch_item_does_not_count():
    graph = Graph(latent={"samples": randn(2, 4, 6, 6), "noise_mask": HALF * torch.tensor([0, 1]).view(2, 1, 1, 1)})
    found = scout(graph, candidates=1)
    assert found.scores == pytest.approx({7: expected_score(graph, 7, found.steps, slice(1, 2))}, rel=1e-3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Graph(cfg=1.0),
        lambda: replace(architectures.flux2(guidance_embed=True), cfg=1.0),
        lambda: Graph(negative=toy.prompt(POSITIVE)),
        lambda: Graph(negative=[[toy.prompt(NEGATIVE)[0][0], {"start_percent": 0.9}]]),
    ],
    ids=["cfg 1", "embedded guidance", "equal prompts", "a late negative"],
)
def test_without_a_gap_seeds_are_ranked_by_the_change_in_their_picture(make):
    found = scout(make(), candidates=2)
    expected = {seed: expected_score(make(), seed, found.steps, by_gap=False) for seed in (7, 8)}
    assert found.scores == pytest.approx(expected, rel=1e-3) and "the run has no prediction gap" in found.ranking


def with_apply(**settings):
    return Graph(model=call("CFGMPApply", model=toy.model(), **settings), cfg=1.2)


def with_custom_sampler():
    return Graph(sampler=call("CFGMPSamplerCustom", sampler=call("KSamplerSelect", sampler_name="heun")), cfg=1.2)


SAMPLERS = "euler_ancestral dpmpp_2m dpmpp_3m_sde dpmpp_sde er_sde uni_pc lms ddim lcm res_multistep euler_cfg_pp"
RUNS = {name: lambda name=name: Graph(sampler_name=name) for name in SAMPLERS.split()} | {
    "img2img": lambda: Graph(latent={"samples": randn(2, 4, 6, 6)}, denoise=0.6),
    "inpainting": lambda: Graph(latent={"samples": randn(2, 4, 6, 6), "noise_mask": HALF}),
    "sockets": lambda: Graph(sampler=call("SamplerEulerAncestral", eta=0.5), sigmas=torch.linspace(1, 0, 9) ** 2),
    "like RES4LYF": lambda: Graph(sampler=comfy.samplers.KSAMPLER(packs.two_stage)),
    "LCM model": lambda: Graph(model=call("ModelSamplingDiscrete", model=toy.model(kind="EPS"), sampling="lcm")),
    "Apply": with_apply,
    "Apply, lean": lambda: with_apply(mode="lean"),
    "Apply, exact": lambda: with_apply(mode="exact", safeguard=False),
    "Custom": with_custom_sampler,
}


@pytest.mark.parametrize("run", RUNS)
def test_the_picture_is_a_step_of_the_real_run_bit_for_bit(run, monkeypatch):
    graph, vae = RUNS[run](), Recorder()
    found = scout(graph, candidates=2, vae=vae)
    assert 2 <= found.steps <= 5 and f"in {calls_made(graph)} model calls" in found.ranking
    assert ("with CFG-MP" in found.ranking) == run.startswith(("Apply", "Custom"))
    wanted = [stock_steps(graph, seed, monkeypatch)[found.steps - 1] for seed in (7, 8)]
    assert torch.equal(torch.cat(vae.latents[-4:]), torch.cat(wanted))


@pytest.mark.parametrize("name", comfy.samplers.KSampler.SAMPLERS)
def test_every_stock_sampler_gives_a_ranking(name):
    assert len(scout(Graph(sampler_name=name), candidates=2).scores) == 2


def test_the_scheduler_is_that_of_the_run(monkeypatch):
    graph, vae = Graph(), Recorder()
    found = scout(graph, candidates=1, scheduler="karras", vae=vae)
    graph.sigmas = call("BasicScheduler", model=graph.model, scheduler="karras", steps=8)
    assert torch.equal(torch.cat(vae.latents[-2:]), stock_steps(graph, 7, monkeypatch)[found.steps - 1])


def test_extra_steps_leave_the_ranking_and_end_at_the_finished_picture():
    graph, vae = Graph(), Recorder()
    short, longer, whole = (scout(graph, extra_steps=extra, vae=vae) for extra in (0, 2, 100))
    assert short.scores == longer.scores == whole.scores and (longer.steps, whole.steps) == (short.steps + 2, 8)
    assert torch.allclose(torch.cat(vae.latents[-2:]).flatten(1), replace(graph, seed=10).stock(), atol=1e-5)


def test_a_full_size_latent_takes_10_calls_and_its_picture_is_decoded_as_the_sampler_s_is():
    graph, vae = miniature("mini_digits", "two red 7s and one blue 3", side=480, steps=20, cfg=2.5)
    assert "for 5 of 20 steps, in 20 model calls" in scout(graph, candidates=2).ranking
    graph.steps = 4
    finished = vae.decode(graph.stock().view(1, 16, 60, 60))[0].clamp(0, 1)
    wanted = Image.fromarray((255 * finished).round().byte().numpy()).resize((256, 256))
    assert np.abs(scout(graph, candidates=1, extra_steps=4, vae=vae).picture(0) - wanted).max() <= 2


@pytest.mark.parametrize("cache", ["EasyCache", "LazyCache"])
def test_a_cache_on_the_model_does_not_change_the_ranking(cache):
    graph = Graph()
    cached = call(cache, model=graph.model, reuse_threshold=3.0, start_percent=0.0)
    assert scout(replace(graph, model=cached)).ranking == scout(graph).ranking


def test_the_model_is_left_as_it_was():
    graph = with_apply()
    before = graph.stock()
    scout(graph)
    assert torch.equal(graph.stock(), before) and "sampler_post_cfg_function" not in graph.model.model_options


def test_seeds_wrap_round_at_the_largest():
    found = scout(Graph(seed=LARGEST), candidates=2, keep=2)
    assert sorted(found.seeds) == [0, LARGEST] and str(LARGEST) in {tile["seed"] for tile in found.sheets[0]["tiles"]}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (lambda: {"cfg": 1.0, "steps": 1}, "Use more steps"),
        (lambda: {"latent": {"samples": randn(2, 4, 6, 6), "noise_mask": 0 * HALF}}, "leaves something to paint"),
        (lambda: {"model": toy.model(lambda x, level, prompt: x * torch.nan)}, "invalid numbers"),
    ],
)
def test_with_nothing_to_rank_by_it_says_why_and_still_shows_the_seeds(changes, reason, said):
    found = scout(Graph(**changes()), keep=2)
    assert found.seeds == [7, 8] and found.ranking.count(": not ranked") == 4
    assert reason in found.ranking and reason in said()[-1] and found.picture(3).shape[0] == 256


def test_a_seed_with_invalid_numbers_comes_last():
    graph = Graph(model=toy.model(lambda *args: toy.velocity(*args) * (torch.nan if calls_made(graph) == 2 else 1)))
    found = scout(graph, candidates=3, keep=3)
    assert found.seeds[-1] == 7 and "1 not ranked: the model gave invalid numbers" in found.ranking


@pytest.mark.parametrize(("shape", "frames"), [((1, 4, 1, 1), [None]), ((1, 4, 7, 1, 1), [0, 2, 4, 6])])
def test_the_rough_pictures_are_comfyuis_previews_and_a_video_shows_four_frames(shape, frames, monkeypatch):
    graph, form = Graph(latent={"samples": torch.zeros(shape)}), comfy.latent_formats.SDXL()
    colours = graph.model.model.latent_format
    colours.latent_rgb_factors, colours.latent_rgb_factors_bias = form.latent_rgb_factors, form.latent_rgb_factors_bias
    found = scout(graph, candidates=2, keep=2)
    previewer = latent_preview.Latent2RGBPreviewer(form.latent_rgb_factors, form.latent_rgb_factors_bias)
    for place, seed in enumerate(found.seeds):
        denoised = stock_steps(graph, seed, monkeypatch)[found.steps - 1]
        for index, frame in enumerate(frames):
            preview = previewer.decode_latent_to_preview(denoised if frame is None else denoised[:, :, frame])
            pixel = found.picture(place)[128 + 256 * (index // 2), 128 + 256 * (index % 2)]
            assert np.abs(pixel - preview.getpixel((0, 0))).max() <= 1


def test_sound_has_no_picture():
    assert scout(Graph(latent={"samples": torch.zeros(1, 4, 9)})).sheets[0]["tiles"][0]["image"] is None


def test_each_item_of_a_list_gets_its_own_best_seed():
    latents = [{"samples": torch.zeros(1, 4, side, side)} for side in (4, 5, 6)]
    found = scout(Graph(), {"latent_image": latents})
    steps = map(int, re.findall(r"for (\d+) of", found.ranking))
    best = [
        min(range(7, 11), key=lambda seed: expected_score(Graph(latent=latent), seed, step))
        for latent, step in zip(latents, steps, strict=True)
    ]
    assert found.seeds == best and len(set(best)) > 1 and len(found.sheets) == 3


@pytest.mark.parametrize(
    ("text", "seeds"),
    [
        ("5", [5]),
        (f"{LARGEST}, 0", [LARGEST, 0]),
        ("3,4,3", [3, 4]),
        ("1000,2000", [1000, 2000]),
        ("100, 200", [100, 200]),
        ("\ufeff seed 12\u00a0\r\nSeed: 13;\u200b", [12, 13]),
        ("１２，１３、１４", [12, 13, 14]),
        ('["12", "013"]', [12, 13]),
    ],
)
def test_a_pick_is_passed_on_without_a_model_call(text, seeds, said):
    graph = Graph()
    found = scout(graph, picked=text)
    assert found.seeds == seeds and calls_made(graph) == 0 and f"without scouting: {seeds[0]}" in said()[-1]


def test_a_blank_pick_scouts():
    assert scout(Graph(), picked=" \u200b,\n").ranking == scout(Graph()).ranking


@pytest.mark.parametrize(("text", "seeds"), [("5", [5]), ("5 5 6", [5, 5, 6])])
def test_a_list_takes_one_pick_for_all_or_one_for_each(text, seeds):
    assert scout(Graph(), {"cfg": [2.0, 3.0, 4.0]}, picked=text).seeds == seeds


def test_no_latent_outlives_its_candidate():
    alive, seen, graph = [], [], Graph()

    def watch(args):
        seen.append(weakref.ref(args["input"]))
        alive.append(sum(each() is not None for each in seen))
        return args["denoised"]

    graph.model.set_model_sampler_post_cfg_function(watch)
    steps = scout(graph, candidates=12).steps
    assert max(alive) == max(alive[:steps])


def test_one_progress_bar(monkeypatch):
    ticks = []
    monkeypatch.setattr(comfy.utils, "PROGRESS_BAR_HOOK", lambda value, total, *_, **__: ticks.append((value, total)))
    scout(Graph(), candidates=3)
    assert ticks == sorted(ticks) and {total for _, total in ticks} == {ticks[-1][0]}


def test_cancel_stops_within_a_step():
    def cancelling(*args):
        comfy.model_management.interrupt_current_processing(calls_made(graph) == 12)
        return toy.velocity(*args)

    graph = Graph(model=toy.model(cancelling))
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        scout(graph)
    assert calls_made(graph) == 12


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"candidates": 0}, "between 1 and 64"),
        ({"candidates": 65}, "between 1 and 64"),
        ({"keep": 0}, "keep is 0"),
        ({"keep": 5}, "between 1 and candidates, now 4"),
        ({"keep": 2, "lists": {"cfg": [2.0, 3.0]}}, "list of 2 items.*Set keep to 1"),
        ({"lists": {"candidates": [2, 65]}}, "candidates is 65"),
        ({"denoise": 0.0}, "denoise is 0"),
        ({"steps": 10001}, "steps is 10001"),
        ({"extra_steps": -1}, "extra_steps is -1"),
        ({"sigmas": torch.ones(1)}, "sigmas holds no step"),
        ({"picked": "12 fifth"}, "'fifth', which is not a seed"),
        ({"picked": "-1"}, "'-1', which is not a seed"),
        ({"picked": "1.8e19"}, "not a seed"),
        ({"picked": str(LARGEST + 1)}, f"from 0 to {LARGEST}"),
        ({"picked": "1,234,567"}, "one seed or several"),
        ({"picked": "1 " * 65}, "65 seeds"),
        ({"picked": "9" * 40000}, "40000 characters"),
        ({"picked": "1 2", "lists": {"cfg": [2.0, 3.0, 4.0]}}, "2 seeds for a list of 3"),
    ],
)
def test_bad_input_is_an_error_before_any_call(inputs, message):
    graph = Graph()
    with pytest.raises(ValueError, match=message):
        scout(graph, **inputs)
    assert calls_made(graph) == 0


def test_another_model_s_vae_is_an_error_before_any_call():
    graph = Graph()
    with pytest.raises(ValueError, match="vae cannot decode"):
        scout(graph, vae=miniature("mini_digits", "one red 7")[1])
    assert calls_made(graph) == 0


def test_the_released_inputs_keep_their_order_and_the_later_ones_have_ksampler_s_defaults():
    inputs = node_classes()["CFGMPSeedScout"].INPUT_TYPES()
    assert " ".join(inputs["required"]) == "model positive negative latent_image seed cfg candidates keep"
    later = "steps sampler_name scheduler denoise extra_steps picked sampler sigmas vae"
    assert " ".join(inputs["optional"]).startswith(later)
    assert all(inputs["optional"][name][1]["default"] == defaults("KSampler")[name] for name in later.split()[:4])
