"""ComfyUI's model during one guided call, as the `Model` that the maths asks for."""

from dataclasses import replace

import comfy.model_management
import torch
from torch import Tensor

from .branches import Branch, Branches
from .conds import may_leave_holes
from .options import CallCounter, Options, is_cache, patches, without_caches
from .request import Request


class Denoiser:
    """The guider is handed each prediction D(x + z) as D(x + z) - z: that of the same velocity at x."""

    answers: list[Tensor]  # all that the guider was handed
    k: Tensor | float
    negative: Tensor  # the unconditional prediction
    y: Tensor  # where the conditional branch was evaluated

    def __init__(
        self,
        request: Request,
        branches: Branches,
        options: Options,
        counter: CallCounter,
        protected: Tensor | None,
        holes: Tensor | None,
        *,
        x: Tensor,
        k: Tensor,
        s: Tensor,
        w: Tensor | float,
        gain: Tensor | float,
    ) -> None:
        self.request, self.branches, self.counter, self.k, self.s = request, branches, counter, k, s
        self.options = options  # as the sampler gave them, without the counter
        self.protected, self.holes = protected, holes  # by the noise mask, and where a branch predicts nothing
        self.x, self.w, self.gain = x.flatten(1), w, gain
        self.g, self.free = branches.guidance or 1.0, branches.free
        self.batched = self.free and branches.uncond.slot != branches.cond.slot  # DualModel asks for each alone

    def v_c(self, z: Tensor) -> Tensor:
        return self.velocity(self.alone(self.branches.cond, z))

    def v_u(self, z: Tensor) -> Tensor:
        return self.velocity(self.alone(self.branches.uncond, z))

    def confine(self, move: Tensor) -> Tensor:
        for frozen in (self.protected, self.holes):
            move = move if frozen is None else move.masked_fill(frozen.expand_as(self.request.x).flatten(1), 0.0)
        return move

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> tuple[Tensor, Tensor]:
        request, cond, uncond = self.request, self.branches.cond, self.branches.uncond
        batched = self.batched
        if gap is not None:
            request = request.keeping(uncond.slot.__ne__) if batched else request
        elif not batched:
            negative = self.alone(uncond, z)
            y = torch.where(negative.flatten(1).sum(dim=1, keepdim=True).isfinite(), y, 0.0)  # else the plain step
        if gap is not None or not batched:
            z = y
        self.y, self.answers = y, self.evaluate(request, z, y)
        positive = self.answers[cond.slot]
        if gap is not None:
            negative = positive - (self.s * gap).view_as(positive)
        elif batched:
            negative = self.answers[uncond.slot]
        elif not self.free and any(map(is_cache, patches(self.options))):  # the guider's may be an old answer
            negative = negative + positive - self.alone(cond, y)
        self.negative = negative
        if batched:
            self.answers[uncond.slot] = negative
        return self.velocity(positive), self.difference(positive, negative)

    def answer_further(self, request: Request) -> list[Tensor]:
        """A later request in the same guided call: DualModel's negative, or the extra pass of a patch such as PAG."""
        if (
            self.free
            and not self.batched
            and request.conds[0] is self.branches.uncond.conds
            and request.x is self.request.x
        ):
            self.answers = [*self.answers, self.negative]
            return [self.negative]
        return self.evaluate(request, self.y, self.y) if request.x.shape == self.request.x.shape else request.run()

    def alone(self, branch: Branch, z: Tensor) -> Tensor:
        """One branch's prediction, past any cache and any patch that guides."""
        comfy.model_management.throw_exception_if_processing_interrupted()  # compiled models never check
        request, options = self.request, self.counter.attach(without_caches(self.options))
        if branch.model is not request.model:
            options.pop("multigpu_clones", None)  # they are clones of the other network
        conds = [branch.conds if slot == branch.slot else None for slot in range(len(request.conds))]
        return self.evaluate(Request(branch.model, conds, request.x, request.sigma, options), z, z)[branch.slot]

    def evaluate(self, request: Request, z: Tensor, y: Tensor) -> list[Tensor]:
        """The request with the conditional slot at y and the others at z."""
        shape, slot = request.x.shape, self.branches.cond.slot
        request = replace(request, x=(self.k * z).view(shape).add_(request.x))
        outputs = request.run() if y is z else request.run_with_offset(slot, (self.k * (y - z)).view(shape))
        for index, conds in enumerate(request.conds):
            if conds is not None:
                offset = (y if index == slot else z).view(shape)
                if may_leave_holes(conds):  # ComfyUI fills them with exact zeros
                    holes = outputs[index] == 0
                    self.holes = holes if self.holes is None else self.holes | holes
                    offset = offset.masked_fill(holes, 0.0)
                outputs[index] = outputs[index] - offset
        return outputs

    def velocity(self, denoised: Tensor) -> Tensor:
        return self.difference(denoised, self.x)

    def difference(self, a: Tensor, b: Tensor) -> Tensor:
        """Of two denoised predictions, as a velocity."""
        return self.confine((a.flatten(1) - b.flatten(1)).div_(self.s))
