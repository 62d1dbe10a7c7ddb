import pytest
import torch

from support.graphs import miniature, randn
from support.oracle import off
from testbed import codec, miniatures, prompts, shapes
from testbed.benchmark import judge, statistics, studies
from testbed.benchmark.methods import Plain
from testbed.benchmark.network import Network

TEXT = "one green square above one red triangle"
IDS = torch.tensor([prompts.parse(TEXT, shapes.THINGS)])


@pytest.mark.parametrize(
    ("name", "method", "inputs"),
    [
        ("mini_sd3", studies.fast(10), {}),
        ("mini_sd3", studies.exact(10, sampler="dpmpp_2m"), {"mode": "exact"}),
        ("mini_flux", studies.fast(10), {}),
    ],
)
def test_the_benchmark_measures_what_the_nodes_do(name, method, inputs):
    distilled = name == "mini_flux"
    graph, _ = miniature(name, TEXT, steps=10, cfg=1.0 if distilled else 3.5, sampler_name=method.sampler)
    graph.model.add_object_patch("model_sampling", sampling := type(graph.model.model.model_sampling)())
    sampling.set_parameters(shift=torch.tensor(3.0).log().item() if distilled else 3.0)
    latent = method(Network(miniatures.load(name), IDS, distilled), randn(1, 16, 16, 16, seed=graph.seed), 3.5, [])
    wanted = graph.model.model.process_latent_out(latent).flatten(1)
    assert off(graph.through("sampler", **inputs), wanted, graph.stock()) < 0.02


@pytest.mark.parametrize("name", studies.RIVALS)
def test_rivals_spend_equal_calls_and_reach_a_known_target(name):
    network = Network(lambda x, sigma, *prompt: (x - 2.0) / sigma, IDS, distilled=False)
    assert torch.allclose(studies.RIVALS[name](network, randn(1, 4, 2, 2), 3.0, []), torch.tensor(2.0), atol=1e-3)
    assert 57 <= network.calls <= 59


def test_the_judge_passes_rendered_scenes_and_fails_wrong_or_burnt_ones():
    torch.manual_seed(0)
    images, ids = shapes.scenes(64)
    assert judge.right(images, ids).all() and not judge.right(images, ids.roll(1, 0)).any()
    assert not judge.burnt(images).any() and judge.burnt(images * 0.2).all()
    assert judge.kind(IDS).tolist() == [judge.KINDS.index("position")]


def test_the_frechet_distance_of_a_shift_and_a_stretch():
    features = randn(500, 3).double()
    mean, root = features.mean(dim=0), torch.linalg.cholesky(features.T.cov())
    moved = 2 * (features - mean) + mean + 1
    assert statistics.frechet_distance(moved, mean, root) == pytest.approx(3 + float(features.var(dim=0).sum()))


@pytest.mark.parametrize("name", ["mini_sd3", "mini_sd3_loose", "mini_sd3_distilled"])
def test_plain_cfg_on_a_miniature_draws_its_prompt(name):
    ids = torch.tensor([prompts.parse("one red circle", shapes.THINGS)] * 4)
    network = Network(miniatures.load(name), ids, name in miniatures.DISTILLED)
    latents = Plain(8)(network, randn(4, 16, 16, 16), 3.0, [])
    assert judge.right(codec.decode(miniatures.load_codec(), latents), ids).sum() >= 2
