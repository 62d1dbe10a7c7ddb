"""Model options: our own wrappers, and getting on with other packs' patches. Every edit is made on a copy."""

from collections.abc import Callable
from typing import Any

from comfy.model_patcher import create_model_options_clone
from comfy.patcher_extension import WrappersMP

Options = dict[str, Any]
KEY = "cfg_mp"
STOCK_CACHES = {"easycache", "lazycache"}


def wrappers(options: Options) -> dict[str, dict[Any, list[Callable[..., Any]]]]:
    return options.setdefault("transformer_options", {}).setdefault("wrappers", {})


def with_wrapper(options: Options, kind: str, wrapper: Callable[..., Any]) -> Options:
    """Options in which `wrapper` is the pack's one wrapper of that kind, and the outermost."""
    options = create_model_options_clone(options)
    others = {key: value for key, value in wrappers(options).get(kind, {}).items() if key != KEY}
    wrappers(options)[kind] = {KEY: [wrapper], **others}
    return options


class CallCounter:
    """Counts branch evaluations, which is what the pack calls model calls."""

    def __init__(self) -> None:
        self.calls = 0

    def __call__(self, executor: Any, model: Any, conds: list[Any], *args: Any, **kwargs: Any) -> Any:
        self.calls += sum(branch is not None for branch in conds)
        return executor(model, conds, *args, **kwargs)

    def attach(self, options: Options) -> Options:
        return with_wrapper(options, WrappersMP.CALC_COND_BATCH, self)


def raw_options(options: Options, counter: CallCounter) -> Options:
    """Options for the projection's own calls, which a step cache must neither see nor answer."""
    options = counter.attach(options)
    for by_key in wrappers(options).values():
        for key in STOCK_CACHES:
            by_key.pop(key, None)
    return options


def guided_branches_are_raw(options: Options) -> bool:
    """False when a cache may answer a guided call, or skip-layer or attention guidance (NAG) alters its branches."""
    transformer = options.get("transformer_options", {})
    return not (
        "easycache" in transformer
        or "sampler_calc_cond_batch_function" in options
        or "attn1_output_patch" in transformer.get("patches", {})
    )


def foreign_caches(options: Options) -> list[str]:
    """Names that suggest another pack's step cache."""
    transformer = options.get("transformer_options", {})
    names = {*options, *transformer, *(key for by_key in transformer.get("wrappers", {}).values() for key in by_key)}
    return sorted(name for name in map(str, names - STOCK_CACHES) if "cache" in name.lower())
