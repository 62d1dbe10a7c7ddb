"""The inputs and outputs that both Compare nodes have."""

from comfy_api.latest import io

from . import scales
from .checks import MOST_ROWS, MOST_SEEDS

ALIASES = ["compare", "xy plot", "prediction gap", "best cfg"]


def vae() -> io.Input:
    return io.Vae.Input("vae", tooltip="Decodes the pictures for the sheet.")


def seeds() -> io.Input:
    tooltip = (
        f"How many seeds to try, 1 to {MOST_SEEDS}, counting up from seed. Each costs up to one run for every column "
        f"and cfg value. Seeds times batch size times cfg values may be up to {MOST_ROWS}."
    )
    return io.Int.Input("seeds", default=2, min=1, max=MOST_SEEDS, tooltip=tooltip)


def options() -> list[io.Input]:
    cfg_values = (
        f"A row for each value, in place of cfg: up to {scales.MOST} numbers from 0 to {scales.HIGHEST}, such as "
        "2, 3.5, 5. On a model with a guidance input, such as Flux-dev, they set that guidance and cfg is 1, unless "
        "unconditional is 'negative prompt'. Empty keeps your cfg."
    )
    lean = "Adds a column in lean mode, which saves model calls, unless mode is lean already."
    exact = "Makes sure of a column in exact mode, which is the slowest, and says how far fast differs from it."
    return [
        io.String.Input("cfg_values", default="", optional=True, tooltip=cfg_values),
        io.Boolean.Input("also_lean", default=False, optional=True, tooltip=lean),
        io.Boolean.Input("also_exact", default=False, optional=True, tooltip=exact),
    ]


def outputs() -> list[io.Output]:
    latents = "This column's latents as one batch: cfg value by cfg value, and within each seed by seed."
    return [
        io.Image.Output("sheet", "sheet", "One picture of every seed, cfg value and method, with their costs."),
        io.Image.Output("gap_plot", "gap_plot", "What was added at each step, and the prediction gap, per cfg value."),
        *(io.Latent.Output(name, name, latents) for name in ("cfg", "cfg_raised", "cfg_mp", "cfg_mp_plus")),
        io.String.Output("figures", "figures", "The sheet's captions as text, and how far the pictures differ."),
    ]
