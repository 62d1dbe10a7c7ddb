"""The two ways into ComfyUI: a MODEL and a SAMPLER. Each puts a run's wrapper on the guider while it samples."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ..status.report import Plain
from .run import Job, Run

KEY = "cfg_mp"


@contextmanager
def running(job: Job, guider: Any, sigmas: Tensor, mask: Tensor | None) -> Iterator[None]:
    """Of several CFG-MP nodes the last to get here is the nearest to the sampler, and it replaces the others."""
    options = guider.model_options  # ComfyUI's copy for this run
    run = Run(job, sigmas, mask, options)
    by_kind = options.setdefault("transformer_options", {}).setdefault("wrappers", {})
    wrappers = by_kind.setdefault(WrappersMP.PREDICT_NOISE, {})
    earlier = wrappers.pop(KEY, [])
    for other in earlier:
        other.plain.add(Plain.REPLACED)
    wrappers[KEY] = [run]
    try:
        yield
    finally:
        wrappers[KEY] = earlier
    job.finish(run.report())


def sample(
    job: Job,
    function: Callable[..., Tensor],
    guider: Any,
    sigmas: Tensor,
    extra_args: dict[str, Any],
    callback: Any,
    noise: Tensor,
    latent_image: Tensor | None = None,
    denoise_mask: Tensor | None = None,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """`function` has the signature of `Sampler.sample`."""
    with running(job, guider, sigmas, denoise_mask):
        return function(guider, sigmas, extra_args, callback, noise, latent_image, denoise_mask, *args, **kwargs)


def to_model(model: Any, job: Job) -> Any:
    """A clone of the model."""
    patched = model.clone()
    patched.add_wrapper_with_key(WrappersMP.SAMPLER_SAMPLE, KEY, partial(sample, job))
    return patched


def to_sampler(sampler: Any, job: Job) -> Any:
    """A copy of the sampler. Wrappers such as Detail Daemon call only its sampler function, so that is wrapped."""
    projected, function = copy.copy(sampler), getattr(sampler, "sampler_function", None)
    if function is None:
        projected.sample = partial(sample, job, sampler.sample)
        return projected

    @wraps(function)
    def sampler_function(model: Any, x: Tensor, sigmas: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        with running(job, model.inner_model, sigmas, (kwargs.get("extra_args") or {}).get("denoise_mask")):
            return function(model, x, sigmas, *args, **kwargs)

    projected.sampler_function = sampler_function
    return projected
