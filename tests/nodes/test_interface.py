"""What saved workflows depend on. Nodes, trailing inputs and combo values may be added; nothing here may change."""

import subprocess
import sys

import pytest

from testbed import ROOT
from testbed.inprocess import defaults, node_classes

PROJECTION = (
    "iterations anderson mode start_percent end_percent operator step_fraction anderson_window anderson_damping "
    "safeguard unconditional"
)
SAMPLING = "steps cfg sampler_name scheduler positive negative latent_image"
RELEASED = {
    "CFGMPSampler": (f"model seed {SAMPLING} denoise", "LATENT"),
    "CFGMPSamplerAdvanced": (
        f"model add_noise noise_seed {SAMPLING} start_at_step end_at_step return_with_leftover_noise",
        "LATENT",
    ),
    "CFGMPApply": ("model", "MODEL"),
    "CFGMPSamplerCustom": ("sampler", "SAMPLER"),
    "CFGMPCompare": (f"model seed {SAMPLING} denoise vae seeds", "IMAGE IMAGE LATENT LATENT LATENT LATENT STRING"),
}
COMBOS = {
    "mode": {"fast", "exact", "lean"},
    "operator": {"G", "H", "H then G"},
    "unconditional": {"auto", "negative prompt", "zero guidance"},
    "add_noise": {"enable", "disable"},
    "return_with_leftover_noise": {"enable", "disable"},
}


@pytest.mark.parametrize("node", RELEASED)
def test_ids_input_order_outputs_and_combo_values_are_frozen(node):
    inputs, (own, outputs) = node_classes()[node].INPUT_TYPES()["required"], RELEASED[node]
    assert list(inputs) == f"{own} {PROJECTION}".split()
    assert next(iter(node_classes()[node].INPUT_TYPES()["optional"])) == "safeguard_budget"
    assert list(node_classes()[node].RETURN_TYPES)[: len(outputs.split())] == outputs.split()
    assert all(COMBOS[name] <= set(inputs[name][1]["options"]) for name in COMBOS.keys() & inputs.keys())


@pytest.mark.parametrize("node", RELEASED)
def test_every_input_has_a_tooltip_and_four_of_ours_are_in_view(node):
    inputs = node_classes()[node].INPUT_TYPES()["required"]
    assert all(details["tooltip"] for _, details in inputs.values())
    assert [name for name in PROJECTION.split() if not inputs[name][1]["advanced"]] == [
        "iterations",
        "anderson",
        "mode",
    ]
    assert not node_classes()[node].INPUT_TYPES()["optional"]["safeguard_budget"][1]["advanced"]
    assert {"mode": "fast", "safeguard": True, "unconditional": "auto"}.items() <= defaults(node).items()


def test_the_maths_needs_no_comfyui():
    code = "import sys, sampling.driver, sampling.scout; print([name for name in sys.modules if 'comfy' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"
