import re

import pytest
import torch

from support.graphs import miniature
from testbed import digits, miniatures, prompts
from testbed.benchmark.network import Miniature, Network
from testbed.benchmark.rivals import CFG
from testbed.benchmark.scouted import APART, Scouted
from testbed.benchmark.steppers import Sampler
from testbed.inprocess import outputs

TEXT, CFG_SCALE = "two red 7s and one blue 3", 2.5


def network(seeds, k):
    ids = torch.tensor([prompts.parse(TEXT, digits.THINGS)] * len(seeds))
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    return Network(Miniature("mini_digits", k), miniatures.load("mini_digits"), ids, 0 * ids, generators)


@torch.no_grad()
def sampled(method, seeds, k=1):
    counting = network(seeds, k)
    return counting.small(method(counting, counting.noise(), CFG_SCALE)), counting.calls


def test_the_benchmark_chooses_the_seed_that_the_node_scores_best():
    graph, _ = miniature("mini_digits", TEXT, side=96, steps=3, cfg=CFG_SCALE)  # so few that all take two steps
    seeds, plain = [3 + APART * number for number in range(4)], CFG(Sampler(3))
    rankings = {seed: outputs("CFGMPSeedScout", **graph.inputs(), seed=seed, candidates=1)[1] for seed in seeds}
    best = min(seeds, key=lambda seed: float(re.search(r"score ([\d.]+)", rankings[seed])[1]))
    latent, calls = sampled(Scouted(plain), [3])
    assert best != 3 and torch.equal(latent, sampled(plain, [best])[0]) and calls == 4 * 4 + 6


@pytest.mark.parametrize("k", [1, 5])
def test_a_batch_with_fresh_noise_gives_what_single_pictures_give_and_cost(k):
    plain = CFG(Sampler(8, "euler_ancestral"))
    both, calls = sampled(Scouted(plain), [1, 2], k)
    alone, own_calls = zip(*(sampled(Scouted(plain), [seed], k) for seed in (1, 2)), strict=True)
    assert torch.allclose(both, torch.cat(alone), atol=1e-3) and calls == sum(own_calls) / 2
    candidates, _ = sampled(plain, [1 + APART * number for number in range(4)], k)
    assert sum(torch.allclose(both[0], each, atol=1e-3) for each in candidates) == 1
