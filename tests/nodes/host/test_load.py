"""Growth with size, in tensor operations, elements and bytes. Seconds are the business of the benchmark."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from support.graphs import Graph
from support.oracle import BUDGET
from testbed.benchmark.memory import PeakMemory


class Work(PeakMemory):
    operations = elements = 0

    def __torch_dispatch__(self, *args, **kwargs):
        result = super().__torch_dispatch__(*args, **kwargs)
        self.operations += 1
        self.elements += sum(leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor))
        return result


def work(mode, steps=10, frames=4, **settings):
    graph = Graph(steps=steps, latent={"samples": torch.zeros(1, 4, frames, 32, 32)})
    with Work() as counted:
        graph.through("sampler", mode=mode, safeguard_budget=BUDGET, **settings)
    return counted


def test_ten_times_the_steps_or_the_latent_costs_at_most_ten_times_as_much(mode):
    usual, long, large = work(mode), work(mode, steps=100), work(mode, frames=40)
    assert long.operations <= 10 * usual.operations and long.elements <= 10 * usual.elements
    assert long.peak < 1.01 * usual.peak
    assert large.elements <= 10 * usual.elements and large.peak <= 10 * usual.peak


@pytest.mark.parametrize("window", [1, 3])
def test_extra_memory_is_within_two_latents_per_window_plus_six(window, mode):
    extra = work(mode, iterations=5, anderson_window=window).peak - work(mode, iterations=0).peak
    assert extra <= (2 * window + 6) * 4 * 4 * 32 * 32 * 4
