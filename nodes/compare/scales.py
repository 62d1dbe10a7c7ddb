"""A guider's scale as a user sets it: its cfg, or the guidance input of a model such as Flux-dev."""

import copy
from typing import Any

from ...sampling.settings import Settings, Unconditional
from ..host.branches import at_cfg_1, stated_scales
from ..host.conds import has_guidance_input


def scale_name(guider: Any, settings: Settings) -> str:
    """The scale that the projection adds to."""
    has_input = has_guidance_input(guider.model_patcher.model)
    embedded = has_input and at_cfg_1(guider) and settings.unconditional is not Unconditional.NEGATIVE
    return "guidance" if embedded else "cfg"


def single_cfg(guider: Any) -> float | None:
    """None for a guider with two scales or a list of them."""
    first, *others = stated_scales(guider)
    return first if isinstance(first, int | float) and not others else None


def with_scale(guider: Any, name: str, value: float) -> Any:
    """A copy of the guider."""
    changed = copy.copy(guider)
    if name == "cfg":
        changed.cfg = value
    else:
        positive = [cond | {"guidance": value} for cond in guider.original_conds["positive"]]
        changed.original_conds = guider.original_conds | {"positive": positive}
    return changed
