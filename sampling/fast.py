"""The same projection from one residual per step: predict, evaluate, correct.

Within a step the operator is almost linear, so K iterations move the latent a predictable number of residuals.
Earlier steps predict that move. The guided call is made most of the way along it, and doubles as the first half of a
true residual there. That residual then sets the move. Probe steps spend two more calls on a second residual, whose
secant gives the slope from which the real solver, safeguard included, works out the number.
"""

import math

import torch
from torch import Tensor

from .operators import Model, Step, first_half, first_residual, longest_move, second_half
from .outcome import Outcome, settle
from .safeguard import held_back
from .settings import Settings
from .solver import Solution, solve
from .vectors import dot, norm

LEAD = 0.8  # share of the predicted move at which to evaluate: between the iterates' mean and the guided step's 1
TREND = 0.5  # share of the residual's last change that is expected to repeat
# Exact iterates centre nearer to x than z does, so the move recalls a residual from further back. Both constants are
# tuned on the SD3 miniature, so that the gap shrinks no less than in exact mode.
PROBE_RECALL = 0.7  # the share given to a probe's residual at x
STEP_LENGTH = 4.0  # how many residuals behind x the previous step's residual is taken to lie


class Fast:
    """Holds one run's history."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.history: list[Tensor] = []  # the last two residuals as velocities, newest first
        self.top_speed: Tensor | float = math.inf  # the last step's longest move, as a velocity

    def __call__(self, step: Step, model: Model, x: Tensor) -> tuple[Tensor, Tensor, Outcome]:
        """The projection's move, and the guided prediction for x + move."""
        stride = step.reach * step.scale
        if step.restart:
            self.history.clear()
            self.calibrate(torch.zeros_like(norm(x)), torch.zeros_like(norm(x)))
        if step.probe:
            expected, longest = first_residual(step, model, x)
            expected.masked_fill_(~norm(expected).isfinite(), 0.0)
        else:
            expected = model.confine(torch.lerp(self.history[-1], self.history[0], 1 + TREND).mul_(stride))
            longest = self.top_speed * stride
        del self.history[1:]

        lead = LEAD * self.length_within(longest, norm(expected))
        z = torch.addcmul(x, lead, expected)
        guided, denoised = model.guide_and_denoise(step.first, z)
        found = first_half(step, model, z, denoised)
        del denoised  # latents are large, so each goes as soon as it can
        longest = longest_move(step, found)
        self.top_speed = longest / stride
        second_half(step, model, z, found)
        del z
        if isinstance(longest, Tensor):
            longest = held_back(longest, expected, found)
        if step.probe:
            self.measure(expected, (found - expected) / lead)

        # The residual at x, were the operator linear between there and z.
        start = torch.addcmul(found, (self.slope * lead).clamp(-1, 0.5), expected, value=-1)
        # Its stiffest parts, which do most to close the gap, have decayed by z. An earlier residual still has them.
        if step.probe:
            start.lerp_(expected, PROBE_RECALL)
        else:
            start.lerp_(torch.mul(self.history[0], stride, out=expected), lead.abs() / (lead.abs() + STEP_LENGTH))
        model.confine(start)
        unit = norm(start) * (norm(found) > 0)
        length = self.length_within(longest, unit)
        move, outcome = settle(Solution(start.mul_(length), unit, self.guarded | (length < self.length)))
        self.history.insert(0, found.div_(stride).masked_fill_(outcome.dropped, 0.0))
        return move, guided, outcome

    def length_within(self, longest: Tensor | float, unit: Tensor) -> Tensor:
        """The number of residuals to move, where each has the norm `unit`."""
        return self.length.clamp(max=(longest / unit).nan_to_num(0.0))

    def measure(self, direction: Tensor, change: Tensor) -> None:
        """Take the slope from the residual's `change` over one step of `direction`."""
        square = dot(direction, direction)
        along = dot(change, direction) / square
        across = (dot(change, change) / square - along**2).clamp(min=0).sqrt()
        self.calibrate(along.nan_to_num(0, 0, 0), across.nan_to_num(0, 0, 0))

    def calibrate(self, along: Tensor, across: Tensor) -> None:
        """Run the solver in the plane of the residual and its change, where the first residual is (1, 0)."""
        slope = torch.stack([along.flatten(), across.flatten()], dim=1)
        first = torch.eye(1, 2, device=slope.device).expand_as(slope)
        solution = solve(self.settings, lambda: (first, math.inf), lambda m: torch.addcmul(first, m[:, :1], slope))
        self.slope = along
        self.length = solution.move[:, 0].reshape_as(along).nan_to_num(0, 0, 0)
        self.guarded = solution.guarded.reshape_as(along)
