import re
import sys
import time
from dataclasses import replace
from functools import partial

import comfy.model_management
import comfy.utils
import pytest
import torch
from comfy.nested_tensor import NestedTensor

from support import architectures, packs
from support.graphs import Graph, calls_made, flat, miniature, randn
from testbed import ROOT, toy
from testbed.inprocess import call, outputs, pack_module
from testbed.toy import FirstChannels

RAISED_BY_03 = {"safeguard": False, "anderson": False, "iterations": 3, "step_fraction": 0.1, "end_percent": 1.0}
ROOMY = {"safeguard_budget": 2.0}  # the toy's gap is large, and would use up the default budget


def compare(graph, **inputs):
    return outputs("CFGMPCompare", **graph.inputs() | {"seed": graph.seed, "vae": FirstChannels(), "seeds": 1} | inputs)


def guider(graph):
    return call("CFGGuider", model=graph.model, positive=graph.positive, negative=graph.negative, cfg=graph.cfg)


def compare_custom(graph, **inputs):
    given = {"guider": guider(graph), "sampler": graph.base_sampler(), "sigmas": graph.schedule(), "seeds": 1}
    given |= {"latent_image": graph.latent, "seed": graph.seed, "vae": FirstChannels()}
    return outputs("CFGMPCompareCustom", **given | inputs)


def calls_by_column(figures):
    """Of the last row, for the columns that were sampled."""
    return {name: int(calls) for name, calls in re.findall(r"^(.*?): .*; (\d+) calls", figures, re.MULTILINE)}


def skipped(figures):
    return re.findall(r"^(.*?): .*; skipped", figures, re.MULTILINE)


def scales(figures):
    """Of each row."""
    return re.findall(r"^CFG: (.*?);", figures, re.MULTILINE)


def flux(guidance, batch=1):
    graph = architectures.flux2(guidance_embed=True)
    positive = call("FluxGuidance", conditioning=graph.positive, guidance=guidance)
    return replace(graph, cfg=1.0, positive=positive, latent={"samples": torch.zeros(batch, 128, 3, 4)})


def added_by_the_projection(graph, **settings):
    """By step, (batch,), as the sampler's own run records it."""
    reports, settings = [], pack_module("sampling.settings").Settings(**settings)
    job = pack_module("nodes.host.run").Job(settings, reports.append)
    graph.stock(pack_module("nodes.host.attach").to_model(graph.model, job))
    return {record.step: torch.tensor(record.added) for record in reports[0].records}


def spread_apart(a, b):
    return float((a - b).square().mean().sqrt() / b.std(correction=0))


def place_of(sheet, colour):
    """The top left corner of the only tile in that colour."""
    found = ((sheet * 255).round() == (colour * 255).round()).all(dim=-1).float()
    inside = torch.nn.functional.avg_pool2d(found[None], 8)[0] == 1
    (top, left), (bottom, right) = inside.nonzero().aminmax(dim=0)
    assert 30 <= bottom - top <= 32 and 30 <= right - left <= 32  # 256 pixels
    return int(top), int(left)


@pytest.mark.parametrize("mode", ["fast", "lean", "exact"])
@pytest.mark.parametrize("node", [compare, compare_custom])
def test_the_columns_are_what_the_samplers_give(node, mode):
    graph = Graph(sampler_name="euler_ancestral", cfg=1.2)
    _, _, plain, _, mp, plus, _ = node(graph, mode=mode, seeds=2, **ROOMY)
    seeds = [graph, replace(graph, seed=graph.seed + 1)]
    assert torch.equal(flat(plain), torch.cat([each.stock() for each in seeds]))
    for latent, anderson in ((mp, False), (plus, True)):
        expected = [each.through("sampler", mode=mode, anderson=anderson, **ROOMY) for each in seeds]
        assert torch.equal(flat(latent), torch.cat(expected))
    assert not torch.equal(flat(mp), flat(plain)) and not torch.equal(flat(mp), flat(plus))


@pytest.mark.parametrize("sampler_name", ["uni_pc", "dpm_2", "dpmpp_2m_sde", "ddim"])
def test_the_plain_column_is_ksampler_with_samplers_that_it_treats_specially(sampler_name):
    graph = Graph(sampler_name=sampler_name, denoise=0.9, latent={"samples": randn(1, 4, 6, 6)})
    assert torch.equal(flat(compare(graph, denoise=0.9)[2]), graph.stock())


def test_a_faint_projection_gives_four_nearly_equal_columns_with_an_ancestral_sampler():
    _, _, plain, *others, _ = compare(Graph(sampler_name="euler_ancestral"), iterations=1, step_fraction=0.01, **ROOMY)
    assert all(0 < spread_apart(flat(other), flat(plain)) < 0.02 for other in others)


@pytest.mark.parametrize("sampler_name", ["euler", "heun", "euler_cfg_pp"])
def test_a_constant_rise_is_ksampler_at_the_higher_cfg(sampler_name):
    graph = Graph(sampler_name=sampler_name)
    _, _, plain, raised, *_, figures = compare(graph, **RAISED_BY_03)
    if sampler_name == "euler_cfg_pp":  # it multiplies cfg, so only the projection's own picture can be the measure
        projected = graph.through("sampler", **RAISED_BY_03)
        assert spread_apart(flat(raised), projected) < 0.3 * spread_apart(flat(plain), projected)
    else:
        assert torch.allclose(flat(raised), replace(graph, cfg=3.3).stock(), atol=1e-4)
        assert "CFG raised: cfg 3 + 0.3;" in figures


def test_the_rise_is_told_from_the_typed_cfg_under_a_patch_that_rescales_it():
    graph = Graph()
    figures = compare(replace(graph, model=call("RescaleCFG", model=graph.model)), **RAISED_BY_03)[-1]
    assert "CFG raised: cfg 3 + 0.3;" in figures


def test_the_raised_column_follows_the_projection_by_step_and_batch_item():
    graph = Graph()
    added, sigmas = added_by_the_projection(graph, safeguard_budget=1.5), graph.schedule().tolist()
    assert len({round(value, 3) for step in added.values() for value in step.tolist()}) > 4

    def scheduled_cfg(args):
        cfg = graph.cfg + added.get(sigmas.index(float(args["sigma"][0])), torch.zeros(2))
        return args["uncond"] + cfg.view(2, 1, 1, 1) * (args["cond"] - args["uncond"])

    model = graph.model.clone()
    model.set_model_sampler_cfg_function(scheduled_cfg)
    assert torch.allclose(flat(compare(graph, safeguard_budget=1.5)[3]), graph.stock(model), atol=1e-4)


def test_with_embedded_guidance_the_raised_column_sets_the_models_input_by_step_and_batch_item():
    graph = flux(3.5, batch=2)
    added, sigmas = added_by_the_projection(graph, safeguard_budget=0.8), graph.schedule().tolist()
    assert len({round(value, 3) for step in added.values() for value in step.tolist()}) > 2

    def scheduled_guidance(apply_model, args):
        guidance = 3.5 + added.get(sigmas.index(float(args["timestep"][0])), torch.zeros(2))
        return apply_model(args["input"], args["timestep"], **args["c"] | {"guidance": guidance})

    model = graph.model.clone()
    model.set_model_unet_function_wrapper(scheduled_guidance)
    _, _, plain, raised, *_, figures = compare(graph, safeguard_budget=0.8)
    assert spread_apart(flat(raised), graph.stock(model)) < 0.01 * spread_apart(flat(raised), graph.stock())
    assert torch.equal(flat(plain), graph.stock())
    assert calls_by_column(figures)["CFG"] == calls_by_column(figures)["CFG raised"] == graph.steps


def test_the_figures_give_true_calls_typed_settings_and_the_distance_of_fast_from_exact():
    graph, settings = Graph(steps=20, cfg=2.25), {"safeguard": False, "operator": "H"}
    figures = compare(graph, also_lean=True, also_exact=True, **settings)[-1]
    alone = replace(graph, model=toy.model())
    alone.through("sampler", mode="lean", **settings)
    calls = dict.fromkeys(["CFG", "CFG raised", "CFG-MP", "CFG-MP+"], 40)
    calls |= {"CFG-MP+ lean": calls_made(alone), "CFG-MP+ exact": 124}
    assert calls_by_column(figures) == calls
    assert calls_made(graph) == sum(calls.values()) + 2  # one step warms the model up
    assert "steps 20, euler, simple, denoise 1, iterations 3, mode fast, operator H, safeguard false" in figures
    assert "CFG-MP: cfg 2.25 + 1.5;" in figures and f"6 runs took {sum(calls.values())} model calls." in figures
    fast, exact = (graph.through("sampler", mode=mode, **settings) for mode in ("fast", "exact"))
    for name, latent in (("fast", fast), ("plain CFG", graph.stock())):
        share = sum(map(spread_apart, latent, exact, strict=True)) / 2
        assert f"{name} differs from exact by {share:.1%}" in figures


def test_figures_are_for_one_picture():
    graph = Graph()
    added = torch.stack([*added_by_the_projection(graph, safeguard_budget=1.5).values()]).mean(dim=0)
    figures = compare(graph, seeds=2, safeguard_budget=1.5)[-1]
    shown = re.findall(r"^CFG-MP: cfg 3 \+ ([\d.]+); 16 calls", figures, re.MULTILINE)
    assert len(shown) == 4 and shown[0] != shown[1]
    assert [*map(float, shown[:2])] == pytest.approx(added.tolist(), rel=0.3)  # one digit


def test_steps_are_counted_for_one_picture():
    graph = Graph(model=toy.model(guidance_input=True), cfg=1.0, steps=6)
    counts = re.search(r"on (\d+) steps? and iterations on (\d+)", compare(graph, seeds=3, safeguard_budget=0.15)[-1])
    assert sum(map(int, counts.groups())) == 5  # all but the last


def test_a_small_rise_is_not_rounded_away():
    assert "CFG raised: cfg 3 + 0.03;" in compare(Graph(), **RAISED_BY_03 | {"step_fraction": 0.01})[-1]


def test_exact_as_the_mode_brings_a_column_of_fast():
    figures = compare(Graph(), mode="exact", safeguard=False)[-1]
    assert list(calls_by_column(figures))[4:] == ["CFG-MP+ fast"] and "fast differs from exact" in figures


@pytest.mark.parametrize("mode", ["fast", "exact"])
def test_where_nothing_is_added_one_run_gives_every_column(mode, said):
    graph = Graph(cfg=30.0)
    _, _, *latents, figures = compare(graph, mode=mode)
    assert calls_made(graph) == 2 + sum(calls_by_column(figures).values())
    assert (
        set(skipped(figures)) == {"CFG", "CFG raised", "CFG-MP+"}
        and "CFG-MP+: cfg 30 + 0; skipped; same as CFG" in figures
    )
    assert "Nothing added" in said()[-1] and "Skipped 3 repeats" in said()[-1]
    assert all(torch.equal(flat(latent), graph.stock()) for latent in latents)


@pytest.mark.parametrize(
    ("mode", "embedded", "budget", "skips"),
    [
        ("fast", False, 1.0, True),
        ("lean", False, 1.0, True),
        ("fast", True, 0.09, True),
        ("fast", False, 3.0, False),
        ("lean", True, 0.3, False),
        ("exact", False, 1.0, False),
    ],
)
def test_cfg_mp_plus_is_skipped_where_the_budget_holds_it_to_cfg_mp(mode, embedded, budget, skips):
    graph = Graph(model=toy.model(guidance_input=embedded), cfg=1.0 if embedded else 1.5, steps=6)
    _, _, plain, _, mp, plus, figures = compare(graph, mode=mode, safeguard_budget=budget)
    assert ("CFG-MP+" in skipped(figures)) == skips and not torch.equal(flat(mp), flat(plain))
    assert torch.equal(flat(plus), graph.through("sampler", mode=mode, safeguard_budget=budget))


def test_cfg_mp_plus_is_sampled_where_iterations_limits_only_the_forecast():
    """The forecast goes by the typed cfg, and this patch applies a higher one."""
    graph = Graph(cfg=1.5)
    graph.model.set_model_sampler_cfg_function(lambda args: torch.lerp(args["uncond"], args["cond"], 3.0))
    *_, mp, plus, figures = compare(graph, safeguard_budget=1.5, anderson=False)
    assert "safeguard_budget was the limit" in figures and not torch.equal(flat(mp), flat(plus))
    assert torch.equal(flat(plus), graph.through("sampler", safeguard_budget=1.5))


@pytest.mark.parametrize("mode", ["fast", "lean", "exact"])
def test_with_one_iteration_anderson_is_not_sampled_again(mode):
    graph, settings = Graph(), {"mode": mode, "iterations": 1, "anderson_damping": 0.5, "safeguard": False}
    *_, plus, figures = compare(graph, **settings)
    assert set(skipped(figures)) == {"CFG-MP+"} and torch.equal(flat(plus), graph.through("sampler", **settings))


def test_damped_anderson_is_the_weaker_one():
    graph, settings = Graph(cfg=1.5), {"anderson_damping": 0.1, "safeguard_budget": 1.0}
    _, _, _, _, mp, plus, _ = compare(graph, **settings)
    for latent, anderson in ((mp, False), (plus, True)):
        assert torch.equal(flat(latent), graph.through("sampler", anderson=anderson, **settings))


def test_lean_is_skipped_beside_a_patch_that_needs_every_negative():
    graph = Graph()
    nag = replace(graph, model=call("NAGuidance", model=graph.model))
    assert set(skipped(compare(nag, also_lean=True, safeguard=False)[-1])) == {"CFG-MP+ lean"}


def test_everything_is_sampled_before_anything_is_decoded_and_nothing_is_decoded_twice():
    graph, decoded = Graph(latent={"samples": torch.zeros(1, 4, 20, 20)}), []

    class Watched(FirstChannels):
        def decode(self, latent):
            decoded.append((calls_made(graph), latent.shape[-1]))
            return super().decode(latent)

    compare(graph, vae=Watched(), cfg_values="20, 30", seeds=2)
    assert decoded == [(0, 16), *[(2 + 4 * 16, 20)] * 4]  # first a corner, to check the VAE


@pytest.mark.parametrize("budget", [0.01, 2.0])
def test_the_other_columns_take_their_own_steps_and_sampler(budget):
    graph = Graph(cfg=1.5)
    other = replace(graph, steps=5, sampler_name="dpmpp_2m")
    settings = {"safeguard_budget": budget}
    by_name = compare(graph, mp_steps=5, mp_sampler_name="dpmpp_2m", **settings)
    by_socket = compare_custom(graph, mp_sigmas=other.schedule(), mp_sampler=other.base_sampler(), **settings)
    for _, _, plain, raised, _, plus, figures in (by_name, by_socket):
        assert torch.equal(flat(plain), graph.stock()) and torch.equal(flat(plus), other.through("sampler", **settings))
        assert torch.equal(flat(raised), other.stock()) == (budget == 0.01)
        assert re.match("CFG: steps 8.*The others: steps 5", figures)
        assert {"CFG": 16, "CFG-MP": 10}.items() <= calls_by_column(figures).items()


def test_another_schedule_changes_guider_at_the_nearest_noise_level():
    first = Graph()
    second, shorter = replace(first, model=toy.model()), replace(first, steps=4).schedule()
    figures = compare_custom(first, second_guider=guider(second), switch_step=6, mp_sigmas=shorter, safeguard=False)[-1]
    assert "CFG: steps 8, switch_step 6. The others: steps 4, switch_step 3" in figures
    assert calls_made(second) == 2 + 2 * 2 + 3 * 2  # the warm-up, two steps of CFG, and one of each other column


def test_opting_in_at_cfg_1_costs_the_plain_column_nothing():
    graph = Graph(cfg=1.0, steps=20)
    _, _, plain, *_, figures = compare(graph, unconditional="negative prompt", **ROOMY)
    assert list(calls_by_column(figures).values()) == [20, 34, 34, 34] and torch.equal(flat(plain), graph.stock())


@pytest.mark.parametrize(
    "text",
    ["2, 3.5", "2,3.5", " 2  3.5 ", "2;3.5;", "[2.0, 3.50]", "2\n3.5", "２，3.5", "2 3.5 2", "2、3.5", "2\xa03.5,"],
)
def test_a_list_gives_one_sheet_with_a_row_for_each_cfg(text):
    graph = Graph(steps=2, cfg=1.0)
    sheets, plots, plain, *_, figures = compare(graph, cfg_values=text)
    assert (len(sheets), len(plots)) == (1, 2) and scales(figures) == ["cfg 2", "cfg 3.5"] * 2
    assert torch.equal(flat(plain), torch.cat([replace(graph, cfg=cfg).stock() for cfg in (2.0, 3.5)]))


@pytest.mark.parametrize(("text", "values"), [("2,3,4", "2 3 4"), ("2，5", "2 5"), ("2, 5", "2 5")])
def test_commas_that_can_only_be_separators(text, values):
    figures = compare(Graph(steps=2, latent={"samples": torch.zeros(1, 4, 6, 6)}), cfg_values=text)[-1]
    assert scales(figures) == [f"cfg {value}" for value in values.split()]


@pytest.mark.parametrize("cfg", [1.0, 4.0])
def test_with_embedded_guidance_the_list_is_guidance_at_cfg_1(cfg, said):
    _, _, plain, *_, figures = compare(replace(flux(3.5), cfg=cfg), cfg_values="1, 2.5")
    assert torch.equal(flat(plain), torch.cat([flux(1.0).stock(), flux(2.5).stock()]))
    assert scales(figures) == ["guidance 1", "guidance 2.5"]
    assert "cfg_values sets guidance and cfg is 1" in said()[-1]


def test_real_cfg_on_embedded_guidance_is_asked_for_and_named():
    graph = Graph(model=toy.model(guidance_input=True), steps=3)
    _, _, plain, *_, figures = compare(graph, cfg_values="2", unconditional="negative prompt")
    assert torch.equal(flat(plain), replace(graph, cfg=2.0).stock())
    assert "can burn the picture. For cfg_values to set guidance, set unconditional to 'auto'" in figures
    assert "can burn the picture. Set cfg to 1" in compare(graph)[-1]


def test_with_guidance_switched_off_the_list_is_cfg():
    graph = flux(0.0)
    _, _, plain, *_, figures = compare(replace(graph, cfg=4.0), cfg_values="2")
    assert torch.equal(flat(plain), replace(graph, cfg=2.0).stock()) and "burn" not in figures


def test_a_guider_with_a_scale_for_each_stream_is_compared_at_its_own_scales_only():
    graph = architectures.ltx_audio_video()
    make = packs.stream_guider(2.0, 7.0, {"positive": graph.positive, "negative": graph.negative})
    with pytest.raises(ValueError, match="no single cfg for cfg_values"):
        compare_custom(graph, guider=make(graph.model), cfg_values="2, 6")
    _, _, plain, _, _, plus, figures = compare_custom(graph, guider=make(graph.model), **ROOMY)
    graph = replace(graph, guider=make)
    assert torch.equal(flat(plain), graph.stock()) and torch.equal(flat(plus), graph.through("apply", **ROOMY))
    assert scales(figures) == ["cfg 2/7"]


@pytest.mark.parametrize("text", ["2", "2, 6"])
def test_a_guider_that_ignores_its_cfg_is_refused_within_single_steps(text):
    graph = Graph(steps=20)
    hidden = packs.guider_of(packs.HiddenCfg, 1.0, {"positive": graph.positive, "negative": graph.negative})
    with pytest.raises(ValueError, match="ignores the cfg that cfg_values sets"):
        compare_custom(graph, guider=hidden(graph.model), cfg_values=text)
    assert calls_made(graph) <= 12


def test_a_guider_that_guides_on_some_steps_takes_the_list():
    graph = Graph()
    at = partial(packs.guider_of, packs.StopsGuiding, conds={"positive": graph.positive, "negative": graph.negative})
    plain = compare_custom(graph, guider=at(4.0)(graph.model), cfg_values="2, 6")[2]
    assert torch.equal(flat(plain), torch.cat([replace(graph, guider=at(cfg)).stock() for cfg in (2.0, 6.0)]))


def test_a_patch_that_overrides_cfg_gives_no_equal_rows_under_different_values():
    graph = Graph()
    overridden = call("CFGOverride", model=graph.model, cfg=3.0, start_percent=0.0, end_percent=1.0)
    with pytest.raises(ValueError, match="2 and 6 in cfg_values give the very same picture"):
        compare(replace(graph, model=overridden), cfg_values="2, 6")


def test_a_list_leaves_the_guider_as_it_was():
    for graph in (Graph(steps=2), flux(3.5)):
        shared = guider(graph)
        compare_custom(graph, guider=shared, cfg_values="2")
        assert torch.equal(replace(graph, guider=lambda model, shared=shared: shared).stock(), graph.stock())


def test_two_stages_are_two_advanced_samplers():
    first = Graph(sampler_name="euler_ancestral")
    second = replace(first, cfg=2.0, model=toy.model(lambda x, level, prompt: toy.velocity(x, level, prompt / 2)))
    _, _, plain, _, _, plus, figures = compare_custom(first, second_guider=guider(second), switch_step=3, **ROOMY)
    for latent, node, settings in ((plain, "KSamplerAdvanced", {}), (plus, "CFGMPSamplerAdvanced", ROOMY)):
        early = {"noise_seed": first.seed, "end_at_step": 3, "return_with_leftover_noise": "enable"}
        late = {"latent_image": call(node, **first.inputs(), **early, **settings), "add_noise": "disable"}
        assert torch.equal(flat(latent), flat(call(node, **second.inputs() | late, start_at_step=3, **settings)))
    assert "steps 8, switch_step 3" in figures and "CFG: cfg 3 then 2; 16 calls" in figures


def test_the_list_and_the_rise_reach_both_stages():
    graph = Graph()
    raised = compare_custom(graph, second_guider=guider(graph), switch_step=3, cfg_values="2", **RAISED_BY_03)[3]
    assert torch.allclose(flat(raised), replace(graph, cfg=2.3).stock(), atol=1e-4)


def test_a_second_stage_at_cfg_1_is_sampled_plainly():
    graph = Graph()
    figures = compare_custom(graph, second_guider=guider(replace(graph, cfg=1.0)), switch_step=3)[-1]
    assert set(calls_by_column(figures).values()) == {2 * 3 + 5}


def test_a_stage_that_the_safeguard_objects_to_is_left_alone():
    first = Graph()
    second = replace(first, cfg=0.5)
    mp = compare_custom(first, second_guider=guider(second), switch_step=3, **ROOMY)[4]
    early = {"noise_seed": first.seed, "end_at_step": 3, "return_with_leftover_noise": "enable", "anderson": False}
    late = {"latent_image": call("CFGMPSamplerAdvanced", **first.inputs(), **early, **ROOMY), "add_noise": "disable"}
    assert torch.equal(flat(mp), flat(call("KSamplerAdvanced", **second.inputs() | late, start_at_step=3)))


def test_patches_neither_reach_the_controls_nor_remember_the_warm_up():
    graph = Graph()
    momentum = call("APG", model=graph.model, momentum=-0.5)
    plain = compare(replace(graph, model=call("CFGMPApply", model=momentum, **ROOMY)))[2]
    assert torch.equal(flat(plain), graph.stock(call("APG", model=graph.model, momentum=-0.5)))


@pytest.mark.parametrize("masks", [1, 2, 3])
def test_the_mask_and_the_batch_index_are_used_and_kept(masks):
    latent = {"samples": randn(3, 4, 6, 6), "noise_mask": (randn(masks, 1, 6, 6) > 0).float(), "batch_index": [4, 0, 2]}
    graph = Graph(latent=latent | {"note": "kept"})
    plain = compare(graph, seeds=2)[2]
    assert torch.equal(flat(plain)[:3], graph.stock())
    assert plain["batch_index"] == [4, 0, 2, 4, 0, 2] and plain["note"] == "kept"
    untouched = (flat({"samples": latent["samples"]}) - graph.stock()).abs() < 1e-5
    again = replace(graph, latent=plain, seed=99).stock()
    assert torch.equal((again - flat(plain)).abs() < 1e-5, untouched.repeat(2, 1))


def test_a_seed_has_its_cfg_values_one_below_the_other_and_its_methods_side_by_side():
    graph = Graph(latent={"samples": torch.zeros(1, 4, 1, 1)})
    (sheet,), _, *latents, _ = compare(graph, seeds=2, cfg_values="1.5, 3", safeguard=False)
    colours = [latent["samples"][[0, 2, 1, 3], :3, 0, 0].sigmoid() for latent in latents]  # as the sheet orders them
    places = torch.tensor([[place_of(sheet, colour) for colour in column] for column in colours])
    tops, lefts = places.unbind(dim=-1)  # by column, then row
    assert (tops == tops[0]).all() and (tops.diff(dim=1) > 0).all()
    assert (lefts == lefts[:, :1]).all() and (lefts.diff(dim=0) > 0).all()


@pytest.mark.parametrize("packed", [False, True])
def test_video_shows_its_middle_frame(packed):
    video = torch.zeros(1, 4, 5, 1, 1)
    latent = NestedTensor([video, torch.zeros(1, 2, 7)]) if packed else video
    sheets, _, plain, *_ = compare(Graph(latent={"samples": latent}), seeds=2, safeguard=False)
    last = flat(plain)[1, : video.numel()].view(4, 5)
    assert place_of(sheets[0], last[:3, 2].sigmoid())[1] < 8  # in the first column
    assert plain["samples"].is_nested == packed


def test_invalid_numbers_are_drawn_and_named():
    sheets, plots, *_, figures = compare(Graph(model=toy.model(lambda x, level, prompt: x * torch.nan)))
    assert sheets.isfinite().all() and plots.isfinite().all() and "invalid numbers" in figures


def test_the_largest_sheet_is_one_that_viewers_open():
    graph = Graph(steps=2, latent={"samples": torch.zeros(256, 4, 2, 2)})
    (sheet,) = compare(graph, also_lean=True, also_exact=True)[0]
    assert max(sheet.shape) < 6000


def test_one_progress_bar_for_the_whole_job(monkeypatch):
    ticks, update = [], comfy.utils.ProgressBar.update_absolute

    def watched(bar, value):
        ticks.append((bar, value, bar.total))
        update(bar, value)

    monkeypatch.setattr(comfy.utils.ProgressBar, "update_absolute", watched)
    compare(Graph(steps=3), seeds=2, cfg_values="2 3", also_lean=True, safeguard=False)
    bars, values, totals = zip(*ticks, strict=True)
    assert len(set(bars)) == 1 and list(values) == sorted(values)
    assert set(totals) == {2 * 2 * 5 * 3} and set(values) == set(range(1, 61))
    ticks.clear()
    compare(Graph(steps=3, cfg=30.0))
    assert ticks[-1][1:] == (12, 12)  # with three runs skipped


def test_cancel_stops_within_a_step():
    def cancelling(x, level, prompt):
        comfy.model_management.interrupt_current_processing(calls_made(graph) == 20)
        return toy.velocity(x, level, prompt)

    graph = Graph(model=toy.model(cancelling))
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        compare(graph, safeguard=False)
    assert calls_made(graph) == 20


def test_the_seconds_leave_out_loading_and_the_first_call(monkeypatch):
    clock, load = [0.0], comfy.model_management.load_models_gpu

    def slow_load(*args, **kwargs):
        clock[0] += 100
        return load(*args, **kwargs)

    def slow_at_first(x, level, prompt):
        clock[0] += 50 if calls_made(graph) <= 2 else 1
        return toy.velocity(x, level, prompt)

    monkeypatch.setattr(comfy.model_management, "load_models_gpu", slow_load)
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    graph = Graph(model=toy.model(slow_at_first))
    assert re.findall(r"calls, ([\d.]+) s", compare(graph, safeguard=False)[-1]) == ["4.0"] * 8  # a batch of two


@pytest.mark.parametrize(
    ("graph", "inputs", "message"),
    [
        ({"cfg": 1.0}, {}, "nothing to compare. Not projected: cfg is 1"),
        ({}, {"iterations": 0}, "nothing to compare. Off"),
        ({}, {"denoise": 0.1}, "nothing to compare.*start_percent"),
        ({}, {"denoise": 0.0}, "Raise denoise"),
        ({}, {"seeds": 0}, "between 1 and 64"),
        ({}, {"seeds": 65}, "between 1 and 64"),
        ({}, {"seeds": 64, "cfg_values": "2 3 4"}, "384 rows of pictures, and the most is 256"),
        ({"latent": {"samples": torch.zeros(1, 4, 9)}}, {}, "draws pictures"),
        ({}, {"cfg_values": "2, 1, 3"}, "nothing to compare at 1.*Take it out"),
        ({}, {"cfg_values": "1"}, "Here cfg_values sets that scale"),
        ({"cfg": 0.5}, {}, "nothing to compare. Nothing added: below 1"),
        ({}, {"cfg_values": "2, 0.5"}, "at 0.5. Take it out of cfg_values. Nothing added: below 1"),
        ({"model": toy.model(guidance_input=True)}, {"cfg_values": "3, 30"}, "at 30.*the guidance is so high"),
        ({"model": toy.model(guidance_input=True)}, {"cfg_values": "0"}, "guidance is 0 or disabled"),
        ({"cfg": 1.0, "steps": 10000}, {}, "cfg is 1"),
        ({}, {"mp_steps": 1}, "final step alone"),
        ({}, {"cfg_values": "1" * 40000 + "x"}, "40001 characters, and the most is 200"),
        ({}, {"cfg_values": "2 3 4 5 6 7 8 9 10"}, "holds 9 values. Give up to 8"),
        *(
            ({}, {"cfg_values": text}, "the comma in '2,5'.*Write '2.5' for one value, or '2, 5'")
            for text in ("2,5", "2,5; 3,5", "2,5 3,5", "2,5, 3,5", "2,5,3,5", "2, 2,5")
        ),
        *(
            ({}, {"cfg_values": f"2, {word}"}, f"holds '{word}'")
            for word in ("high", "nan", "-1", "101", "2-4", "1.2.3")
        ),
    ],
)
def test_bad_input_is_an_error_before_any_call(graph, inputs, message):
    graph, start = Graph(**graph), time.process_time()
    with pytest.raises(ValueError, match=message):
        compare(graph, **inputs)
    assert calls_made(graph) == 0 and time.process_time() - start < 3


def test_a_negative_that_is_nearly_the_prompt_is_an_error():
    graph, vae = miniature(text="two red circles and one blue cross", against="two green circles and one blue cross")
    with pytest.raises(ValueError, match="nothing to compare.*nearly the same text"):
        compare(graph, vae=vae)


def test_bad_input_to_the_custom_node_is_an_error_before_any_call():
    graph = Graph()
    basic = call("BasicGuider", model=graph.model, conditioning=graph.positive)
    dual = call("DualCFGGuider", model=graph.model, cond1=graph.positive, cond2=toy.prompt(0), negative=graph.negative)
    for inputs, message in [
        ({"guider": basic}, "no negative prompt"),
        ({"guider": dual, "cfg_values": "2"}, "no single cfg"),
        ({"sigmas": torch.tensor([1.0])}, "sigmas has no steps"),
        ({"mp_sigmas": torch.tensor([1.0])}, "mp_sigmas has no steps"),
        ({"second_guider": guider(graph), "switch_step": 3, "mp_sigmas": torch.tensor([1.0, 0])}, "Give it 2 or more"),
        (
            {"sampler": call("CFGMPSamplerCustom", sampler=graph.base_sampler()), "mp_sampler": graph.base_sampler()},
            "already has it",
        ),
        ({"second_guider": guider(graph), "switch_step": 8}, "switch_step is 8 and sigmas has 8 steps"),
        ({"sampler": call("CFGMPSamplerCustom", sampler=graph.base_sampler())}, "already has it"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare_custom(graph, **inputs)
    assert calls_made(graph) == 0
    assert torch.equal(flat(compare_custom(graph, guider=dual)[2]), replace(graph, guider=lambda model: dual).stock())


def test_a_projection_that_starts_late_is_found():
    assert "same as" not in compare(Graph(), start_percent=0.5, safeguard=False)[-1]


def test_the_pack_imports_only_what_comfyui_brings():
    sources = [file.read_text() for folder in ("nodes", "sampling") for file in (ROOT / folder).rglob("*.py")]
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)[\w.]*(?: import| as|$)", "\n".join(sources), re.MULTILINE))
    foreign = {name for name in imported - sys.stdlib_module_names if not name.startswith("comfy")}
    assert foreign - {"nodes", "server", "folder_paths"} == {"torch", "numpy", "PIL"}
