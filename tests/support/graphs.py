"""One graph, run with stock nodes or through each of the pack's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.samplers import KSampler

from testbed import toy
from testbed.inprocess import call, outputs

FORMS = ("sampler", "advanced", "apply", "custom", "custom advanced")
POSITIVE, NEGATIVE = 0.8, -0.2


def randn(*shape, seed=1):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def flat(latent):
    samples = latent["samples"]
    parts = samples.unbind() if samples.is_nested else [samples]
    return torch.cat([part.flatten(1) for part in parts], dim=1)


@dataclass
class Graph:
    model: Any = field(default_factory=toy.model)
    positive: list = field(default_factory=lambda: toy.prompt(POSITIVE))
    negative: list = field(default_factory=lambda: toy.prompt(NEGATIVE))
    latent: dict = field(default_factory=lambda: {"samples": torch.zeros(2, 4, 6, 6)})
    cfg: float = 3.0
    steps: int = 8
    sampler_name: str = "euler"
    denoise: float = 1.0
    seed: int | None = 7
    # Only the custom-sampler nodes take these three.
    guider: Callable | None = None  # of the model
    sampler: Any = None
    sigmas: torch.Tensor | None = None

    @property
    def forms(self):
        if self.guider or self.sampler or self.sigmas is not None:
            return ("apply", "custom advanced")
        return tuple(form for form in FORMS if form != "advanced" or self.denoise == 1)

    @property
    def network(self):
        return self.model.model.diffusion_model

    def schedule(self):
        if self.sigmas is not None:
            return self.sigmas.clone()
        return KSampler(self.model, self.steps, "cpu", self.sampler_name, "simple", self.denoise).sigmas

    def base_sampler(self):
        return self.sampler or call("KSamplerSelect", sampler_name=self.sampler_name)

    def inputs(self):
        names = ("model", "positive", "negative", "cfg", "steps", "sampler_name")
        return {name: getattr(self, name) for name in names} | {"scheduler": "simple", "latent_image": self.latent}

    def custom(self, sampler, model=None):
        model, conds = model or self.model, {"positive": self.positive, "negative": self.negative}
        guider = self.guider(model) if self.guider else call("CFGGuider", model=model, cfg=self.cfg, **conds)
        common = {"sampler": sampler, "sigmas": self.schedule(), "latent_image": self.latent}
        noise = call("DisableNoise") if self.seed is None else call("RandomNoise", noise_seed=self.seed)
        return flat(call("SamplerCustomAdvanced", noise=noise, guider=guider, **common))

    def stock(self, model=None):
        if "sampler" not in self.forms:
            return self.custom(self.base_sampler(), model)
        return flat(
            call("KSampler", **self.inputs() | {"model": model or self.model}, seed=self.seed, denoise=self.denoise)
        )

    def through(self, form, **settings):
        if form == "sampler":
            return flat(call("CFGMPSampler", **self.inputs(), seed=self.seed, denoise=self.denoise, **settings))
        if form == "advanced":
            return flat(call("CFGMPSamplerAdvanced", **self.inputs(), noise_seed=self.seed, **settings))
        if form == "apply":
            return self.stock(call("CFGMPApply", model=self.model, **settings))
        sampler = call("CFGMPSamplerCustom", sampler=self.base_sampler(), **settings)
        if form == "custom advanced":
            return self.custom(sampler)
        inputs = {name: self.inputs()[name] for name in ("model", "positive", "negative", "cfg", "latent_image")}
        return flat(call("SamplerCustom", **inputs, noise_seed=self.seed, sampler=sampler, sigmas=self.schedule()))

    def projected(self, **settings):
        """The result of every node that applies, which must agree bit for bit."""
        first, *others = (self.through(form, **settings) for form in self.forms)
        assert all(torch.equal(first, other) for other in others)
        return first


def miniature(name="mini_sd3", text="two red circles and one blue cross", images=1, side=128, against="", **rest):
    """A graph of stock nodes around a miniature, and its VAE. From a side of 480 it is the enlarged miniature."""
    model, clip, vae = outputs("CFGMPMiniature", name=name, enlarge=side >= 480)
    positive, negative = (call("CLIPTextEncode", clip=clip, text=words) for words in (text, against))
    latent = call("EmptySD3LatentImage", width=side, height=side, batch_size=images)
    return Graph(model, positive, negative, latent, **rest), vae


def calls_made(graph):
    return sum(map(len, graph.network.labels))
