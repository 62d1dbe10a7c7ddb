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
    "iterations": "The most that an early step may be pulled towards the prompt; 0 is off. It changes nothing where "
    "safeguard_budget is the limit, and the node says which was. Only in exact mode does it cost model calls: 2 each "
    "per projected step.",
    "anderson": "On is CFG-MP+, which gets further in the same iterations. Off is CFG-MP. It needs 2 iterations or "
    "more, and matters little where safeguard_budget is the limit.",
    "mode": "Model calls at 20 Euler steps, where KSampler takes 40: fast takes 40. lean leaves out the negative "
    "where it can foresee it, and took about 30 on our test models. exact runs every iteration, in up to 138. On Flux- "
    "dev, where KSampler takes 20, fast takes up to 34, lean about 26 and exact up to 118.",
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
    "anderson_damping": "With anderson on, below 1 shortens its steps. That weakens the effect where iterations is "
    "the limit.",
    "safeguard": "Keeps what is added within safeguard_budget, and adds nothing where more guidance would do harm. "
    "Off adds the full amount, as the paper does, and can burn or fade the picture.",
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
