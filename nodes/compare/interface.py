"""The inputs and outputs that both Compare nodes have."""

from comfy_api.latest import io

from . import values
from .checks import MOST_ROWS, MOST_SEEDS

ALIASES = ["compare", "xy plot", "prediction gap", "best cfg"]


def vae() -> io.Input:
    return io.Vae.Input("vae", tooltip="Decodes the pictures for the sheet.")


def seeds() -> io.Input:
    tooltip = (
        f"How many seeds to try, 1 to {MOST_SEEDS}, counting up from seed. Each costs a run for every column of every "
        f"sheet. Seeds times batch size times sheets may be up to {MOST_ROWS}."
    )
    return io.Int.Input("seeds", default=2, min=1, max=MOST_SEEDS, tooltip=tooltip)


def options() -> list[io.Input]:
    cfg_values = (
        f"A sheet for each value, in place of cfg: up to {values.MOST} numbers from 0 to {values.HIGHEST}, such as "
        "2, 3.5, 5. Where the projection adds to guidance, as on Flux-dev at cfg 1, they are guidance values. Empty "
        "gives one sheet."
    )
    lean = "Adds a column in lean mode, which saves model calls, unless mode is lean already."
    exact = "Makes sure of a column in exact mode, which is the slowest, and says how far fast differs from it."
    return [
        io.String.Input("cfg_values", default="", optional=True, tooltip=cfg_values),
        io.Boolean.Input("also_lean", default=False, optional=True, tooltip=lean),
        io.Boolean.Input("also_exact", default=False, optional=True, tooltip=exact),
    ]


def outputs() -> list[io.Output]:
    latents = "This column's latents as one batch, in the order of the sheets and their rows."
    return [
        io.Image.Output("sheet", "sheet", "The methods side by side with their settings and costs, per cfg value."),
        io.Image.Output("gap_plot", "gap_plot", "What was added at each step, and the prediction gap, per sheet."),
        *(io.Latent.Output(name, name, latents) for name in ("cfg", "cfg_raised", "cfg_mp", "cfg_mp_plus")),
        io.String.Output("figures", "figures", "The settings and figures at the top of the sheets, as text."),
    ]
