"""Samplers that step along the negative, as CFG++ does.

They get it through a hook. So do samplers that never use it, which is why its use is watched.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch._C import DisableTorchFunctionSubclass

from .options import KEEP_NEGATIVE, POST_CFG, Options

type Hook = Callable[[dict[str, Any]], Tensor]

LOOKING = ("__get__", "size", "dim", "numel", "__len__")


class Negative(Tensor):
    """A prediction that tells when something is computed from it."""

    on_use: Callable[[], None]

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ not in LOOKING:
            for argument in (*args, *(kwargs or {}).values()):
                for each in argument if isinstance(argument, list | tuple) else [argument]:
                    if isinstance(each, Negative):
                        each.on_use()
        with DisableTorchFunctionSubclass():
            return function(*args, **kwargs or {})


class SamplerHooks:
    """The post-cfg hooks that a sampler adds to the model's, over one run."""

    def __init__(self, of_model: Options) -> None:
        self.of_model = list(of_model.get(POST_CFG, []))
        self.negative_used: bool | None = None  # not known before the sampler has taken a step

    def steps_along_negative(self, options: Options) -> bool:
        """Until it is known, a sampler that asks for it through a hook is taken to, since less is then added."""
        asks = bool(options.get(KEEP_NEGATIVE)) and any(map(self.is_added, options.get(POST_CFG, [])))
        return asks and self.negative_used is not False

    def is_added(self, hook: Hook) -> bool:
        return not any(hook is own for own in self.of_model)

    def entries(self, options: Options, handed: list[Tensor]) -> Options:
        """To lay over one call's options. The hooks get copies of the branches, put in `handed` to be shifted."""

        def copying(hook: Hook) -> Hook:
            def with_copies(args: dict[str, Any]) -> Tensor:
                if args["uncond_denoised"] is None:
                    return hook(args)
                handed.extend(copies := [args["cond_denoised"].clone(), args["uncond_denoised"].clone()])
                return hook(args | {"cond_denoised": copies[0], "uncond_denoised": self.watched(copies[1])})

            return with_copies

        hooks = options.get(POST_CFG, [])
        if not any(map(self.is_added, hooks)):
            return {}
        return {POST_CFG: [copying(hook) if self.is_added(hook) else hook for hook in hooks]}

    def watched(self, negative: Tensor) -> Tensor:
        if self.negative_used:
            return negative
        self.negative_used, view = False, negative.as_subclass(Negative)
        view.on_use = lambda: setattr(self, "negative_used", True)
        return view
