"""Which settings won, or that the sample cannot tell."""

from typing import NamedTuple

from scipy.stats import binomtest
from torch import Tensor

LEVEL = 0.05  # the chance of calling any winner or loser among arms that are all as good


class Entrant(NamedTuple):
    label: str
    plain: bool
    calls: float
    right: Tensor  # in percent, by prompt


def outcome(one: Entrant, other: Entrant, comparisons: int) -> int:
    """1 if `one` is better, -1 if it is worse, and 0 if the sample cannot tell.

    An exact sign test on the prompts where they differ, which unlike the bootstrap holds for a few prompts too.
    """
    difference = one.right - other.right
    ahead, behind = int((difference > 0).sum()), int((difference < 0).sum())
    if (ahead - behind) * difference.sum() <= 0 or binomtest(ahead, ahead + behind).pvalue > LEVEL / comparisons:
        return 0
    return 1 if ahead > behind else -1


def listed(entrants: list[Entrant], baseline: Entrant) -> str:
    return "; ".join(
        f"**{each.label}** ({(each.right - baseline.right).mean():+.1f} points, {each.calls:.0f} calls)"
        for each in entrants
    )


def conclusion(entrants: list[Entrant]) -> str:
    """The first entrant is the baseline."""
    baseline, *others = entrants
    if not others:
        return "Only plain sampling was run, so there is nothing to compare."
    ranked = sorted(others, key=lambda each: -float(each.right.mean()))
    won, lost = ([each for each in ranked if outcome(each, baseline, len(others)) == sign] for sign in (1, -1))
    sentences = []
    if won:
        sentences.append(f"Better than {baseline.label}: {listed(won, baseline)}.")
    if lost:
        sentences.append(f"Worse than {baseline.label}: {listed(lost, baseline)}.")
    if len(won) + len(lost) < len(others):
        which = "the other settings" if won or lost else "any of these settings"
        sentences.append(f"**This sample cannot tell** {which} from {baseline.label}. More prompts or seeds may.")
    # Raising the scale is free, so a win over the workflow's own is only half of the answer.
    best = max((each for each in entrants if each.plain), key=lambda each: float(each.right.mean()))
    if best is not baseline and (projected := [each for each in won if not each.plain]):
        beyond = [each for each in projected if outcome(each, best, len(others)) == 1]
        sentences.append(
            f"Also better than the best plain setting, {best.label}: {listed(beyond, best)}."
            if beyond
            else f"No CFG-MP setting is shown to be better than the best plain one, {best.label}."
        )
    return "\n\n".join(sentences)
