"""The safeguard: add guidance only as far as the budget allows, and only where more guidance can help.

To first order, a projection of L residuals adds b = L * step_fraction to cfg. b is decided for each row from
q = |v_c - v_u| / |v_c|, so neither the latent's size nor the step count enters.
"""

from enum import Enum, auto

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .model import Model, dot, norm, ratio
from .schedule import Step
from .settings import Settings, Unconditional

DRIFT = 0.4  # the most that the operator's reach may be, in units of q s (1 - s)
NO_GAP = 1e-4  # a q below this is rounding
NO_CFG = 1e-3  # a cfg this near to 1 is rounding
WORTH_A_CALL = 0.1  # the least share by which embedded guidance must be able to grow
SAME_WORD = 0.8  # the least cosine between two encodings of one word


class Objection(Enum):
    """Why nothing may be added, whatever the gap is."""

    BELOW_1 = auto()  # the user asks for less of the prompt
    NEAR_NEGATIVE = auto()  # the gap points past the prompt
    HIGH_GUIDANCE = auto()  # what could be added is not worth its model calls


def objection(settings: Settings, model: Model) -> Objection | None:
    if not settings.safeguard:
        return None
    if model.cfg is not None and torch.as_tensor(model.cfg * model.g < 1).all():
        return Objection.BELOW_1
    if model.near_negative:
        return Objection.NEAR_NEGATIVE
    if model.g > 1 and max(settings.most, Settings().most) < WORTH_A_CALL * model.g:
        return Objection.HIGH_GUIDANCE
    return None


def differ_in_one_word(prompt: Tensor, negative: Tensor) -> bool:
    """Of two encoded texts, (tokens, width): whether each has at most one token that the other has not.

    Counting the tokens that differ keeps padding, templates and an edit model's picture from deciding.
    """
    prompt, negative = (text[text.any(dim=1)].float() for text in (prompt, negative))  # zeros are padding
    if min(len(prompt), len(negative)) < 3 or prompt.shape[1] != negative.shape[1] or torch.equal(prompt, negative):
        return False  # equal texts differ in something else, such as a picture or the network
    centre = torch.cat([prompt, negative]).mean(dim=0)
    alike = normalize(prompt - centre) @ normalize(negative - centre).T > SAME_WORD
    dropped, brought = (int((~alike.any(dim)).sum()) for dim in (1, 0))
    return dropped == brought <= 1


def relative_gap(v_c: Tensor, gap: Tensor) -> Tensor:
    """q. It is 0 where nothing may move."""
    return ratio(norm(gap), norm(v_c))


def ceiling(settings: Settings, model: Model, q: Tensor) -> Tensor:
    """The cfg at which guidance pushes by the whole budget. Embedded guidance g has already pushed by 1 - 1/g gaps."""
    return settings.safeguard_budget / q + 1 / model.g


def unguided(settings: Settings, model: Model, q: Tensor, w: Tensor) -> Tensor:
    """The rows that the guider leaves at cfg 1, or that the user has put below it. Without a gap, w means nothing."""
    at_1 = ((w - 1).abs() < NO_CFG) & (q > NO_GAP)
    if not model.free or settings.unconditional is Unconditional.NEGATIVE:
        at_1 = torch.zeros_like(at_1)
    if not settings.safeguard:
        return at_1
    return at_1 | ((w if model.cfg is None else model.cfg) < 1 - NO_CFG)


def added(settings: Settings, model: Model, step: Step, q: Tensor, w: Tensor) -> Tensor:
    """b. With embedded guidance one gap is worth g, so the most that may be added to that guidance is b / g gaps.

    A long step overshoots, and leaves little noise in which later steps can mend that. So b shrinks by s_next / s.
    """
    if not step.projected:
        return torch.zeros_like(q)
    b = torch.full_like(q, settings.most)
    if settings.safeguard:
        room = (ceiling(settings, model, q) - w * model.gain).clamp(min=0)
        b = torch.where(q > NO_GAP, room.minimum(b / model.g) * (1 - step.h / step.s), 0.0)
    return b.masked_fill(unguided(settings, model, q, w), 0.0)


def reach(settings: Settings, step: Step, q: Tensor) -> Tensor:
    """How far the operator's first half goes.

    Even where both branches agree, G drifts: it shrinks the noise by about reach / s, and a feature that has settled by
    (reach / (1 - s))^2. That drift fades the picture.
    """
    if not settings.safeguard:
        return torch.full_like(q, step.a)
    return (DRIFT * q * step.s * max(1 - step.s, 0)).clamp(max=step.a)


def forwards(alpha: Tensor) -> Tensor:
    """An older iterate's weight in Anderson's step. Above 1 it would turn the latent back, so it is left out."""
    return torch.where(alpha > 1, 0.0, alpha)


def shortened(plain: Tensor, step: Tensor, radius: Tensor) -> Tensor:
    """plain + theta step, with the largest theta up to 1 that keeps its norm within `radius`.

    `plain` is the iterate without mixing and `step` is what Anderson adds to it. Scaling their sum instead would let
    each iteration magnify the last one's error in direction.
    """
    along, square = dot(plain, step), dot(step, step)
    room = (radius**2 - dot(plain, plain)).clamp(min=0)
    theta = (((along**2 + square * room).sqrt() - along) / square).nan_to_num(0).clamp(max=1)
    z = torch.addcmul(plain, theta, step)
    return z * (radius / norm(z)).nan_to_num(1).clamp(max=1)  # for a residual that has grown
