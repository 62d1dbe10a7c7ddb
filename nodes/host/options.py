"""Model options: what other packs' patches in them do, and putting ours beside them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor

from .known import PATCHES, Patch

type Options = dict[str, Any]
type ApplyModel = Callable[..., Tensor]
type FunctionWrapper = Callable[[ApplyModel, dict[str, Any]], Tensor]

CONTEXT_HANDLER, FUNCTION_WRAPPER = "context_handler", "model_function_wrapper"
POST_CFG, KEEP_NEGATIVE = "sampler_post_cfg_function", "disable_cfg1_optimization"


@contextmanager
def overlaid(options: Options, entries: Options) -> Iterator[Options]:
    """The same dictionary, since patches keep their state in it, with these entries for a while. None removes one."""

    def put(key: str, value: Any) -> None:
        if value is None:
            options.pop(key, None)
        else:
            options[key] = value

    before = {key: options.get(key) for key in entries}
    for key, value in entries.items():
        put(key, value)
    try:
        yield options
    finally:
        for key, value in before.items():
            if options.get(key) is entries[key]:  # else a patch has replaced it meanwhile
                put(key, value)


def name(patch: Any) -> str:
    if isinstance(patch, partial):
        return name(patch.func)
    return getattr(patch, "__qualname__", type(patch).__qualname__) if callable(patch) else ""


def known(patch: Any) -> Patch:
    plain = name(patch).lower().replace("_", "")
    return next((traits for part, traits in PATCHES.items() if part in plain), Patch())


def patches(options: Any) -> Iterator[Any]:
    if type(options) in (dict, list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from patches(value)
    elif callable(options):
        yield options


def without_caches(options: Any) -> Any:
    """A copy for the projection's own calls, which a cache must neither see nor answer."""
    if type(options) is dict:
        return {key: without_caches(value) for key, value in options.items() if not known(value).remembers}
    if type(options) is list:
        return [without_caches(value) for value in options if not known(value).remembers]
    return options


def pairs_branches(options: Options) -> bool:
    """Whether a patch reads the negative inside the network, as NAG and SAG do.

    Such a patch has ComfyUI run the negative even at cfg 1. One that does not, such as ToMe, copes without it.
    """
    inside = options.get("transformer_options", {})
    found = [*patches(inside.get("patches")), *patches(inside.get("patches_replace"))]
    return bool(found and options.get(KEEP_NEGATIVE)) or any(known(patch).pairs_branches for patch in found)


def inner_wrapper(options: Options) -> FunctionWrapper:
    """The function wrapper in these options, or one that just calls the model."""
    return options.get(FUNCTION_WRAPPER) or unwrapped


def unwrapped(apply_model: ApplyModel, args: dict[str, Any]) -> Tensor:
    return apply_model(args["input"], args["timestep"], **args["c"])
