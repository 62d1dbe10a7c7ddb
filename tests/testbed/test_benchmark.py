import comfy.samplers
import pytest
import torch

from support.graphs import Graph, miniature, randn
from support.oracle import off
from testbed import codec, digits, enlarged, miniatures, prompts, shapes
from testbed.benchmark import judge, measures, studies
from testbed.benchmark.network import Miniature, Network
from testbed.benchmark.rivals import CFG
from testbed.benchmark.steppers import Sampler, schedule

TEXT = "one green square above one red triangle"
IDS = torch.tensor([prompts.parse(TEXT, shapes.THINGS)])


def network_of(model, forward, ids=IDS):
    return Network(model, forward, ids, 0 * ids, [torch.Generator().manual_seed(seed) for seed in range(len(ids))])


@pytest.mark.parametrize(
    ("model", "sampler", "mode"),
    [
        (Miniature("mini_sd3"), Sampler(10), "fast"),
        (Miniature("mini_sd3", 5), Sampler(10), "fast"),
        (Miniature("mini_sd3", 5), Sampler(20), "lean"),
        (Miniature("mini_sd3"), Sampler(5, "dpmpp_2m"), "exact"),
        (Miniature("mini_flux", 5), Sampler(10), "fast"),
    ],
    ids=str,
)
def test_the_benchmark_measures_what_the_nodes_do(model, sampler, mode):
    """The nodes sample the whole large latent, and the benchmark its block means and the norm of the rest."""
    inputs = {"steps": sampler.steps, "cfg": 1.0 if model.distilled else 1.5, "sampler_name": sampler.name}
    graph, _ = miniature(model.name, TEXT, side=128 * model.k, **inputs)
    graph.model.add_object_patch("model_sampling", sampling := type(graph.model.model.model_sampling)())
    sampling.set_parameters(shift=torch.tensor(3.0).log().item() if model.distilled else 3.0)
    network, noise = network_of(model, miniatures.load(model.name)), randn(1, 16, 16 * model.k, 16 * model.k, seed=7)
    x = network.held(means := enlarged.shrink(noise, model.k))
    x[:, -1] = (noise - enlarged.enlarge(means, model.k)).norm()
    latent = studies.ours(sampler, mode=studies.Mode(mode))(network, x, 3.5 if model.distilled else 1.5)
    wanted = graph.model.model.process_latent_out(enlarged.enlarge(network.small(latent), model.k)).flatten(1)
    assert off(graph.through("sampler", mode=mode), wanted, graph.stock()) < 0.02


def test_enlarging_the_exact_model_of_a_gaussian_gives_the_exact_model_of_its_blocks():
    class Gaussian(torch.nn.Module):
        def forward(self, x, s):
            return (x - x * (1 - s) / ((1 - s) ** 2 + s**2)) / s

    x, s, k = randn(1, 1, 6, 6), torch.tensor([0.8]), 3
    block = torch.kron(torch.eye(2), torch.ones(k, k))
    covariance = torch.kron(block, block)
    wanted = (1 - s) * covariance @ torch.linalg.solve((1 - s) ** 2 * covariance + s**2 * torch.eye(36), x.flatten())
    assert torch.allclose((x - s * enlarged.Enlarged(Gaussian(), k, 1.0)(x, s)).flatten(), wanted, atol=1e-5)


@pytest.mark.parametrize("scheduler", ["simple", "karras", "linear_quadratic"])
def test_the_schedules_are_comfyui_s(scheduler):
    wanted = comfy.samplers.calculate_sigmas(Graph().model.model.model_sampling, scheduler, 8)
    assert schedule(8, scheduler) == pytest.approx(wanted.tolist(), abs=1e-5)


AT_EQUAL_CALLS = {name: each for name, each in (studies.AT_40_CALLS | studies.RIVALS).items() if isinstance(each, CFG)}


@pytest.mark.parametrize("name", AT_EQUAL_CALLS)
def test_rivals_spend_about_equal_calls_and_reach_a_known_target(name):
    network = network_of(studies.SD3, lambda x, sigma, *prompt: (x - 2.0) / sigma)
    assert torch.allclose(
        network.small(AT_EQUAL_CALLS[name](network, network.noise(), 3.0)), torch.tensor(2.0), atol=1e-3
    )
    assert 38 <= network.calls <= 42


@pytest.mark.parametrize(("subject", "share"), [(shapes, 1.0), (digits, 0.95)])
def test_the_judge_passes_rendered_scenes_and_fails_wrong_or_burnt_ones(subject, share):
    torch.manual_seed(0)
    images, ids = subject.scenes(64)
    images = codec.decode(codec.encode(images))
    assert judge.right(subject, images, ids).float().mean() >= share
    assert not judge.right(subject, images, ids.roll(1, 0)).any()
    assert not judge.burnt(subject, images).any() and judge.burnt(subject, images * 0.2).all()


@pytest.mark.parametrize("shape", [(500, 3), (20, 30)])
def test_the_frechet_distance_of_a_shift_and_a_stretch(shape):
    features = randn(*shape).double()
    variances, axes = torch.linalg.eigh(features.T.cov())
    mean, root = features.mean(dim=0), axes * variances.clamp(min=0).sqrt()
    distance = measures.frechet_distance(2 * (features - mean) + mean + 1, mean, root)
    assert distance == pytest.approx(shape[1] + float(features.var(dim=0).sum()))


@pytest.mark.parametrize("name", ["mini_sd3", "mini_sd3_loose", "mini_sd3_distilled", "mini_digits"])
def test_plain_cfg_on_a_miniature_draws_its_prompt(name):
    subject = miniatures.subject(name)
    ids = torch.tensor([prompts.parse(f"one red {subject.THINGS[0]}", subject.THINGS)] * 4)
    network = network_of(Miniature(name), miniatures.load(name), ids)
    latents = network.small(CFG(Sampler(8))(network, network.noise(), 3.0))
    assert judge.right(subject, codec.decode(latents), ids).sum() >= 2
