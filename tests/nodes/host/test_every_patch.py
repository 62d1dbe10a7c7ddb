"""Beside each of the host's own MODEL patches: nothing added is stock bit for bit, and a little added is near stock.

The patches are found by walking the host's nodes, so a new one is covered unasked.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import pytest
import torch

from support import architectures
from support.graphs import miniature
from testbed.inprocess import call, defaults, node_classes

OWN_TEST = {"TorchCompileModel"}  # with a backend that takes no minutes
ACTING = {"start_percent": 0.0, "end_percent": 1.0, "double_layers": "0", "single_layers": "0", "layers": "1"}
ACTING |= {"reuse_threshold": 3.0, "momentum": 0.5, "tile_size": 8}
SLIGHT = {"iterations": 1, "step_fraction": 0.01, "safeguard_budget": 10.0}
NOTHING = {"safeguard_budget": 0.01}


def patches_a_model(node):
    kind = node_classes()[node]
    if list(kind.RETURN_TYPES) != ["MODEL"] or node.startswith("CFGMP") or node in OWN_TEST:
        return False
    return kind.INPUT_TYPES().get("required", {}).keys() - defaults(node).keys() == {"model"}


PATCHES = [*filter(patches_a_model, node_classes())]


def seeded(run, *args, **inputs):
    torch.manual_seed(0)  # ToMe and HyperTile draw from the global generator
    return run(*args, **inputs)


@cache
def unpatched(name):
    """A graph, its stock result, and how far a slight projection moves that."""
    graph = architectures.unet() if name == "unet" else miniature(name.split()[0], side=32)[0]
    graph = replace(graph, steps=4, cfg=1.0 if "embedded" in name else 7.0)
    return graph, graph.stock(), (graph.through("sampler", **SLIGHT) - graph.stock()).norm()


@cache
def cases(node):
    """Embedded guidance, and the first model with a negative that the patch changes, or else one that it runs on."""
    found = {}
    for name in ("mini_flux embedded", "mini_sd3", "mini_flux", "unet"):
        graph, plain, slight = unpatched(name)
        with suppress(Exception):  # stock ComfyUI cannot run this patch on this model
            inputs = {key: value for key, value in ACTING.items() if key in defaults(node)}
            graph = replace(graph, model=call(node, model=graph.model, **inputs))
            stock = seeded(graph.stock)
            if stock.isfinite().all() and torch.equal(stock, seeded(graph.stock)):
                found[graph.cfg] = graph, stock, (effect := (stock - plain).norm()), slight
                if effect and graph.cfg > 1:
                    break
    return [*found.values()]


@pytest.mark.parametrize("node", PATCHES)
def test_the_patch_behaves_as_in_stock(node, said):
    if not cases(node):
        pytest.skip("stock ComfyUI runs it on none of the small models")
    for graph, stock, effect, slight in cases(node):
        assert torch.equal(seeded(graph.through, "sampler", iterations=0), stock)
        for mode in ("fast", "exact"):
            result = seeded(graph.through, "sampler", mode=mode, **NOTHING)
            assert torch.equal(result, stock) != ("Projected" in said()[-1])
        if effect:
            assert (seeded(graph.through, "sampler", **SLIGHT) - stock).norm() < 0.1 * effect + 3 * slight


def test_the_walk_finds_patches_of_every_kind():
    kinds = ["APG", "CFGNorm", "EasyCache", "LazyCache", "NAGuidance", "PerturbedAttentionGuidance", "RescaleCFG"]
    kinds += ["ModelSamplingSD3", "SelfAttentionGuidance", "SkipLayerGuidanceDiTSimple", "TomePatchModel"]
    assert [node for node in kinds if node not in PATCHES or not any(case[2] for case in cases(node))] == []
