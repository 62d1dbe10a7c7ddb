"""The Scout's inputs and outputs."""

from comfy.samplers import KSampler
from comfy_api.latest import io

from .. import stock_inputs
from . import picks
from .request import MOST_CANDIDATES, MOST_STEPS, Request


def required() -> list[io.Input]:
    candidates = f"How many seeds to try, 1 to {MOST_CANDIDATES}, counting up from seed."
    keep = "How many of the best seeds to pass on when none is picked, from 1 to candidates. Each is sampled in full."
    return [
        stock_inputs.model(),
        *stock_inputs.prompts(),
        stock_inputs.latent_image("The latent that the sampler gets too. Another size has other noise."),
        stock_inputs.seed("seed", "The first seed to try."),
        stock_inputs.cfg("As on your sampler. 1 for Flux-dev and Turbo models."),
        io.Int.Input("candidates", default=4, min=1, max=MOST_CANDIDATES, tooltip=candidates),
        io.Int.Input("keep", default=1, min=1, max=MOST_CANDIDATES, tooltip=keep),
    ]


def optional() -> list[io.Input]:
    schedule = "As on your sampler. Not used while sigmas is connected."
    name = "As on your sampler. Not used while sampler is connected."
    extra = "Steps to take beyond those that the ranking needs, for clearer pictures. It stops at the run's last step."
    picked = (
        f"Up to {picks.MOST} seeds to pass on without scouting. Click the pictures, or type seeds with spaces between "
        "them. Leave it empty to scout."
    )
    vae = "Decodes the pictures, which is clearer and slower than the rough colours. A video is decoded whole."
    return [
        io.Int.Input("steps", default=Request.steps, min=1, max=MOST_STEPS, optional=True, tooltip=schedule),
        io.Combo.Input("sampler_name", KSampler.SAMPLERS, default=Request.sampler_name, optional=True, tooltip=name),
        io.Combo.Input("scheduler", KSampler.SCHEDULERS, default=Request.scheduler, optional=True, tooltip=schedule),
        io.Float.Input("denoise", default=Request.denoise, min=0, max=1, step=0.01, optional=True, tooltip=schedule),
        io.Int.Input("extra_steps", default=Request.extra_steps, min=0, max=MOST_STEPS, optional=True, tooltip=extra),
        io.String.Input("picked", default="", optional=True, tooltip=picked),
        io.Sampler.Input("sampler", optional=True, tooltip="That of your custom sampler, in place of sampler_name."),
        io.Sigmas.Input(
            "sigmas", optional=True, tooltip="Those of your custom sampler, in place of steps, scheduler and denoise."
        ),
        io.Vae.Input("vae", optional=True, tooltip=vae),
    ]


def outputs() -> list[io.Output]:
    seeds = "The picked seeds, or else the kept ones with the best first. For a sampler's seed, or RandomNoise."
    return [
        io.Int.Output("seeds", "seeds", seeds, is_output_list=True),
        io.String.Output("ranking", "ranking", "Every candidate with its rank and score, or else the pick, as text."),
    ]
