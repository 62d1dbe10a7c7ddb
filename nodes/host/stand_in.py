"""Objects that a sampler takes for ComfyUI's own, but whose calls come to the pack."""

from collections.abc import Callable
from typing import Any


class StandIn:
    """Reads through to a real object, keeps what is written to it, and is called in its place."""

    def __init__(self, real: Any, call: Callable[..., Any], **replaced: Any) -> None:
        vars(self).update(replaced, _real=real, _call=call)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)


class Proxy(StandIn):
    """Writes through as well, because samplers set attributes that the real model reads."""

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._real, name, value)
