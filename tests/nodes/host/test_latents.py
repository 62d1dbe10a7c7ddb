from dataclasses import replace

import pytest
import torch
from comfy.nested_tensor import NestedTensor

from support import architectures
from support.graphs import Graph, flat, randn
from support.oracle import BUDGET, assert_projects, off, settings
from testbed import toy
from testbed.inprocess import call

SHAPES = {"audio": (4, 11), "image": (4, 6, 6), "odd": (4, 5, 7), "video": (4, 3, 5, 4), "still": (4, 1, 4, 4)}
HALF = (torch.arange(6) < 3).float().expand(1, 6, 6)
SOFT = torch.linspace(-0.5, 1.2, 6).clamp(0, 1).expand(1, 6, 6)


def packed(batch):
    return NestedTensor([randn(batch, 4, 3, 4, 4), randn(batch, 2, 5, 3)])


def leaving_noise(**inputs):
    """A full denoise would hide drift in the protected area."""
    return Graph(sigmas=Graph().schedule()[1:6], **inputs)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_latents_of_any_rank(shape, batch, mode):
    assert_projects(Graph(latent={"samples": randn(batch, *shape)}), mode)


@pytest.mark.parametrize("masked", [False, True])
def test_packed_audio_and_video(masked, mode):
    latent = {"samples": packed(2)}
    if masked:
        latent["noise_mask"] = NestedTensor([(part > 0).float() for part in packed(2).unbind()])
    assert_projects(Graph(latent=latent), mode)


@pytest.mark.parametrize("inputs", [{}, {"anderson_window": 2, "iterations": 4, "step_fraction": 1.0}])
def test_a_batch_equals_its_members(inputs, mode):
    inputs = inputs | {"mode": mode, "safeguard_budget": BUDGET}
    images = randn(3, 4, 6, 6) * torch.tensor([0.3, 1, 4]).view(3, 1, 1, 1)
    graph = Graph(latent={"samples": images, "batch_index": [0, 1, 2]}, denoise=0.8)
    alone = [
        replace(graph, latent={"samples": images[i : i + 1], "batch_index": [i]}).projected(**inputs) for i in range(3)
    ]
    assert off(graph.projected(**inputs), torch.cat(alone), graph.stock()) < 1e-3


def test_img2img(mode):
    assert_projects(Graph(latent={"samples": randn(2, 4, 6, 6)}, denoise=0.6), mode)


@pytest.mark.parametrize("name", ["euler", "ddim", "dpmpp_2m", "uni_pc"])
@pytest.mark.parametrize("mask", [HALF, SOFT], ids=["hard", "soft"])
@pytest.mark.parametrize("make", [Graph, leaving_noise])
def test_the_protected_area_equals_stock(make, mask, name, mode):
    graph = make(latent={"samples": randn(2, 4, 6, 6), "noise_mask": mask}, sampler_name=name)
    protected = (mask == 0).expand(4, 6, 6).flatten()
    assert torch.equal(assert_projects(graph, mode)[:, protected], graph.stock()[:, protected])


def test_a_masked_video(mode):
    mask = (randn(1, 1, 3, 5, 4) > 0).float()
    graph = leaving_noise(latent={"samples": randn(2, 4, 3, 5, 4), "noise_mask": mask})
    graph.model.model.latent_format.latent_dimensions = 3
    protected = (mask == 0).expand(1, 4, 3, 5, 4).flatten()
    assert torch.equal(assert_projects(graph, mode)[:, protected], graph.stock()[:, protected])


def test_differential_diffusion(mode):
    model = call("DifferentialDiffusion", model=toy.model())
    graph = leaving_noise(model=model, latent={"samples": randn(2, 4, 6, 6), "noise_mask": SOFT})
    protected = (SOFT == 0).expand(4, 6, 6).flatten()
    assert torch.equal(assert_projects(graph, mode)[:, protected], graph.stock()[:, protected])


@pytest.mark.parametrize("build", [architectures.flux2, architectures.qwen_image])
def test_reference_latents(build, mode):
    graph = build()
    reference = {"samples": randn(*graph.latent["samples"].shape)}
    positive, negative = (
        call("ReferenceLatent", conditioning=conds, latent=reference) for conds in (graph.positive, graph.negative)
    )
    result = assert_projects(replace(graph, positive=positive, negative=negative), mode)
    assert not torch.equal(result, graph.through("sampler", **settings(mode)))


def test_a_mask_that_protects_everything_is_reported(mode, said):
    latent = {"samples": randn(1, 4, 6, 6), "noise_mask": torch.zeros(1, 6, 6)}
    assert torch.allclose(Graph(latent=latent).projected(mode=mode), flat(latent), atol=1e-5)
    assert "the mask leaves something to paint" in said()[-1]
