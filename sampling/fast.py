"""The same projection from one residual per step: predict, evaluate, correct.

Within a step the operator is almost linear, so K iterations move the latent a predictable number of residuals.
Earlier steps predict that move. The guided call is made most of the way along it, and doubles as the first half of a
true residual there. That residual then sets the move. Probe steps spend two more calls on a second residual, whose
secant gives the slope from which the real solver, safeguard included, works out the number.
"""

import math

import torch
from torch import Tensor

from .operators import Model, Opening, Step, first_half, opening
from .outcome import Outcome, settle
from .safeguard import held_back
from .settings import Settings
from .solver import Solution, solve
from .vectors import dot, norm

# The constants are tuned on the SD3 miniature, so that the gap shrinks no less than in exact mode.
LEAD = 0.8  # share of the predicted move at which to evaluate: between the iterates' mean and the guided step's 1
TREND = 0.5  # share of the residual's last change that is expected to repeat
PROBE_RECALL = 0.7  # the share of the move's direction that a probe's residual at x gives
STEP_LENGTH = 4.0  # how many residuals behind x the previous step's residual is taken to lie


class Fast:
    """Holds one run's history."""

    top_speed: Tensor  # the last step's longest move, as a velocity

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.history: list[Tensor] = []  # the last two residuals as velocities, newest first

    def __call__(self, step: Step, model: Model, x: Tensor) -> tuple[Tensor, Tensor, Outcome]:
        """The projection's move, and the guided prediction for x + move."""
        expected = self.predict(step, model, x)
        lead = LEAD * self.length_within(expected.longest, expected.unit)
        z = torch.addcmul(x, lead, expected.residual)
        guided, half = model.guide_and_denoise(step.first, z)
        half = first_half(step, model, z, half)  # latents are large, so each goes as soon as it can
        found = opening(step, model, z, half)
        del z
        if step.probe:
            self.measure(expected.residual, (found.residual - expected.residual) / self.full_lead)
        move, outcome = settle(self.correct(step, model, expected, found, lead))
        self.history.insert(0, found.residual.div_(step.stride).masked_fill_(outcome.dropped, 0.0))
        self.top_speed = found.longest / step.stride
        return move, guided, outcome

    def predict(self, step: Step, model: Model, x: Tensor) -> Opening:
        """The residual at x: measured on a probe step, else extrapolated from the two steps before."""
        if step.probe:
            residual, unit, longest = opening(step, model, x)
            residual.masked_fill_(~unit.isfinite(), 0.0)
            unit = unit.nan_to_num(0, 0)
        else:
            residual = model.confine(torch.lerp(self.history[-1], self.history[0], 1 + TREND).mul_(step.stride))
            unit, longest = norm(residual), self.top_speed * step.stride
        del self.history[1:]
        if step.restart:
            self.history.clear()
            self.calibrate(torch.zeros_like(unit), torch.zeros_like(unit))
        return Opening(residual, unit, longest)

    def correct(self, step: Step, model: Model, expected: Opening, found: Opening, lead: Tensor) -> Solution:
        """The move, from the residual `found` at `lead` expected residuals from x. It overwrites the expected one."""
        # The stiffest parts, which do most to close the gap, have decayed by there. An earlier residual still has them,
        # but counts only as far as it points the same way: fresh noise or a long step makes it stale.
        if step.probe:
            direction = expected.residual.lerp_(found.residual, 1 - PROBE_RECALL)
        else:
            earlier = torch.mul(self.history[0], step.stride, out=expected.residual)
            cosine = (dot(earlier, found.residual) / norm(earlier) / found.unit).nan_to_num(0, 0, 0).clamp(min=0)
            recall = cosine**2 * self.full_lead.abs() / (self.full_lead.abs() + STEP_LENGTH)
            direction = earlier.lerp_(found.residual, 1 - recall)
        model.confine(direction)
        # The norm at x is the mean of the prediction and of the finding with its decay undone.
        unit = (found.unit + (1 - (self.slope * lead).clamp(-1, 0.5)) * expected.unit) / 2 * (found.unit > 0)
        length = self.length_within(held_back(found.longest, expected.unit, found.unit), unit)
        return Solution(direction.mul_(length * unit / norm(direction)), unit, self.guarded | (length < self.length))

    def length_within(self, longest: Tensor, unit: Tensor) -> Tensor:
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
        start = Opening(first, first[:, :1], first[:, :1] * math.inf)
        solution = solve(self.settings, lambda: start, lambda m: torch.addcmul(first, m[:, :1], slope))
        self.slope = along
        self.length = solution.move[:, 0].reshape_as(along).nan_to_num(0, 0, 0)
        # The safeguard cuts the lead where the operator is steepest, so the residual decays as over an uncut one.
        self.full_lead = LEAD * self.length
        self.guarded = solution.guarded.reshape_as(along)
