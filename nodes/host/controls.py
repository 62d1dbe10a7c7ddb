"""Model patches that the Compare node needs for its control runs and its one progress bar."""

from collections.abc import Callable
from typing import Any

from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...sampling.settings import Settings, Unconditional
from .conds import scale_guidance


def with_raised_scale(model: Any, settings: Settings, reference: Unconditional, amount: float) -> Any:
    """Guide harder by `amount` gaps in the projected range. With embedded guidance, one gap is all of it."""

    def predict(executor: Any, x: Tensor, sigma: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        guider = executor.class_obj
        cfg, conds = guider.cfg, guider.conds
        if float(sigma[0]) in sigma_range(guider.inner_model, settings):
            if reference is Unconditional.NEGATIVE:
                guider.cfg = cfg + amount
            else:
                guider.conds = {**conds, "positive": scale_guidance(conds["positive"], 1 + amount)}
        try:
            return executor(x, sigma, *args, **kwargs)
        finally:
            guider.cfg, guider.conds = cfg, conds

    patched = model.clone()
    patched.add_wrapper(WrappersMP.PREDICT_NOISE, predict)
    return patched


def with_callback(model: Any, callback: Callable[[int, Any, Any, int], None]) -> Any:
    """Report steps to `callback` in place of the sampler node's own progress bar."""

    def swap(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
        noise, latent, sampler, sigmas, mask, _, *rest = args
        return executor(noise, latent, sampler, sigmas, mask, callback, *rest, **kwargs)

    patched = model.clone()
    patched.add_wrapper(WrappersMP.OUTER_SAMPLE, swap)
    return patched
