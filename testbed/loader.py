"""Nodes that give a miniature as MODEL, CLIP and VAE, or the toy model, so that stock nodes can run them."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.sd
import torch
from comfy_api.latest import ComfyExtension, io
from torch import Tensor

from . import WEIGHTS, codec, enlarged, miniatures, prompts, toy


@dataclass
class Clip:
    things: tuple[str, ...]

    def tokenize(self, text: str) -> Tensor:
        return torch.tensor([prompts.parse(text, self.things)])

    def encode_from_tokens_scheduled(self, tokens: Tensor) -> list[Any]:
        context, pooled = prompts.encode(tokens)
        return [[context, {"pooled_output": pooled}]]


@dataclass
class Vae:
    latent_format: Any
    k: int

    def encode(self, pixels: Tensor) -> Tensor:
        return self.latent_format.process_out(enlarged.enlarge(codec.encode(pixels.movedim(-1, 1)), self.k))

    def decode(self, latent: Tensor) -> Tensor:
        return codec.decode(self.latent_format.process_in(enlarged.shrink(latent, self.k))).movedim(1, -1)


class MiniatureLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CFGMPMiniature",
            display_name="Load Miniature",
            category="testbed",
            description="Use an empty latent of 128x128, or of 96x96 for mini_digits, and five times as wide if it is "
            "enlarged. The picture is 64 pixels wide, or 48.",
            inputs=[
                io.Combo.Input("name", options=list(miniatures.STOCK)),
                io.Boolean.Input("enlarge", default=False, optional=True, tooltip="Stand in for a full-size latent."),
            ],
            outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output()],
        )

    @classmethod
    def execute(cls, name: str, enlarge: bool = False) -> io.NodeOutput:
        model = comfy.sd.load_diffusion_model(str(WEIGHTS / f"{name}.safetensors"))
        base, k = model.model, enlarged.K if enlarge else 1
        if enlarge:
            multiplier = float(base.model_sampling.timestep(torch.tensor(1.0)))
            base.diffusion_model = enlarged.Enlarged(base.diffusion_model, k, multiplier)
        return io.NodeOutput(model, Clip(miniatures.subject(name).THINGS), Vae(base.latent_format, k))


class ToyLoader(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        outputs = [io.Model.Output(), io.Conditioning.Output("positive"), io.Conditioning.Output("negative")]
        return io.Schema(node_id="CFGMPToy", display_name="Load Toy", category="testbed", outputs=outputs)

    @classmethod
    def execute(cls) -> io.NodeOutput:
        return io.NodeOutput(toy.model(channels=16), toy.prompt(0.8), toy.prompt(-0.2))


class Gate(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CFGMPGate",
            category="testbed",
            description="Holds a run until the server's folder has that file, for a test to act meanwhile.",
            inputs=[io.Latent.Input("latent"), io.String.Input("file")],
            outputs=[io.Latent.Output()],
        )

    @classmethod
    def execute(cls, latent: Any, file: str) -> io.NodeOutput:
        while not Path(file).exists():
            comfy.model_management.throw_exception_if_processing_interrupted()
            time.sleep(0.05)
        return io.NodeOutput(latent)


class Extension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [MiniatureLoader, ToyLoader, Gate]
