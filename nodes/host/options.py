"""Model options: getting on with other packs' patches, and counting calls. Every edit is made on a copy."""

from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

Options = dict[str, Any]
FunctionWrapper = Callable[[Callable[..., Tensor], dict[str, Any]], Tensor]
KEY = "cfg_mp"
CONTEXT_HANDLER, FUNCTION_WRAPPER = "context_handler", "model_function_wrapper"
KV_CACHE = "KV_Attn_Input"  # the class of FluxKVCache's patch
STOCK_CACHES = ("easycache", "lazycache", "FluxKVCache", KV_CACHE)
POST_CFG = "sampler_post_cfg_function"


def name(patch: Any) -> str:
    return getattr(patch, "__qualname__", type(patch).__qualname__) if callable(patch) else ""


def is_cache(patch: Any) -> bool:
    """Caches have no common interface, but the functions with which they patch a model are named after them."""
    return "cache" in name(patch).lower() or name(patch) == KV_CACHE


def patches(options: Any) -> Iterator[Any]:
    if type(options) in (dict, list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from patches(value)
    elif callable(options):
        yield options


def without_caches(options: Any) -> Any:
    """For the projection's own calls, which a cache must neither see nor answer."""
    if type(options) is dict:
        return {key: without_caches(value) for key, value in options.items() if not is_cache(value)}
    if type(options) is list:
        return [without_caches(value) for value in options if not is_cache(value)]
    return options


def hides_skipped_calls(options: Options) -> bool:
    """Whether another pack's cache is on. It may answer from inside the network, where calls cannot be counted."""
    return any(is_cache(patch) and not name(patch).startswith(STOCK_CACHES) for patch in patches(options))


def keeps_negative(options: Options, of_model: Options) -> bool:
    """Whether the sampler has added a hook that keeps the negative, as cfg_pp samplers do to step along it."""
    return bool(options.get("disable_cfg1_optimization")) and options.get(POST_CFG) != of_model.get(POST_CFG)


def needs_one_batch(options: Options) -> bool:
    """NAG mixes the two branches inside the network, and FluxKVCache stores them by their place in the batch."""
    found = options.get("transformer_options", {}).get("patches", {})
    return "attn1_output_patch" in found or KV_CACHE in map(name, patches(found))


def inner_wrapper(options: Options) -> FunctionWrapper:
    """The function wrapper in these options, or one that just calls the model."""
    return options.get(
        FUNCTION_WRAPPER, lambda apply_model, args: apply_model(args["input"], args["timestep"], **args["c"])
    )


class CallCounter:
    """Counts model calls, which are the conds that go through the network."""

    def __init__(self) -> None:
        self.calls = 0

    def attach(self, options: Options) -> Options:
        inner, cache = inner_wrapper(options), options.get("transformer_options", {}).get("easycache")
        may_skip = cache is not None and "easycache_forward_wrapper" in map(name, patches(options))

        def count(apply_model: Callable[..., Tensor], args: dict[str, Any]) -> Tensor:
            output = inner(apply_model, args)
            self.calls += 0 if may_skip and cache.skip_current_step else len(args["cond_or_uncond"])
            return output

        return {**options, FUNCTION_WRAPPER: count}
