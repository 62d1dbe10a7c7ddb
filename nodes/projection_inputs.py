"""The projection's inputs, which every node ends with. Saved workflows depend on their order: only append."""

from collections.abc import Sequence
from dataclasses import fields
from enum import Enum
from typing import Any

from comfy_api.latest import io

from ..sampling.settings import LIMITS, Settings

DEFAULTS = Settings()
IN_VIEW = ("iterations", "anderson", "mode", "safeguard_budget")
OPTIONAL = ("safeguard_budget",)  # workflows of format 1.0 do not have these
TOOLTIPS = {
    "iterations": "How far each early step may be pulled towards the prompt. More can follow the prompt harder, as far "
    "as the safeguard allows; 0 is off. Only in exact mode does it cost model calls: 2 each per projected step.",
    "anderson": "On is CFG-MP+, which gets further in the same iterations. Off is CFG-MP. It costs no model calls, and "
    "needs 2 iterations or more.",
    "mode": "Model calls at 20 Euler steps, where KSampler takes 40: fast takes 40. lean takes 28, by leaving out the "
    "negative where it matters least. exact runs every iteration for nearly the picture of fast, in up to 138. On "
    "Flux-dev, where KSampler takes 20, they take up to 34, 28 and 118.",
    "start_percent": "Where in the model's whole schedule the projection starts. Later leaves the composition closer "
    "to KSampler's.",
    "end_percent": "Where in the model's whole schedule the projection stops. Later also reaches fine detail, and "
    "passes at a low denoise.",
    "operator": "G steps back without the prompt, then forward with it, as in the paper. H goes the other way round. "
    "'H then G' is the authors' SD3.5 code. The cost is the same.",
    "step_fraction": "How much of a sampler step each iteration covers. More can give a stronger effect, as far as the "
    "safeguard allows. The paper uses 0.5.",
    "anderson_window": "For exact mode with anderson on: how many earlier iterations are mixed in. Each takes memory "
    "but no model calls.",
    "anderson_damping": "With anderson on, below 1 shortens its steps, for a weaker effect.",
    "safeguard": "Adds only as much as your cfg leaves headroom for. Off adds the full amount whatever the cfg, as the "
    "paper does, and can burn or fade the picture.",
    "unconditional": "What the prompt is compared with. auto takes the negative prompt unless cfg is 1, then zero "
    "guidance on models such as Flux-dev, and otherwise samples plainly at no extra cost. 'negative prompt' at cfg 1 "
    "runs a negative that ComfyUI would skip, which changes the picture and adds model calls.",
    "safeguard_budget": "How hard cfg and the projection together may push. Raise it if the node adds nothing at a cfg "
    "that you like; lower it if pictures come out too hard. It never lowers your cfg. The default was chosen on small "
    "test models.",
}


def widget(name: str) -> io.Input:
    default = getattr(DEFAULTS, name)
    common = {"tooltip": TOOLTIPS[name], "advanced": name not in IN_VIEW, "optional": name in OPTIONAL}
    if isinstance(default, Enum):
        return io.Combo.Input(name, options=type(default), default=default, **common)
    if isinstance(default, bool):
        return io.Boolean.Input(name, default=default, **common)
    low, high = LIMITS[name]
    if isinstance(default, int):
        return io.Int.Input(name, default=default, min=low, max=high, **common)
    step = 0.001 if name.endswith("percent") else 0.01
    return io.Float.Input(name, default=default, min=low, max=high, step=step, **common)


def schema(inputs: list[io.Input], aliases: list[str], last: Sequence[io.Input] = (), **rest: Any) -> io.Schema:
    """A node's schema: its own inputs, the projection's, and then `last`."""
    return io.Schema(
        category="model/sampling/CFG-MP",
        inputs=[*inputs, *(widget(field.name) for field in fields(Settings)), *last],
        hidden=[io.Hidden.unique_id],
        search_aliases=["cfgmp", "cfg mp", "cfg-mp+", "manifold projection", "anderson", *aliases],
        **rest,
    )


def split(inputs: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The settings among a node's inputs, and the other inputs."""
    ours = {name: type(getattr(DEFAULTS, name))(value) for name, value in inputs.items() if name in TOOLTIPS}
    return Settings(**ours), {name: value for name, value in inputs.items() if name not in ours}
