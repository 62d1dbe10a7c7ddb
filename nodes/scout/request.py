"""What the Scout is asked for with one item of its inputs, checked before any sampling."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..trials import latents, pictures
from ..trials.latents import Latent
from ..trials.stages import Stage, ksampler_stage

MOST_CANDIDATES, MOST_STEPS = 64, 10000
CORNER = 8  # of the latent, on which the VAE is tried


def refusal(message: str) -> ValueError:
    return ValueError(f"CFG-MP Seed Scout: {message}")


@dataclass(frozen=True)
class Request:
    """The node's inputs. The defaults are also those of the widgets that released workflows lack."""

    model: Any
    positive: Any
    negative: Any
    latent_image: Latent
    seed: int
    cfg: float
    candidates: int
    keep: int
    steps: int = 20
    sampler_name: str = "euler"
    scheduler: str = "simple"
    denoise: float = 1.0
    extra_steps: int = 0
    sampler: Any = None
    sigmas: Tensor | None = None
    vae: Any = None

    def check(self, runs: int) -> None:
        """`runs` is the length of the longest list among the inputs."""
        if not 1 <= self.candidates <= MOST_CANDIDATES:
            raise refusal(f"candidates is {self.candidates}. Set it between 1 and {MOST_CANDIDATES}.")
        if not 1 <= self.keep <= self.candidates:
            raise refusal(f"keep is {self.keep}. Set it between 1 and candidates, now {self.candidates}.")
        if self.keep > 1 and runs > 1:
            raise refusal(
                f"keep is {self.keep} and an input is a list of {runs} items, so ComfyUI would give the seeds to the "
                "wrong items. Set keep to 1."
            )
        if not 0 <= self.extra_steps <= MOST_STEPS:
            raise refusal(f"extra_steps is {self.extra_steps}. Set it between 0 and {MOST_STEPS}.")
        if self.sigmas is not None and len(self.sigmas) < 2:
            raise refusal("sigmas holds no step. Give its scheduler some steps, and a denoise above 0.")
        if self.sigmas is None and not (1 <= self.steps <= MOST_STEPS and 0 < self.denoise <= 1):
            raise refusal(
                f"steps is {self.steps} and denoise is {self.denoise:g}. Set steps between 1 and {MOST_STEPS}, and "
                "denoise above 0 and up to 1."
            )
        if self.vae is not None:
            self.check_vae()

    def check_vae(self) -> None:
        picture = latents.streams(self.latent()["samples"])[0]
        corner = picture[:1, :, :1] if picture.ndim == 5 else picture[:1]
        try:
            next(pictures.clips(self.vae, corner[..., :CORNER, :CORNER]), None)
        except (RuntimeError, IndexError, ValueError) as error:
            raise refusal(
                f"vae cannot decode this model's latent. Connect the model's own VAE, or none. It said: {error}"
            ) from error

    def latent(self) -> Latent:
        return latents.fitted(self.latent_image, self.model)

    def stage(self, model: Any) -> Stage:
        """The whole run, on a clone of the model."""
        name = self.sampler_name if self.sampler is None else "euler"  # some names change the schedule too
        guidance = model, self.positive, self.negative, self.cfg
        stage = ksampler_stage(*guidance, self.steps, name, self.scheduler, self.denoise)
        return Stage(stage.guider, self.sampler or stage.sampler, stage.sigmas if self.sigmas is None else self.sigmas)
