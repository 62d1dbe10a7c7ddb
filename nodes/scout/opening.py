"""The first steps of a run. The sampler gets the whole schedule, as in the real run, and is stopped from outside."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import comfy.model_management
import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...sampling.safeguard import NO_GAP
from ...sampling.settings import Settings
from ..host import attach
from ..host.run import Job
from ..status.report import Report
from ..trials import latents
from ..trials.latents import Latent
from ..trials.stages import Stage, uncached

COUNTING = Job(Settings(iterations=0), lambda report: None)

# Sees a step's denoised latent and its gap, if it has one, without any sound. It answers whether to stop.
type Watcher = Callable[[Tensor, Tensor | None], bool]


class Stop(BaseException):
    """No sampler catches it by mistake."""


class Opened(NamedTuple):
    samples: Any  # the last denoised latent, for a VAE
    report: Report


class Opening:
    """Runs one seed after another on a model that it has `watched`."""

    def __init__(self, latent: Latent) -> None:
        self.latent = latent
        self.gap: Tensor | None = None
        self.denoised: Tensor | None = None

    def watched(self, model: Any) -> Any:
        """A clone without step caches, whose old answers would stand in for the gap."""
        clone = uncached(model)
        clone.set_model_sampler_post_cfg_function(self.read_gap)
        # Outermost, so that CFG-MP on the model or the sampler projects as it will in the real run.
        others = clone.wrappers.get(WrappersMP.SAMPLER_SAMPLE, {})
        clone.wrappers[WrappersMP.SAMPLER_SAMPLE] = {"cfg_mp_scout": [self.sample], **others}
        return clone

    def run(self, stage: Stage, seed: int, watch: Watcher) -> Opened:
        self.watch = watch
        samples = stage.guider.sample(
            latents.noise(self.latent, seed),
            self.latent["samples"],
            stage.sampler,
            stage.sigmas.clone(),  # uni_pc edits them
            denoise_mask=self.latent.get("noise_mask"),
            disable_pbar=True,
            seed=seed,
        )
        return Opened(samples.to(comfy.model_management.intermediate_device()), self.report)

    def read_gap(self, args: dict[str, Any]) -> Tensor:
        """There is none at cfg 1, with equal prompts, or where a timestep range leaves ComfyUI's zeros in a branch."""
        positive, negative = args["cond_denoised"], args["uncond_denoised"]
        self.gap = None
        if args["uncond"] is not None:
            gap = positive - negative
            size, *branches = torch.stack([each.norm() for each in (gap, positive, negative)]).tolist()
            if all(branches) and size > NO_GAP * max(branches):
                self.gap = gap
        return args["denoised"]

    def sample(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Any,
        noise: Tensor,
        latent_image: Tensor,
        mask: Tensor | None,
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        """In place of `Sampler.sample`. It returns the last denoised latent, and ComfyUI tidies up as after any run."""

        def on_step(step: int, denoised: Tensor, *_: Any) -> None:
            (nearest,) = guider.model_options["transformer_options"]["wrappers"][WrappersMP.PREDICT_NOISE][attach.KEY]
            self.denoised, self.report = denoised.float(), nearest.report()
            gap = self.gap if self.gap is None or mask is None else self.gap * mask
            if self.watch(self.picture(self.denoised), None if gap is None else self.picture(gap)):
                raise Stop

        with suppress(Stop), attach.running(COUNTING, guider, sigmas, mask):
            executor(guider, sigmas, extra_args, on_step, noise, latent_image, mask, *args, **kwargs)
        if self.denoised is None:
            raise ValueError("CFG-MP Seed Scout: this sampler shows none of its steps. Use one from KSamplerSelect.")
        return self.denoised

    def picture(self, x: Tensor) -> Tensor:
        """Samplers hold a video and its sound packed in one row."""
        if not self.latent["samples"].is_nested:
            return x
        shape = latents.streams(self.latent["samples"])[0].shape
        return x.flatten(1)[:, : math.prod(shape[1:])].reshape(shape)
