"""ComfyUI's model during one guided call, as the `Model` that the maths asks for."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ...sampling.model import Guided
from .branches import Branch, Branches
from .calls import Calls
from .conds import may_leave_holes
from .options import Options
from .request import Request
from .streams import Streams


class Reply(NamedTuple):
    """What the guider is handed. Each prediction D(x + z) is given as D(x + z) - z: that of the same velocity at x."""

    answers: list[Tensor]  # to its first request
    negative: Tensor | None  # for a guider that asks for the unconditional prediction next, as DualModel does
    y: Tensor  # where the conditional branch was evaluated
    holes: Tensor | None  # where a branch has been found to predict nothing


@dataclass
class Denoiser:
    request: Request
    branches: Branches
    streams: Streams
    options: Options  # as the sampler gave them
    calls: Calls
    protected: Tensor | None  # by the noise mask
    holes: Tensor | None  # as far as earlier calls have found them
    s: float
    k: float
    cfg: Tensor | float | None
    gain: float
    near_negative: bool
    x: Tensor = field(init=False)
    g: float = field(init=False)
    free: bool = field(init=False)

    def __post_init__(self) -> None:
        self.x = self.streams.rows(self.request.x if self.k == 1 else self.request.x / self.k)
        self.g, self.free = self.branches.guidance or 1.0, self.branches.free

    def v_c(self, z: Tensor) -> Tensor:
        return self.velocity(self.alone(self.branches.cond, z))

    def v_u(self, z: Tensor) -> Tensor:
        return self.velocity(self.alone(self.branches.uncond, z))

    def confine(self, move: Tensor) -> Tensor:
        for frozen in (self.protected, self.holes):
            if frozen is not None:
                move = move.masked_fill(self.streams.rows(frozen.expand_as(self.request.x)), 0.0)
        return move

    def guided(self, z: Tensor, y: Tensor, gap: Tensor | None = None) -> Guided:
        cond, uncond = self.branches.cond, self.branches.uncond
        if gap is not None:
            answers = self.evaluate(self.request.without(uncond.slot) if self.branches.batched else self.request, y, y)
            negative = answers[cond.slot] - self.streams.latent(self.s * gap)
        elif self.branches.batched:
            answers = self.evaluate(self.request, z, y)
            negative = answers[uncond.slot]
        else:
            answers, negative, y = self.one_by_one(z, y)
        if self.branches.batched:
            answers[uncond.slot] = negative
        asked_next = self.free and not self.branches.batched
        positive, reply = answers[cond.slot], Reply(answers, negative if asked_next else None, y, self.holes)
        return Guided(self.velocity(positive), self.difference(positive, self.streams.rows(negative)), reply)

    def one_by_one(self, z: Tensor, y: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Where the guider's request lacks the unconditional branch: its answers, that branch, and the y used."""
        cond = self.branches.cond
        negative = self.alone(self.branches.uncond, z)
        sound = self.streams.rows(negative).sum(dim=1, keepdim=True).isfinite()
        if not sound.all():
            y = torch.where(sound, y, 0.0)  # the plain step
        answers = self.evaluate(self.request, y, y)
        if self.calls.cached and not self.free:  # an old answer must not be compared with a fresh one
            negative = negative + answers[cond.slot] - self.alone(cond, y)
        return answers, negative, y

    def further(self, request: Request, reply: Reply) -> list[Tensor]:
        """A later request in the same guided call: DualModel's negative, or the extra pass of a patch such as PAG."""
        if (
            reply.negative is not None
            and request.conds[0] is self.branches.uncond.conds
            and request.x is self.request.x
        ):
            return [reply.negative]
        return self.evaluate(request, reply.y, reply.y) if request.x.shape == self.request.x.shape else request.run()

    def alone(self, branch: Branch, z: Tensor) -> Tensor:
        """One branch's prediction, past any cache and any patch that guides."""
        request = self.request
        conds = [branch.conds if slot == branch.slot else None for slot in range(len(request.conds))]
        with self.calls.own(self.options) as options:
            if branch.model is not request.model:
                options.pop("multigpu_clones", None)  # they are clones of the other network
            return self.evaluate(Request(branch.model, conds, request.x, request.sigma, options), z, z)[branch.slot]

    def evaluate(self, request: Request, z: Tensor, y: Tensor) -> list[Tensor]:
        """The request with the conditional slot at y and the others at z."""
        slot, latent = self.branches.cond.slot, self.streams.latent
        request = replace(request, x=torch.add(request.x, latent(z), alpha=self.k))
        outputs = request.run() if y is z else request.run_with_offset(slot, latent((y - z).mul_(self.k)))
        for index, conds in enumerate(request.conds):
            if conds is None:
                continue
            offset = latent(y if index == slot else z)
            if may_leave_holes(conds):  # ComfyUI fills them with exact zeros
                holes = outputs[index] == 0
                self.holes = holes if self.holes is None else self.holes | holes
                offset = offset.masked_fill(holes, 0.0)
            outputs[index] = outputs[index] - offset
        return outputs

    def velocity(self, denoised: Tensor) -> Tensor:
        return self.difference(denoised, self.x)

    def difference(self, denoised: Tensor, rows: Tensor) -> Tensor:
        """As a velocity."""
        return self.confine((self.streams.rows(denoised) - rows).div_(self.s))
