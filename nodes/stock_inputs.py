"""The inputs of KSampler and KSampler (Advanced) under their names, with defaults that suit flow models."""

from comfy.samplers import KSampler
from comfy_api.latest import io


def seed(name: str, tooltip: str = "Seeds the noise.") -> io.Input:
    return io.Int.Input(name, default=0, min=0, max=2**64 - 1, control_after_generate=True, tooltip=tooltip)


def model() -> io.Input:
    return io.Model.Input("model", tooltip="The model to sample with.")


def cfg(tooltip: str) -> io.Input:
    return io.Float.Input("cfg", default=4.0, min=0.0, max=100.0, step=0.1, round=0.01, tooltip=tooltip)


def prompts() -> list[io.Input]:
    return [
        io.Conditioning.Input("positive", tooltip="What the picture should show."),
        io.Conditioning.Input("negative", tooltip="What it should not. An empty prompt is the paper's setting."),
    ]


def latent_image(tooltip: str = "The latent to denoise.") -> io.Input:
    return io.Latent.Input("latent_image", tooltip=tooltip)


def sampling() -> list[io.Input]:
    """What the two stock samplers have in common after the seed."""
    return [
        io.Int.Input("steps", default=20, min=1, max=10000, tooltip="Sampler steps. The cost grows in proportion."),
        cfg("Guidance scale. The projection adds to it, most where it is low. 1 for Flux-dev."),
        io.Combo.Input("sampler_name", options=KSampler.SAMPLERS, default="euler", tooltip="Takes each step."),
        io.Combo.Input("scheduler", options=KSampler.SCHEDULERS, default="simple", tooltip="Spaces the steps."),
        *prompts(),
        latent_image(),
    ]


def ksampler() -> list[io.Input]:
    denoise = "Below 1 keeps the structure of latent_image, and leaves fewer steps in the projected range."
    return [
        model(),
        seed("seed"),
        *sampling(),
        io.Float.Input("denoise", default=1.0, min=0.0, max=1.0, step=0.01, tooltip=denoise),
    ]


def ksampler_advanced() -> list[io.Input]:
    return [
        model(),
        io.Combo.Input("add_noise", options=["enable", "disable"], tooltip="Disable to carry on from another sampler."),
        seed("noise_seed"),
        *sampling(),
        io.Int.Input("start_at_step", default=0, min=0, max=10000, tooltip="The first step that this node takes."),
        io.Int.Input("end_at_step", default=10000, min=0, max=10000, tooltip="The step before which it stops."),
        io.Combo.Input(
            "return_with_leftover_noise",
            options=["disable", "enable"],
            tooltip="Enable to hand over to another sampler.",
        ),
    ]
