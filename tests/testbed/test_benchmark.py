import comfy.samplers
import pytest
import torch

from support.graphs import Graph, miniature, randn
from support.oracle import off
from testbed import codec, digits, miniatures, prompts, shapes
from testbed.benchmark import judge, statistics, studies
from testbed.benchmark.network import Network
from testbed.benchmark.rivals import CFG
from testbed.benchmark.steppers import Sampler, schedule

TEXT = "one green square above one red triangle"
IDS = torch.tensor([prompts.parse(TEXT, shapes.THINGS)])


@pytest.mark.parametrize(
    ("name", "sampler", "mode"),
    [
        ("mini_sd3", Sampler(10), "fast"),
        ("mini_sd3", Sampler(20), "lean"),
        ("mini_sd3", Sampler(5, "dpmpp_2m"), "exact"),
        ("mini_flux", Sampler(10), "fast"),
    ],
)
def test_the_benchmark_measures_what_the_nodes_do(name, sampler, mode):
    distilled, noise = name == "mini_flux", randn(1, 16, 16, 16, seed=7)
    graph, _ = miniature(name, TEXT, steps=sampler.steps, cfg=1.0 if distilled else 1.5, sampler_name=sampler.name)
    graph.model.add_object_patch("model_sampling", sampling := type(graph.model.model.model_sampling)())
    sampling.set_parameters(shift=torch.tensor(3.0).log().item() if distilled else 3.0)
    network = Network(miniatures.load(name), IDS, noise.shape, distilled)
    latent = studies.ours(sampler, mode=studies.Mode(mode))(network, noise.flatten(1), 3.5 if distilled else 1.5)
    wanted = graph.model.model.process_latent_out(latent)
    assert off(graph.through("sampler", mode=mode), wanted, graph.stock()) < 0.02


@pytest.mark.parametrize("scheduler", ["simple", "karras", "linear_quadratic"])
def test_the_schedules_are_comfyui_s(scheduler):
    wanted = comfy.samplers.calculate_sigmas(Graph().model.model.model_sampling, scheduler, 8)
    assert schedule(8, scheduler) == pytest.approx(wanted.tolist(), abs=1e-5)


@pytest.mark.parametrize("name", [name for name in studies.AT_COST if not name.startswith(("fast", "lean"))])
def test_rivals_spend_about_equal_calls_and_reach_a_known_target(name):
    network = Network(lambda x, sigma, *prompt: (x - 2.0) / sigma, IDS, torch.Size([1, 4, 2, 2]), distilled=False)
    assert torch.allclose(studies.AT_COST[name][0](network, randn(1, 16), 3.0), torch.tensor(2.0), atol=1e-3)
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
    distance = statistics.frechet_distance(2 * (features - mean) + mean + 1, mean, root)
    assert distance == pytest.approx(shape[1] + float(features.var(dim=0).sum()))


@pytest.mark.parametrize("name", ["mini_sd3", "mini_sd3_loose", "mini_sd3_distilled", "mini_digits"])
def test_plain_cfg_on_a_miniature_draws_its_prompt(name):
    subject = miniatures.subject(name)
    ids = torch.tensor([prompts.parse(f"one red {subject.THINGS[0]}", subject.THINGS)] * 4)
    noise = randn(4, 16, subject.SIZE // 4, subject.SIZE // 4)
    network = Network(miniatures.load(name), ids, noise.shape, name in miniatures.DISTILLED)
    latents = CFG(Sampler(8))(network, noise.flatten(1), 3.0).view_as(noise)
    assert judge.right(subject, codec.decode(latents), ids).sum() >= 2
