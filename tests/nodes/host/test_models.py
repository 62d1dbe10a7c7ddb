from dataclasses import replace

import comfy.model_sampling
import comfy.samplers
import pytest
import torch
from comfy.model_base import ModelType

from support import architectures
from support.graphs import Graph, calls_made, miniature
from support.oracle import BUDGET, assert_projects, off
from testbed import random_models, toy
from testbed.inprocess import call

REFUSED = [kind.name for kind in ModelType if kind.name.startswith("IMG_TO_IMG") or kind.name == "V_PREDICTION_DDPM"]


@pytest.mark.parametrize("kind", [kind.name for kind in ModelType if kind.name not in REFUSED])
def test_every_denoiser_type_is_mapped(kind, mode):
    assert_projects(Graph(toy.model(kind=kind)), mode)


def test_x0_models_are_mapped(mode):
    assert_projects(Graph(call("ModelSamplingDiscrete", model=toy.model(kind="EPS"), sampling="x0")), mode)


@pytest.mark.parametrize("kind", [*REFUSED, "LCM"])
def test_the_other_types_are_refused_by_name(kind, mode):
    lcm = call("ModelSamplingDiscrete", model=toy.model(kind="EPS"), sampling="lcm")
    graph = Graph(lcm if kind == "LCM" else toy.model(kind=kind))
    for form in graph.forms:
        with pytest.raises(ValueError, match=f"sampling type {kind} "):
            graph.through(form, mode=mode)
    assert calls_made(graph) == 0


def test_a_future_type_that_adds_no_noise_is_refused():
    class Future(comfy.model_sampling.ModelSamplingDiscreteFlow, comfy.model_sampling.CONST):
        def noise_scaling(self, sigma, noise, latent_image, max_denoise=False):
            return latent_image

    graph = Graph()
    graph.model = call("CFGMPApply", model=graph.model)
    graph.model.add_object_patch("model_sampling", Future())  # by a node after ours
    with pytest.raises(ValueError, match="sampling type Future "):
        graph.stock()


def test_a_type_that_reads_the_latent_s_size(mode):
    class Sized(comfy.model_sampling.ModelSamplingDiscreteFlow, comfy.model_sampling.CONST):
        def noise_scaling(self, sigma, noise, latent_image, max_denoise=False):
            return super().noise_scaling(sigma, noise * latent_image.shape[-2] / 8, latent_image)

    graph = Graph()
    graph.model.add_object_patch("model_sampling", Sized(graph.model.model.model_config))
    assert_projects(graph, mode)


@pytest.mark.parametrize("key", ["meanflow", "flow_map"])
def test_models_that_predict_a_jump_are_refused_unless_they_sample_plainly(key):
    graph = Graph()
    graph.model.model.model_config.unet_config[key] = True
    with pytest.raises(ValueError, match="MeanFlow or flow map"):
        graph.projected()
    graph.cfg = 1.0
    assert calls_made(graph) == 0 and torch.equal(graph.projected(), graph.stock())


@pytest.mark.parametrize("name", ["unet", "wan", "qwen_image", "flux2", "ltx"])
def test_real_architectures(name, mode):
    assert_projects(getattr(architectures, name)(), mode)


def test_audio_and_video_each_have_a_budget_of_their_own(mode, said):
    assert_projects(architectures.ltx_audio_video(), mode, streams=[128 * 2 * 3 * 3, 8 * 5 * 16])
    assert "video cfg 3 acted as" in said()[-1] and "audio cfg 3 acted as" in said()[-1]


@pytest.mark.parametrize("name", ["mini_sd3", "mini_flux"])
def test_the_miniatures(name, mode):
    assert_projects(miniature(name, side=64, steps=5)[0], mode)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_gives_the_same_projection(dtype, mode):
    """It runs on the GPU if there is one."""
    prompts, latent = map(random_models.sd35_prompt, (1, 2)), {"samples": torch.zeros(1, 16, 4, 4)}
    wide = Graph(random_models.sd35(1, torch.float32), *prompts, latent, steps=6)
    half = replace(wide, model=random_models.sd35(1, dtype))
    results = (each.through("sampler", mode=mode, safeguard_budget=BUDGET) for each in (half, wide))
    assert 0 < off(*results, wide.stock()) < 0.1


@pytest.mark.parametrize("guider", ["KSampler", "BasicGuider"])
@pytest.mark.parametrize("name", ["mini_flux", "flux2"])
def test_embedded_guidance_is_projected_against_guidance_0(name, guider, mode, said):
    graph = miniature(name, side=64, steps=5)[0] if name == "mini_flux" else architectures.flux2(guidance_embed=True)
    positive, zero = (call("FluxGuidance", conditioning=graph.positive, guidance=value) for value in (3.0, 0.0))
    graph = replace(graph, positive=positive, cfg=1.0)
    if guider == "BasicGuider":
        graph.guider = lambda model: call("BasicGuider", model=model, conditioning=positive)

    def branches(guider, x, sigma, options):
        conds = {"positive": comfy.sampler_helpers.convert_cond(zero)}
        built = comfy.samplers.process_conds(guider.inner_model, x, conds, x.device)["positive"]
        return comfy.samplers.calc_cond_batch(guider.inner_model, [guider.conds["positive"], built], x, sigma, options)

    assert_projects(graph, mode, branches=branches, guidance=3.0)
    assert "guidance 3 acted as" in said()[-1]


def without_guidance_input():
    return architectures.flux2(guidance_embed=False)


def with_guidance_disabled():
    graph = architectures.flux2(guidance_embed=True)
    return replace(graph, positive=call("FluxDisableGuidance", conditioning=graph.positive))


def with_guidance_0():
    graph = architectures.flux2(guidance_embed=True)
    return replace(graph, positive=call("FluxGuidance", conditioning=graph.positive, guidance=0.0))


@pytest.mark.parametrize(
    ("build", "cause"),
    [(build, "cfg is 1") for build in (Graph, without_guidance_input)]
    + [(build, "guidance is 0 or disabled. Set it") for build in (with_guidance_disabled, with_guidance_0)],
)
def test_zero_guidance_needs_the_input(build, cause, said):
    graph, ran = replace(build(), cfg=1.0), []
    assert torch.equal(graph.projected(), graph.stock()) and cause in said()[-1]
    graph.network.register_forward_hook(lambda *args: ran.append(True))
    for form in graph.forms:
        with pytest.raises(ValueError, match="no guidance input.*Choose 'auto'"):
            graph.through(form, unconditional="zero guidance")
    assert not ran
