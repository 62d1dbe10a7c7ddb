"""A denoiser with a closed form, of any rank and next to no cost, inside ComfyUI's real model classes."""

from collections.abc import Callable
from typing import Any

import comfy.latent_formats
import comfy.model_base
import comfy.model_management
import comfy.model_patcher
import comfy.supported_models_base
import torch
from comfy.conds import CONDRegular
from comfy.patcher_extension import WrapperExecutor, WrappersMP, get_all_wrappers
from torch import Tensor, nn

Velocity = Callable[[Tensor, Tensor, Tensor], Tensor]  # of the latent, its level and the prompt's value


def velocity(x: Tensor, level: Tensor, prompt: Tensor) -> Tensor:
    """Neighbours along the last axis interact, so a fault in one place shows in others."""
    return x * (2 * level - 1) - torch.tanh(prompt + (1.5 - level) * (1 + prompt) * x.roll(1, -1))


class Network(nn.Module):
    def __init__(self, function: Velocity) -> None:
        super().__init__()
        self.function, self.dtype = function, torch.float32
        self.labels: list[list[int]] = []  # the branches of every batch that really ran

    def forward(
        self, x: Tensor, timestep: Tensor, context: Tensor, control: Any, transformer_options: Any, **extras: Any
    ) -> Any:
        if "guidance" in extras:
            context = context * (1 + extras["guidance"].view(-1, 1, 1) / 10)
        wrappers = get_all_wrappers(WrappersMP.DIFFUSION_MODEL, transformer_options)
        return WrapperExecutor.new_class_executor(self.run, self, wrappers).execute(
            x, timestep, context, transformer_options
        )

    def run(self, x: Tensor, timestep: Tensor, context: Tensor, transformer_options: Any) -> Tensor:
        if not torch.compiler.is_compiling():  # a growing list would force a recompilation at every call
            self.labels.append(transformer_options["cond_or_uncond"])
        level, prompt = (value.reshape(-1, *[1] * (x.ndim - 1)) for value in (timestep / 1000, context))
        return self.function(x, level, prompt)


def patcher(model: Any) -> Any:
    devices = comfy.model_management.get_torch_device(), comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(model, *devices)


def model(function: Velocity = velocity, kind: str = "FLOW", channels: int = 4, guidance_input: bool = False) -> Any:
    class Config(comfy.supported_models_base.BASE):
        latent_format = comfy.latent_formats.LatentFormat
        sampling_settings = {"shift": 3.0} if kind == "FLOW" else {}

    class Model(comfy.model_base.BaseModel):
        def extra_conds(self, **inputs: Any) -> dict[str, Any]:
            conds = super().extra_conds(**inputs)
            if guidance_input:
                conds["guidance"] = CONDRegular(torch.tensor([inputs.get("guidance", 3.5)]))
            return conds

    config = Config({"disable_unet_model_creation": True, "guidance_embed": guidance_input})
    config.latent_format.latent_channels = channels
    base = Model(config, comfy.model_base.ModelType[kind])
    base.diffusion_model = Network(function)
    return patcher(base)


def prompt(value: float) -> list[Any]:
    return [[torch.full((1, 1, 1), value), {}]]


class FirstChannels:
    """A VAE that decodes a latent to its first three channels, frame by frame."""

    def decode(self, latent: Tensor) -> Tensor:
        return latent.cpu()[:, :3].movedim(1, -1).sigmoid()
