from dataclasses import replace

import comfy.sd
import pytest
import torch
from comfy_api.torch_helpers import set_torch_compile_wrapper

from support.graphs import Graph, calls_made, miniature, randn
from support.oracle import assert_projects, closed_form, haunt, joint
from testbed import WEIGHTS, toy
from testbed.inprocess import call, pack_module

CACHING = {"reuse_threshold": 1.0, "start_percent": 0.0, "end_percent": 1.0}
ON_TOY = {
    "APG": {"momentum": 0.5, "eta": 0.5},
    "CFGNorm": {},
    "CFGZeroStar": {},
    "EasyCache": CACHING,
    "LazyCache": CACHING,
}
LAYERS = {"double_layers": "1", "single_layers": "", "start_percent": 0.0, "end_percent": 1.0}


def patched(graph, node, **inputs):
    return replace(graph, model=call(node, model=graph.model, **inputs))


def small():
    return miniature(side=64, steps=4)[0]


@pytest.mark.parametrize("node", ON_TOY)
def test_guidance_patches_and_caches_neither_feed_nor_notice_the_projection(node, mode, monkeypatch):
    plain = Graph(steps=12)
    plain.model.model.latent_format.latent_channels = 4
    graph = patched(plain, node, **ON_TOY[node])
    assert not torch.equal(graph.stock(), plain.stock())
    assert_projects(graph, mode, branches=closed_form())
    haunt(monkeypatch, pack_module("nodes.host.run"))
    assert torch.equal(graph.projected(mode=mode), graph.stock())


@pytest.mark.parametrize(
    ("node", "inputs"), [("SkipLayerGuidanceDiT", LAYERS), ("SkipLayerGuidanceDiTSimple", LAYERS), ("NAGuidance", {})]
)
def test_skip_layer_and_attention_guidance_stay_out_of_the_branches(node, inputs, mode, monkeypatch):
    plain = miniature("mini_flux", side=64, steps=4)[0] if node == "NAGuidance" else small()
    graph = patched(plain, node, **inputs)
    assert not torch.equal(graph.stock(), plain.stock())
    assert_projects(graph, mode, branches=lambda guider, x, sigma, options: joint(guider, x, sigma, {}))
    haunt(monkeypatch, pack_module("nodes.host.run"))
    assert torch.equal(graph.through("sampler", mode=mode), graph.stock())


def test_cfg_hooks_act_once_per_step_and_cannot_spoil_a_branch(mode):
    graph, seen = Graph(), []

    def overwrite(args):
        seen.append("pre")
        args["conds_out"][1].mul_(0.5)
        return args["conds_out"]

    graph.model.set_model_sampler_pre_cfg_function(overwrite)
    graph.model.set_model_sampler_post_cfg_function(lambda args: seen.append("post") or args["denoised"])
    graph.through("sampler", mode=mode)
    assert seen == ["pre", "post"] * graph.steps
    assert_projects(graph, mode, branches=closed_form())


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
    graph.through("sampler", mode=mode)
    count = len(compiled)
    graph.through("sampler", mode=mode)
    assert len(compiled) == count > 0
    assert_projects(graph, mode)


def test_the_projection_s_calls_really_run_under_a_cache(mode, said):
    graph = patched(Graph(toy.model(), steps=12), "EasyCache", **CACHING)
    graph.through("sampler", mode=mode)
    singles = sum(len(labels) == 1 for labels in graph.network.labels)
    assert f"{24 + singles} model calls in all" in said()[0] and calls_made(graph) < 24 + singles


def test_another_pack_s_cache_is_named(said):
    graph = Graph()
    graph.model.model_options["transformer_options"]["enable_teacache"] = True
    graph.through("sampler")
    assert "cache (enable_teacache) may answer" in said()[-1]
