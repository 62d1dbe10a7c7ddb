"""Counting model calls, which are the conds that go through the network, and keeping ours apart from the guider's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import comfy.model_management
import torch
from torch import Tensor

from .options import (
    FUNCTION_WRAPPER,
    ApplyModel,
    FunctionWrapper,
    Options,
    inner_wrapper,
    known,
    name,
    patches,
    unwrapped,
    without_caches,
)


class Calls:
    """Those of one run."""

    def __init__(self, options: Options) -> None:
        found = [*patches(options)]
        self.count = 0
        self.hidden = any(known(patch).hides_calls for patch in found)
        self.known_cache = any(known(patch).remembers for patch in found)
        self.easycache = "easycache_forward_wrapper" in map(name, found)
        self.wrapper_caches = False  # the function wrapper has answered a call without the network
        self.tainted: set[tuple[int, ...]] = set()  # the branches of the calls of ours that it may have kept

    @property
    def cached(self) -> bool:
        """Whether the guider may be given an old answer."""
        return self.known_cache or self.wrapper_caches

    def for_guider(self, options: Options) -> FunctionWrapper:
        """The function wrapper to put in the guider's options."""
        easycache = options["transformer_options"]["easycache"] if self.easycache else None
        return self.counting(inner_wrapper(options), easycache, ours=False)

    @contextmanager
    def own(self, options: Options) -> Iterator[Options]:
        """Options for a call of the projection's own, after which patches such as ToMe draw stock's random numbers."""
        comfy.model_management.throw_exception_if_processing_interrupted()  # compiled models never check
        options, device = without_caches(options), comfy.model_management.get_torch_device()
        wrapper = unwrapped if self.wrapper_caches else inner_wrapper(options)
        options[FUNCTION_WRAPPER] = self.counting(wrapper, None, ours=True)
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            yield options

    def counting(self, wrapper: FunctionWrapper, easycache: Any, ours: bool) -> FunctionWrapper:
        def count(apply_model: ApplyModel, args: dict[str, Any]) -> Tensor:
            ran = False

            def network(*inputs: Any, **named: Any) -> Tensor:
                nonlocal ran
                ran = True
                return apply_model(*inputs, **named)

            # Some wrappers reach the model through the method that they are given.
            network.__self__ = getattr(apply_model, "__self__", None)  # type: ignore[attr-defined]
            output, branches = wrapper(network, args), tuple(args["cond_or_uncond"])
            if not ran:
                self.wrapper_caches = True
                if ours or branches in self.tainted:  # the answer may belong to another input
                    output = unwrapped(network, args)
            if not ours:
                self.tainted.discard(branches)
            elif wrapper is not unwrapped:
                self.tainted.add(branches)
            if ran and not (easycache and easycache.skip_current_step):
                self.count += len(branches)
            return output

        return count
