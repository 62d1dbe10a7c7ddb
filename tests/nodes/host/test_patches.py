import re
from dataclasses import replace
from functools import partial

import comfy.sd
import pytest
import torch
from comfy_api.torch_helpers import set_torch_compile_wrapper

from support import architectures, packs
from support.graphs import Graph, calls_made, miniature, randn
from support.oracle import PAPER, assert_projects, assert_unnoticed, by_the_paper, closed_form, joint, off, settings
from testbed import WEIGHTS, toy
from testbed.inprocess import call

CACHING = {"reuse_threshold": 1.0, "start_percent": 0.0, "end_percent": 1.0}
LAYERS = {"double_layers": "1", "single_layers": "", "start_percent": 0.0, "end_percent": 1.0}
CACHES = {
    "EasyCache": lambda model: call("EasyCache", model=model, **CACHING),
    "LazyCache": lambda model: call("LazyCache", model=model, **CACHING),
    "TeaCache": packs.with_teacache,
    "TeaCache in a partial": lambda model: packs.with_teacache(model, partial),
    "an unknown one": packs.with_step_cache,
}


def patched(graph, node, **inputs):
    return replace(graph, model=call(node, model=graph.model, **inputs))


def small():
    return miniature(side=64, steps=4)[0]


def unpatched(guider, x, sigma, options):
    return joint(guider, x, sigma, {})


def batches(graph, run):
    """The branches of each batch that reaches the network."""
    seen = []
    hook = graph.network.register_forward_pre_hook(
        lambda _, args, kwargs: seen.append(kwargs["transformer_options"]["cond_or_uncond"]), with_kwargs=True
    )
    run()
    hook.remove()
    return seen


@pytest.mark.parametrize(
    ("node", "inputs"), [("APG", {"momentum": 0.5, "eta": 0.5}), ("CFGNorm", {}), ("CFGZeroStar", {})]
)
def test_guidance_patches_act_once_per_step_on_the_raw_branches(node, inputs, mode, monkeypatch):
    graph = patched(Graph(), node, **inputs)
    assert not torch.equal(graph.stock(), Graph().stock())
    assert_projects(graph, mode, branches=closed_form())
    assert_unnoticed(graph, monkeypatch)


@pytest.mark.parametrize("cache", CACHES)
def test_caches_neither_answer_nor_notice_the_projection_s_own_calls(cache, monkeypatch):
    graph = Graph(CACHES[cache](toy.model()), steps=12)
    assert not torch.equal(graph.stock(), Graph(steps=12).stock())
    graph.network.labels.clear()
    graph.through("sampler", **PAPER, end_percent=1.0)
    alone, joint_calls = (sum(len(labels) == size for labels in graph.network.labels) for size in (1, 2))
    assert alone == 4 * (joint_calls if cache == "LazyCache" else 12)  # LazyCache skips whole steps
    assert_unnoticed(graph, monkeypatch)


@pytest.mark.parametrize("cache", CACHES)
def test_under_a_cache_the_count_is_what_ran(cache, mode, said):
    graph = Graph(CACHES[cache](toy.model()), steps=12)
    graph.through("sampler", **settings(mode))
    if cache.startswith("TeaCache"):
        assert f"in {calls_made(graph) + 12} model calls, counting any that a cache answered" in said()[-1]
    else:
        assert f"in {calls_made(graph)} model calls." in said()[-1]
    assert sum(len(labels) for labels in graph.network.labels if len(labels) == 2) < 24


@pytest.mark.parametrize("cache", ["TeaCache", "TeaCache in a partial", "an unknown one"])
def test_an_old_answer_from_a_cache_is_never_compared_with_a_fresh_one(cache, said):
    graph = Graph(CACHES[cache](toy.model()), negative=toy.prompt(0.8), cfg=1.0)
    assert off(graph.projected(unconditional="negative prompt"), graph.stock(), Graph(cfg=1.0).stock()) < 1e-4
    assert "Nothing to project" in said()[-1]


def test_an_unknown_cache_never_hands_the_guider_an_answer_at_guidance_0(mode):
    """On this model an answer holds at every later step, so only one for another guidance can change the result."""

    def model():
        return toy.model(lambda x, level, prompt: (prompt / level).expand_as(x), guidance_input=True)

    cached, plain = Graph(packs.with_step_cache(model()), cfg=1.0), Graph(model(), cfg=1.0)
    inputs = settings(mode, safeguard=False)
    assert off(cached.through("sampler", **inputs), plain.through("sampler", **inputs), plain.stock()) < 1e-3


def test_a_wrapper_that_is_only_named_like_a_cache_acts_on_every_call(mode, said):
    def clear_cache_and_scale(apply_model, args):
        return 0.9 * apply_model(args["input"], args["timestep"], **args["c"])

    graph = Graph()
    graph.model.set_model_unet_function_wrapper(clear_cache_and_scale)
    assert_projects(graph, mode)
    assert "cache" not in said()[-1]


@pytest.mark.parametrize("kind", ["post cfg", "cond batch"])
def test_a_patch_that_keeps_its_state_in_the_options_acts_as_in_stock(kind, mode):
    graph = Graph(packs.with_momentum(toy.model(), kind))
    stock = graph.stock()
    assert not torch.allclose(stock, Graph().stock(), atol=1e-3)
    assert torch.equal(graph.projected(iterations=0), stock)
    assert torch.equal(graph.projected(mode=mode, safeguard_budget=0.01), stock)
    slight = graph.projected(**settings(mode, step_fraction=0.01))
    assert 0 < (slight - stock).norm() < 0.2 * (Graph().stock() - stock).norm()


@pytest.mark.parametrize(
    ("node", "saves"),
    [("TomePatchModel", True), ("HyperTile", True), ("NAGuidance", False), ("SelfAttentionGuidance", False)],
)
def test_lean_keeps_the_negative_only_for_a_patch_that_reads_it(node, saves, said):
    graph = patched(replace(architectures.unet(), steps=20, cfg=1.5), node)
    lean, stock = (
        sum(map(len, batches(graph, run))) for run in (lambda: graph.through("sampler", mode="lean"), graph.stock)
    )
    assert (f"lean saved {stock - lean} calls" if saves else "needs the negative at every step") in said()[0]
    assert (lean < stock) == saves


def test_the_node_speaks_in_the_cfg_that_was_typed(mode, said):
    graph = Graph(cfg=3.0)
    graph.model.set_model_sampler_cfg_function(
        lambda args: torch.lerp(args["uncond"], args["cond"], 2 * args["cond_scale"] - 1)
    )
    graph.through("sampler", **settings(mode))
    assert "cfg 3 acted as" in said()[-1]
    graph.through("sampler", mode=mode, safeguard_budget=0.6)
    below = float(re.search(r"lower cfg below ([\d.]+)", said()[-1])[1])
    for cfg, steps in ((below - 0.1, range(3, 7)), (below + 0.3, range(3))):
        replace(graph, cfg=cfg).through("sampler", mode=mode, safeguard_budget=0.6)
        assert int((re.search(r"Projected (\d)", said()[-1]) or "00")[1]) in steps


def test_a_patch_that_switches_guidance_off_is_not_overruled(said):
    graph = Graph()
    graph.model.set_model_sampler_post_cfg_function(lambda args: args["cond_denoised"])
    assert torch.equal(graph.projected(**settings("fast")), graph.stock()) and "switches cfg off" in said()[-1]


@pytest.mark.parametrize("key", ["animate2_cache", "qwen_image21_cache"])
def test_a_cache_that_skips_no_steps_is_not_mentioned(key, said):
    graph = Graph()
    graph.model.model_options["transformer_options"][key] = {"device": "cpu"}
    graph.through("sampler", **settings("fast"))
    assert "Projected 6 of 8" in said()[-1] and "cache" not in said()[-1]


def test_the_flux_kv_cache_is_filled_as_in_stock(monkeypatch, said):
    graph, reference = architectures.flux2(), {"samples": randn(1, 128, 3, 4)}
    conds = {n: call("ReferenceLatent", conditioning=getattr(graph, n), latent=reference) for n in packs.CONDS}
    graph = patched(replace(graph, **conds, steps=20), "FluxKVCache")
    assert_unnoticed(graph, monkeypatch)
    assert batches(graph, lambda: graph.through("sampler", **settings("lean"))) == batches(graph, graph.stock)
    assert "lean saved no calls: a patch" in said()[-1]


@pytest.mark.parametrize(
    ("node", "inputs"), [("SkipLayerGuidanceDiT", LAYERS), ("SkipLayerGuidanceDiTSimple", LAYERS), ("NAGuidance", {})]
)
def test_skip_layer_and_attention_guidance(node, inputs, monkeypatch):
    plain = miniature("mini_flux" if node == "NAGuidance" else "mini_sd3", side=32, steps=10, cfg=1.5)[0]
    graph = patched(plain, node, **inputs)
    wanted, stock = by_the_paper(graph, unpatched), graph.stock()
    assert not torch.equal(stock, plain.stock())
    assert off(graph.through("sampler", **PAPER), wanted, stock) < 0.01
    assert_unnoticed(graph, monkeypatch)
    assert batches(graph, lambda: graph.through("sampler")) == batches(graph, graph.stock)


def test_a_patch_s_own_pass_on_another_latent_really_runs(mode):
    graph = patched(replace(architectures.unet(), cfg=900.0), "SelfAttentionGuidance")
    assert torch.allclose(graph.through("sampler", mode=mode, safeguard_budget=0.01), graph.stock())


def test_nag_at_cfg_1_is_not_taken_for_guidance(said):
    graph = patched(replace(architectures.flux2(), cfg=1.0), "NAGuidance")
    assert torch.equal(graph.through("sampler"), graph.stock()) and "cfg is 1" in said()[-1]


def test_cfg_hooks_act_once_per_step_and_cannot_spoil_a_branch(mode):
    graph, seen = Graph(), []

    def overwrite(args):
        seen.append("pre")
        args["conds_out"][1].mul_(0.5)
        return args["conds_out"]

    graph.model.set_model_sampler_pre_cfg_function(overwrite)
    graph.model.set_model_sampler_post_cfg_function(lambda args: seen.append("post") or args["denoised"])
    graph.through("sampler", **settings(mode))
    assert seen == ["pre", "post"] * graph.steps
    assert_projects(graph, mode, branches=closed_form())


def test_tiles(mode):
    assert_projects(Graph(packs.with_tiles(toy.model())), mode)


def test_a_lora_acts_in_the_projection(mode):
    graph, name = small(), "diffusion_model.joint_blocks.1.x_block.attn.proj"
    lora = {f"{name}.lora_up.weight": randn(192, 2) / 3, f"{name}.lora_down.weight": randn(2, 192) / 3}
    tuned = replace(graph, model=comfy.sd.load_lora_for_models(graph.model, None, lora, 1.0, 0.0)[0])
    assert not torch.equal(tuned.stock(), graph.stock())
    assert_projects(tuned, mode)


def test_fp8_weights(mode):
    model = comfy.sd.load_diffusion_model(str(WEIGHTS / "mini_sd3.safetensors"), {"dtype": torch.float8_e4m3fn})
    assert model.model.diffusion_model.final_layer.linear.weight.dtype == torch.float8_e4m3fn
    assert_projects(replace(small(), model=model), mode)


def test_a_wrapped_diffusion_model(mode):
    class Quantised(torch.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner, self.dtype = inner, inner.dtype

        def forward(self, *args, **kwargs):
            return self.inner(*args, **kwargs)

    graph = Graph()
    graph.model.add_object_patch("diffusion_model", Quantised(graph.network))
    assert_projects(graph, mode, branches=closed_form())


def test_torch_compile_settles_after_one_run(mode):
    torch.compiler.reset()
    graph, compiled = Graph(), []
    set_torch_compile_wrapper(graph.model, backend=lambda module, inputs: compiled.append(module) or module.forward)
    graph.through("sampler", **settings(mode))
    count = len(compiled)
    graph.through("sampler", **settings(mode))
    assert len(compiled) == count > 0
    assert_projects(graph, mode)
