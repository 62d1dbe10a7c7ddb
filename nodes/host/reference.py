"""What the projection takes as its unconditional branch."""

from dataclasses import dataclass, replace

from ...sampling.operators import Branch
from ...sampling.settings import Unconditional
from .conds import embeds_guidance, scale_guidance
from .guiders import Layout, Source
from .refusal import Refusal


@dataclass(frozen=True)
class Reference:
    kind: Unconditional
    sources: dict[Branch, Source]

    def computed(self, calls: int) -> set[Branch]:
        """The branches that are among a guided prediction's `calls` model calls."""
        return set(Branch) if self.kind is Unconditional.NEGATIVE and calls > 1 else {Branch.COND}


def choose(layout: Layout, wanted: Unconditional) -> Reference | None:
    """None when `auto` finds no guidance of either kind."""
    cond = layout.cond
    if wanted is Unconditional.NEGATIVE or (wanted is Unconditional.AUTO and layout.guided):
        if layout.uncond is None:
            raise Refusal(
                "unconditional is 'negative prompt', but this guider has no negative to run",
                "Use CFGGuider (or DualModelGuider above cfg 1), choose 'auto'",
            )
        return Reference(Unconditional.NEGATIVE, {Branch.COND: cond, Branch.UNCOND: layout.uncond})
    if embeds_guidance(cond.model, cond.conds):
        uncond = replace(cond, conds=scale_guidance(cond.conds, 0.0))
        return Reference(Unconditional.ZERO_GUIDANCE, {Branch.COND: cond, Branch.UNCOND: uncond})
    if wanted is Unconditional.ZERO_GUIDANCE:
        raise Refusal(
            "unconditional is 'zero guidance', but this model has no guidance input, or its guidance is 0 or disabled",
            "Choose 'auto' or 'negative prompt'",
        )
    return None
