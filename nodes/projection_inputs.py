"""The projection's inputs, which every node ends with. Saved workflows depend on their order: only append."""

from dataclasses import fields
from enum import Enum
from typing import Any

from comfy_api.latest import io

from ..sampling.settings import LIMITS, Settings

DEFAULTS = Settings()
IN_VIEW = ("iterations", "anderson", "mode")
TOOLTIPS = {
    "iterations": "K: how far each step is pulled towards the prompt before it is taken. More follows the prompt "
    "harder and raises contrast; 0 is off. In exact mode each one adds 2 model calls per projected step. In fast mode "
    "the cost does not depend on it.",
    "anderson": "On is CFG-MP+: Anderson mixing gets further in the same iterations, for a stronger effect. Off is "
    "CFG-MP. It costs no model calls, and needs 2 iterations or more.",
    "mode": "fast predicts the projection from one evaluation per step and gives nearly the same picture: 58 model "
    "calls at 20 steps, where plain CFG takes 40. exact is the paper's algorithm: 124 calls at 3 iterations.",
    "start_percent": "Where in the model's whole schedule the projection starts. Later leaves the composition closer "
    "to plain CFG's and saves model calls.",
    "end_percent": "Where in the model's whole schedule the projection stops. Later also reaches fine detail, tends "
    "to smooth it, and costs more model calls.",
    "operator": "G steps back without the prompt, then forward with it, as in the paper. H goes the other way round. "
    "'H then G' is the authors' SD3.5 code. The pictures differ little, and so does the cost.",
    "step_fraction": "How much of a sampler step each half of an iteration covers. More gives a stronger effect. The "
    "paper uses 0.5. No cost.",
    "anderson_window": "How many earlier iterates Anderson mixes in. It changes the picture little. Each costs two "
    "latents of memory and no model calls.",
    "anderson_damping": "Below 1 shortens the steps that Anderson takes, for a weaker effect. No cost.",
    "safeguard": "Keeps Anderson from leaping further than its secant holds, or than embedded guidance can bear. Off "
    "is the paper's unlimited Anderson, which can burn the picture. No cost.",
    "unconditional": "What the prompt is compared with. auto takes the negative prompt unless cfg is 1, then zero "
    "guidance on models such as Flux-dev, and otherwise samples plainly at no extra cost. 'negative prompt' at cfg 1 "
    "runs a negative that ComfyUI would skip, which changes the picture and adds model calls.",
}


def widget(name: str) -> io.Input:
    default = getattr(DEFAULTS, name)
    common = {"tooltip": TOOLTIPS[name], "advanced": name not in IN_VIEW}
    if isinstance(default, Enum):
        return io.Combo.Input(name, options=type(default), default=default, **common)
    if isinstance(default, bool):
        return io.Boolean.Input(name, default=default, **common)
    low, high = LIMITS[name]
    if isinstance(default, int):
        return io.Int.Input(name, default=default, min=low, max=high, **common)
    step = 0.001 if name.endswith("percent") else 0.01
    return io.Float.Input(name, default=default, min=low, max=high, step=step, **common)


def schema(inputs: list[io.Input], aliases: list[str], **rest: Any) -> io.Schema:
    """A node's schema, with the projection's inputs after its own."""
    return io.Schema(
        category="model/sampling/CFG-MP",
        inputs=[*inputs, *(widget(field.name) for field in fields(Settings))],
        hidden=[io.Hidden.unique_id],
        search_aliases=["cfgmp", "cfg mp", "cfg-mp+", "manifold projection", "anderson", *aliases],
        **rest,
    )


def split(inputs: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The settings among a node's inputs, and the other inputs."""
    ours = {name: type(getattr(DEFAULTS, name))(value) for name, value in inputs.items() if name in TOOLTIPS}
    return Settings(**ours), {name: value for name, value in inputs.items() if name not in ours}
