"""ComfyUI's model at one sigma, as the `Model` that the maths asks for.

A branch call takes the same road as a guided one, through any sampler wrappers and ComfyUI's own mask blending. It
carries its answer in the options, and a wrapper in front of the guider returns that in place of the guided mix.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import comfy.model_management
import comfy.samplers
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...sampling.operators import Branch
from .conds import Conds, may_leave_holes
from .guiders import unknown
from .options import CallCounter, Options, raw_options, with_wrapper
from .preflight import Course

ANSWER = "cfg_mp_answer"


@contextmanager
def answering(guider: Any) -> Iterator[None]:
    def answer(executor: Any, x: Tensor, sigma: Tensor, options: Options, *args: Any, **kwargs: Any) -> Tensor:
        return options[ANSWER](x, sigma) if ANSWER in options else executor(x, sigma, options, *args, **kwargs)

    original = guider.model_options  # already this run's own copy
    guider.model_options = with_wrapper(original, WrappersMP.PREDICT_NOISE, answer)
    try:
        yield
    finally:
        guider.model_options = original


class Level:
    def __init__(
        self, model: Any, sigma: Tensor, arguments: dict[str, Any], course: Course, counter: CallCounter
    ) -> None:
        self.model, self.sigma, self.arguments = model, sigma, arguments
        self.reference, self.announced = course.reference, course.announced
        self.options: Options = arguments.get("model_options", {})
        self.raw_options = raw_options(self.options, counter)
        self.frozen: Tensor | None = None
        if (mask := arguments.get("denoise_mask")) is not None:
            if reshape := self.options.get("denoise_mask_function"):
                mask = reshape(sigma, mask, extra_options={"model": model.inner_model, "sigmas": model.sigmas})
            self.frozen = mask <= 0

    def denoise(self, branch: Branch, z: Tensor) -> Tensor:
        source, options = self.reference.sources[branch], self.raw_options
        conds: list[Conds | None] = [None] * source.slots
        conds[source.slot] = source.conds
        if source.model is not self.reference.sources[Branch.COND].model:  # the clones are of the other network
            options = {key: value for key, value in options.items() if key != "multigpu_clones"}
        comfy.model_management.throw_exception_if_processing_interrupted()  # compiled models never check
        return self.blend(
            branch,
            z,
            lambda x, sigma: comfy.samplers.calc_cond_batch(source.model, conds, x, sigma, options)[source.slot],
        )

    def guide(self, z: Tensor) -> Tensor:
        return self.call(z, self.options)

    def guide_and_denoise(self, branch: Branch, z: Tensor) -> tuple[Tensor, Tensor]:
        source, heard = self.reference.sources[branch], []

        def listen(args: dict[str, Any]) -> list[Tensor]:
            if branch in self.announced and args["conds"][source.slot] is source.conds:
                heard.append(args["conds_out"][source.slot].clone())  # later hooks may write into it
            return args["conds_out"]

        hooks = [listen, *self.options.get("sampler_pre_cfg_function", [])]
        guided = self.call(z, {**self.options, "sampler_pre_cfg_function": hooks})
        if len(heard) != 1:
            return guided, self.denoise(branch, z)
        return guided, self.blend(branch, z, lambda x, sigma: heard.pop())

    def confine(self, move: Tensor) -> Tensor:
        return move if self.frozen is None else move.masked_fill_(self.frozen, 0.0)

    def call(self, z: Tensor, options: Options) -> Tensor:
        return self.model(z, self.sigma, **{**self.arguments, "model_options": options})

    def blend(self, branch: Branch, z: Tensor, predict: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        answered = False

        def answer(x: Tensor, sigma: Tensor) -> Tensor:
            nonlocal answered
            answered, denoised = True, predict(x, sigma)
            if may_leave_holes(self.reference.sources[branch].conds):  # ComfyUI fills them with exact zeros
                self.frozen = denoised == 0 if self.frozen is None else self.frozen | (denoised == 0)
            return denoised

        denoised = self.call(z, {**self.options, ANSWER: answer})
        if not answered:
            raise unknown(self.model.inner_model)
        return denoised
