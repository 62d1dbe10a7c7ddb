"""The two ways into ComfyUI: a SAMPLER that projects, and a MODEL that swaps its sampler for one."""

import copy
from functools import partial, wraps
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from .options import KEY
from .refusal import Refusal
from .run import Callback, Job, run


def to_sampler(sampler: Any, job: Job) -> Any:
    base = getattr(sampler, "sampler_function", None)
    if base is None:
        if job.settings.iterations == 0:
            return sampler
        raise Refusal(
            f"the sampler {type(sampler).__name__} has no sampler function to step with",
            "Choose one from KSamplerSelect",
        )
    name = getattr(base, "__name__", type(base).__name__).removeprefix("sample_").removesuffix("_function")

    @wraps(base)
    def sample(
        model: Any,
        x: Tensor,
        sigmas: Tensor,
        extra_args: dict[str, Any] | None = None,
        callback: Callback | None = None,
        disable: bool | None = None,
        **options: Any,
    ) -> Tensor:
        return run(job, partial(base, disable=disable, **options), name, model, x, sigmas, extra_args or {}, callback)

    projected = copy.copy(sampler)
    projected.sampler_function = sample
    return projected


def to_model(model: Any, job: Job) -> Any:
    """A clone of the model. An earlier CFG-MP patch on it is replaced."""

    def swap(executor: Any, noise: Tensor, latent: Tensor, sampler: Any, *args: Any, **kwargs: Any) -> Tensor:
        return executor(noise, latent, to_sampler(sampler, job), *args, **kwargs)

    patched = model.clone()
    patched.remove_wrappers_with_key(WrappersMP.OUTER_SAMPLE, KEY)
    patched.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, swap)
    return patched
