"""What a guider asks `calc_cond_batch` for, and getting in between the two."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import comfy.samplers
from comfy.conds import CONDNoiseShape
from torch import Tensor

from ...sampling.model import zero
from .conds import Conds
from .options import CONTEXT_HANDLER, FUNCTION_WRAPPER, ApplyModel, Options, inner_wrapper, overlaid, pairs_branches

BATCH_FUNCTION = "sampler_calc_cond_batch_function"
OFFSET = "cfg_mp_offset"


@dataclass(frozen=True)
class Request:
    model: Any
    conds: list[Conds | None]
    x: Tensor
    sigma: Tensor
    options: Options
    function: Callable[[dict[str, Any]], Any] | None = None  # a patch's own calc_cond_batch

    def run(self) -> list[Tensor]:
        if self.function:
            names = ("model", "conds", "input", "sigma", "model_options")
            arguments = self.model, self.conds, self.x, self.sigma, self.options
            return list(self.function(dict(zip(names, arguments, strict=True))))
        return list(comfy.samplers.calc_cond_batch(self.model, self.conds, self.x, self.sigma, self.options))

    def only(self, slot: int) -> Self:
        """The other slots stay, empty, since patches such as IPAdapter tell branches apart by slot."""
        return replace(self, conds=[conds if index == slot else None for index, conds in enumerate(self.conds)])

    def without(self, slot: int) -> Self:
        return replace(self, conds=[None if index == slot else conds for index, conds in enumerate(self.conds)])

    def run_with_offset(self, slot: int, offset: Tensor) -> list[Tensor]:
        """As `run`, in the same batches, but the network sees x + offset in one slot."""
        if self.options.get(CONTEXT_HANDLER):  # context windows cut x up in ways that only they know
            if pairs_branches(self.options):
                return [out + offset if index == slot else out for index, out in enumerate(self.run())]
            outputs = self.without(slot).run()
            outputs[slot] = replace(self.only(slot), x=self.x + offset).run()[slot]
            return outputs
        inner, nothing = inner_wrapper(self.options), zero(offset)

        def add_offsets(apply_model: ApplyModel, args: dict[str, Any]) -> Tensor:
            offsets = args["c"].pop(OFFSET)
            for chunk, part in zip(args["input"].chunk(len(offsets)), offsets, strict=True):
                chunk += part.to(chunk.device)  # ComfyUI has made this batch for this call alone
            return inner(apply_model, args)

        def carrying(conds: Conds, value: Tensor) -> Conds:
            return [{**cond, "model_conds": {**cond["model_conds"], OFFSET: Offset(value)}} for cond in conds]

        conds = [each and carrying(each, offset if i == slot else nothing) for i, each in enumerate(self.conds)]
        with overlaid(self.options, {FUNCTION_WRAPPER: add_offsets}):
            return replace(self, conds=conds).run()


class Offset(CONDNoiseShape):
    """Travels with a cond, so that ComfyUI crops it to the cond's area. A batch gets a list, which copies nothing."""

    def concat(self, others: list[Any]) -> list[Tensor]:
        return [each.cond for each in (self, *others)]


class Interceptor:
    """Takes the place of a context handler, which `calc_cond_batch` consults first and with the whole latent."""

    def __init__(self, options: Options, answer: Callable[[Request], list[Tensor]]) -> None:
        self.answer, self.displaced = answer, {key: options.get(key) for key in (CONTEXT_HANDLER, BATCH_FUNCTION)}

    def entries(self) -> Options:
        """To lay over the options. Skip-layer guidance splits a request, so that is taken before the split."""
        return {CONTEXT_HANDLER: self, BATCH_FUNCTION: self.displaced[BATCH_FUNCTION] and self.batch_function}

    def should_use_context(self, *args: Any, **kwargs: Any) -> bool:
        return True

    def execute(self, _: Any, model: Any, conds: Any, x: Tensor, sigma: Tensor, options: Options) -> list[Tensor]:
        return self.take(Request(model, conds, x, sigma, options))

    def batch_function(self, args: dict[str, Any]) -> list[Tensor]:
        inputs = (args[key] for key in ("model", "conds", "input", "sigma", "model_options"))
        return self.take(replace(Request(*inputs), function=self.displaced[BATCH_FUNCTION]))

    def take(self, request: Request) -> list[Tensor]:
        with overlaid(request.options, self.displaced):
            return self.answer(request)
