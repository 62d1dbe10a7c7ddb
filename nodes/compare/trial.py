"""Sample the four columns from the same noise."""

from dataclasses import replace
from typing import Any

from comfy.utils import ProgressBar
from nodes import KSampler, VAEDecode
from torch import Tensor

from ...sampling.settings import Settings, Unconditional
from ..host import attach, controls
from ..host.run import Job
from .column import Column

TICKS = 100  # of the progress bar, for each run
NO_PICTURES = "CFG-MP Compare draws pictures, and this latent or VAE gives none. Use an image or video model."


def streams(latent: Any) -> list[Tensor]:
    return list(latent.unbind()) if latent.is_nested else [latent]


def middle_frames(vae: Any, latent: Any) -> list[Tensor]:
    frames = [VAEDecode().decode(vae, {"samples": item})[0] for item in streams(latent)[0].split(1)]
    if frames[0].ndim != 4:
        raise ValueError(NO_PICTURES)
    return [clip[len(clip) // 2].float().cpu().clone() for clip in frames]


class Trial:
    def __init__(self, stock: dict[str, Any], vae: Any, seeds: int) -> None:
        if streams(stock["latent_image"]["samples"])[0].ndim < 4:
            raise ValueError(NO_PICTURES)
        self.stock, self.vae = stock, vae
        self.seeds = [(stock["seed"] + offset) % 2**64 for offset in range(seeds)]
        self.runs, self.bar = 0, ProgressBar(4 * seeds * TICKS)

    def progress(self, step: int, denoised: Any, x: Any, steps: int) -> None:
        """Sends no latent preview, which would stay on the node in place of the sheet."""
        self.bar.update_absolute(self.runs * TICKS + (step + 1) * TICKS // steps)

    def column(self, name: str, model: Any, settings: Settings, steps: int, comparing: bool) -> Column:
        column = Column(name)
        job = Job(settings, lambda text: None, column.reports.append, comparing)
        model = controls.with_callback(attach.to_model(model, job), self.progress)
        for seed in self.seeds:
            (latent,) = KSampler().sample(**{**self.stock, "model": model, "seed": seed, "steps": steps})
            column.latents.append(latent["samples"])
            column.pictures += middle_frames(self.vae, latent["samples"])
            self.runs += 1
        return column

    def columns(self, settings: Settings) -> list[Column]:
        """The projections go first: what they cost and how far they moved sets up the two controls."""
        model, steps, cfg = self.stock["model"], self.stock["steps"], self.stock["cfg"]
        projected = [
            self.column(name, model, replace(settings, anderson=anderson), steps, comparing=True)
            for name, anderson in (("CFG-MP", False), ("CFG-MP+", True))
        ]
        matched = projected[settings.anderson]
        report, amount = matched.reports[0], matched.length() * settings.step_fraction
        negative = report.reference is Unconditional.NEGATIVE
        plain_steps = steps * report.calls / report.plain_calls
        # At cfg 1, only the raised steps pay for the negative.
        raised_steps = plain_steps / (1 + len(report.records) / report.steps) if negative and cfg == 1 else plain_steps
        raised = controls.with_raised_scale(model, settings, report.reference, amount)
        name = f"CFG raised to {cfg + amount:.1f}" if negative else f"Guidance raised {1 + amount:.1f} times"
        off = replace(settings, iterations=0)
        return [
            self.column("CFG", model, off, round(plain_steps), comparing=False),
            self.column(name, raised, off, round(raised_steps), comparing=False),
            *projected,
        ]
