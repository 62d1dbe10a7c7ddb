import re
import sys
from dataclasses import replace

import comfy.model_management
import comfy.utils
import pytest
import torch
from comfy.nested_tensor import NestedTensor

from support import architectures
from support.graphs import Graph, calls_made, flat, randn
from testbed import ROOT, toy
from testbed.inprocess import call, outputs, pack_module

RAISED_BY_03 = {"safeguard": False, "anderson": False, "iterations": 3, "step_fraction": 0.1, "end_percent": 1.0}
ROOMY = {"safeguard_budget": 2.0}  # the toy's gap is large, and would leave no headroom


class FirstChannels:
    """Decodes a latent to its first three channels, frame by frame."""

    def decode(self, latent):
        return latent[:, :3].movedim(1, -1).sigmoid()


def compare(graph, **inputs):
    return outputs("CFGMPCompare", **graph.inputs() | {"seed": graph.seed, "vae": FirstChannels(), "seeds": 1} | inputs)


def guider(graph):
    return call("CFGGuider", model=graph.model, positive=graph.positive, negative=graph.negative, cfg=graph.cfg)


def compare_custom(graph, **inputs):
    given = {"guider": guider(graph), "sampler": graph.base_sampler(), "sigmas": graph.schedule(), "seeds": 1}
    given |= {"latent_image": graph.latent, "seed": graph.seed, "vae": FirstChannels()}
    return outputs("CFGMPCompareCustom", **given | inputs)


def calls_by_column(figures):
    return {name: int(calls) for name, calls in re.findall(r"^(.*?): .*; (\d+) model calls", figures, re.MULTILINE)}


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
    return float((a - b).square().mean().sqrt() / b.std())


def centre_of_tile(sheet, column, row_from_the_bottom=0):
    """Tiles of 256 pixels are 6 apart, in a margin of 12. A row's label and the space above it take 32."""
    return sheet[-12 - 128 - row_from_the_bottom * (256 + 32), 12 + 128 + column * (256 + 6)]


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
        assert "raised to cfg 3.3 on average" in figures


def test_the_rise_is_told_from_the_typed_cfg_under_a_patch_that_rescales_it():
    graph = Graph()
    figures = compare(replace(graph, model=call("RescaleCFG", model=graph.model)), **RAISED_BY_03)[-1]
    assert "raised to cfg 3.3 on average" in figures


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
    calls = {"CFG": 40, "CFG raised": 40, "CFG-MP": 40, "CFG-MP+": 40, "CFG-MP+ lean": 28, "CFG-MP+ exact": 124}
    assert calls_by_column(figures) == calls
    assert calls_made(graph) == sum(calls.values()) + 2  # one step warms the model up
    assert "cfg 2.25: steps 20, euler, simple, denoise 1, iterations 3, operator H, safeguard false" in figures
    assert "CFG-MP: cfg 2.25; mode fast, anderson false" in figures
    fast, exact = (graph.through("sampler", mode=mode, **settings) for mode in ("fast", "exact"))
    assert f"fast differs from exact by {spread_apart(fast, exact):.1%}" in figures
    assert f"plain CFG differs from exact by {spread_apart(graph.stock(), exact):.1%}" in figures


def test_exact_as_the_mode_brings_a_column_of_fast():
    figures = compare(Graph(), mode="exact")[-1]
    assert list(calls_by_column(figures))[4:] == ["CFG-MP+ fast"] and "fast differs from exact" in figures


def test_no_headroom_is_a_result(said):
    figures = compare(Graph(cfg=30.0))[-1]
    assert figures.count("differs from CFG by 0.0%") == 3 and "not raised" in figures
    assert "Nothing added" in figures and "Nothing added" in said()[-1]


def test_opting_in_at_cfg_1_costs_the_plain_column_nothing():
    graph = Graph(cfg=1.0, steps=20)
    _, _, plain, *_, figures = compare(graph, unconditional="negative prompt", **ROOMY)
    assert list(calls_by_column(figures).values()) == [20, 34, 34, 34] and torch.equal(flat(plain), graph.stock())


@pytest.mark.parametrize(
    "text", ["2, 3.5", "2,3.5", " 2  3.5 ", "2;3.5;", "[2.0, 3.50]", "2\n3.5", "２，3.5", "2 3.5 2"]
)
def test_a_list_gives_a_sheet_for_each_cfg(text):
    graph = Graph(steps=2, cfg=1.0)
    sheets, plots, plain, *_, figures = compare(graph, cfg_values=text)
    assert len(sheets) == len(plots) == 2 and re.findall(r"^cfg ([\d.]+):", figures, re.MULTILINE) == ["2", "3.5"]
    assert torch.equal(flat(plain), torch.cat([replace(graph, cfg=cfg).stock() for cfg in (2.0, 3.5)]))


def test_with_embedded_guidance_at_cfg_1_the_list_is_guidance():
    _, _, plain, *_, figures = compare(flux(3.5), cfg_values="1, 2.5")
    assert torch.equal(flat(plain), torch.cat([flux(1.0).stock(), flux(2.5).stock()]))
    assert re.findall(r"^guidance ([\d.]+):", figures, re.MULTILINE) == ["1", "2.5"]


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
    assert "cfg 3 then 2: steps 8, switch_step 3" in figures and calls_by_column(figures)["CFG"] == 16


def test_the_list_and_the_rise_reach_both_stages():
    graph = Graph()
    raised = compare_custom(graph, second_guider=guider(graph), switch_step=3, cfg_values="2", **RAISED_BY_03)[3]
    assert torch.allclose(flat(raised), replace(graph, cfg=2.3).stock(), atol=1e-4)


def test_a_second_stage_at_cfg_1_is_sampled_plainly():
    graph = Graph()
    figures = compare_custom(graph, second_guider=guider(replace(graph, cfg=1.0)), switch_step=3)[-1]
    assert set(calls_by_column(figures).values()) == {2 * 3 + 5}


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


def test_each_picture_is_in_its_row_and_column():
    sheets, _, *latents, _ = compare(Graph(latent={"samples": torch.zeros(2, 4, 1, 1)}), seeds=2, safeguard=False)
    for column, latent in enumerate(latents):
        for row, colour in enumerate(latent["samples"][:, :3, 0, 0].sigmoid().flip(0)):
            assert torch.allclose(centre_of_tile(sheets[0], column, row), colour, atol=1 / 255)


@pytest.mark.parametrize("packed", [False, True])
def test_video_shows_its_middle_frame(packed):
    video = torch.zeros(1, 4, 5, 1, 1)
    latent = NestedTensor([video, torch.zeros(1, 2, 7)]) if packed else video
    sheets, _, plain, *_ = compare(Graph(latent={"samples": latent}), seeds=2)
    last = flat(plain)[1, : video.numel()].view(4, 5)
    assert torch.allclose(centre_of_tile(sheets[0], 0), last[:3, 2].sigmoid(), atol=1 / 255)
    assert plain["samples"].is_nested == packed


def test_invalid_numbers_are_drawn_and_named():
    sheets, plots, *_, figures = compare(Graph(model=toy.model(lambda x, level, prompt: x * torch.nan)))
    assert sheets.isfinite().all() and plots.isfinite().all() and "invalid numbers" in figures


def test_many_large_pictures_are_drawn_smaller():
    class Large:
        def decode(self, latent):
            return torch.zeros(1, 1, 1, 3).expand(1, 600, 600, 3)

    one, many = (compare(Graph(steps=2), vae=Large(), seeds=seeds)[0] for seeds in (1, 16))
    assert one.shape[2] > 4 * 600 and many.shape[2] < 4 * 540


def test_one_progress_bar_for_the_whole_job(monkeypatch):
    ticks, update = [], comfy.utils.ProgressBar.update_absolute

    def watched(bar, value):
        ticks.append((bar, value, bar.total))
        update(bar, value)

    monkeypatch.setattr(comfy.utils.ProgressBar, "update_absolute", watched)
    compare(Graph(steps=3), seeds=2, cfg_values="2 3", also_lean=True)
    bars, values, totals = zip(*ticks, strict=True)
    assert len(set(bars)) == 1 and list(values) == sorted(values)
    assert set(totals) == {2 * 2 * 5 * 3} and set(values) == set(range(1, 61))


def test_cancel_stops_within_a_step():
    def cancelling(x, level, prompt):
        comfy.model_management.interrupt_current_processing(calls_made(graph) == 20)
        return toy.velocity(x, level, prompt)

    graph = Graph(model=toy.model(cancelling))
    with pytest.raises(comfy.model_management.InterruptProcessingException):
        compare(graph)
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
    assert re.findall(r"calls, ([\d.]+) s", compare(graph)[-1]) == ["8.0"] * 4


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
        ({}, {"cfg_values": "1"}, "cfg_values takes the place of cfg"),
        ({}, {"cfg_values": "2 3 4 5 6 7 8 9 10"}, "holds 9 values. Give up to 8"),
        ({}, {"cfg_values": "2,5; 3,5"}, "decimals with a point"),
        ({}, {"cfg_values": "2,5 3,5"}, "decimals with a point"),
        *(
            ({}, {"cfg_values": f"2, {word}"}, f"holds '{word}'")
            for word in ("high", "nan", "-1", "101", "2-4", "1.2.3")
        ),
    ],
)
def test_bad_input_is_an_error_before_any_call(graph, inputs, message):
    graph = Graph(**graph)
    with pytest.raises(ValueError, match=message):
        compare(graph, **inputs)
    assert calls_made(graph) == 0


def test_bad_input_to_the_custom_node_is_an_error_before_any_call():
    graph = Graph()
    basic = call("BasicGuider", model=graph.model, conditioning=graph.positive)
    dual = call("DualCFGGuider", model=graph.model, cond1=graph.positive, cond2=toy.prompt(0), negative=graph.negative)
    for inputs, message in [
        ({"guider": basic}, "no negative prompt"),
        ({"guider": dual, "cfg_values": "2"}, "no single cfg"),
        ({"sigmas": torch.tensor([1.0])}, "sigmas has no steps"),
        ({"second_guider": guider(graph), "switch_step": 8}, "switch_step is 8 and sigmas has 8 steps"),
        ({"sampler": call("CFGMPSamplerCustom", sampler=graph.base_sampler())}, "already has it"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare_custom(graph, **inputs)
    assert calls_made(graph) == 0
    assert torch.equal(flat(compare_custom(graph, guider=dual)[2]), replace(graph, guider=lambda model: dual).stock())


def test_a_projection_that_starts_late_is_found():
    assert "differs from CFG by 0.0%" not in compare(Graph(), start_percent=0.5, safeguard=False)[-1]


def test_the_pack_imports_only_what_comfyui_brings():
    sources = [file.read_text() for folder in ("nodes", "sampling") for file in (ROOT / folder).rglob("*.py")]
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)[\w.]*(?: import| as|$)", "\n".join(sources), re.MULTILINE))
    foreign = {name for name in imported - sys.stdlib_module_names if not name.startswith("comfy")}
    assert foreign - {"nodes", "server", "folder_paths"} == {"torch", "numpy", "PIL"}
