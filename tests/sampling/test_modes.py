from dataclasses import dataclass, replace
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sampling.algorithms import G, H
from sampling.driver import Driver, raised
from sampling.model import Guided
from sampling.safeguard import differ_in_one_word
from sampling.schedule import Coordinates, Schedule
from sampling.settings import Mode, Operator, Settings, Unconditional
from support.graphs import randn

modes = st.sampled_from([Mode.FAST, Mode.EXACT])
UNGUARDED = Settings(anderson=False, safeguard=False)


@dataclass
class Gaussians:
    """Exact velocities for a conditional Gaussian inside a wider unconditional one. `apart` scales the difference."""

    x: torch.Tensor
    s: float
    w: float = 2.0
    g: float = 1.0
    apart: float = 0.3
    free: bool = True
    calls: int = 0
    k = gain = 1.0
    near_negative = False

    @property
    def cfg(self):
        return self.w

    def velocity(self, z, apart):
        self.calls += 1
        t, mean, variance = 1 - self.s, apart, 2 / (1 + apart)
        gain = t * variance / (t**2 * variance + self.s**2)
        return (gain * (self.x + z) + mean * (1 - gain * t) - self.x - z) / self.s

    def v_c(self, z):
        return self.velocity(z, self.apart)

    def v_u(self, z):
        return self.velocity(z, 0.0)

    def guided(self, z, y, gap=None):
        return Guided(v_c := self.v_c(y), v_c - self.v_u(z) if gap is None else gap)

    def confine(self, move):
        return move


def schedule_of(settings, sigmas):
    return Schedule(settings, Coordinates.FLOW, sigmas, lambda percent: 1 - percent)


def sample(settings, x, steps=20, last=14, function=None, at=Gaussians, prompts=lambda s: None, **model):
    """The latent after some Euler steps, with each step's outcome and calls."""
    sigmas, outcomes, calls = [1 - i / steps for i in range(last + 1)], [], []
    driver, schedule = Driver(settings, function), schedule_of(replace(settings, end_percent=1.0), sigmas)
    for s, following in pairwise(sigmas):
        level, step = at(x, s, **model), schedule.at(s)
        projection = driver.project(level, step, prompts(s))
        velocity, outcome = driver.finish(level, step, projection, guidance := (level.w - 1) * projection.guided.gap)
        x = x + (s - following) * (projection.guided.v_c + guidance + velocity)
        outcomes.append(outcome)
        calls.append(level.calls)
    return x, outcomes, calls


@given(st.floats(0.1, 1), st.floats(0.001, 0.05))
def test_the_operators_are_the_paper_s(s, a):
    model, z = Gaussians(randn(2, 5).double(), s), randn(2, 5, seed=2).double()
    back, forth = z - a * model.v_u(z), z + a * model.v_c(z)
    assert torch.allclose(z + G(model, z, a, a), back + a * model.v_c(back))
    assert torch.allclose(z + H(model, z, a, a), forth - a * model.v_u(forth))


@given(st.integers(1, 4), st.floats(0.1, 1), st.floats(0, 5).filter(lambda w: abs(w - 1) > 0.01))
def test_without_the_safeguard_exact_is_algorithm_1(count, fraction, w):
    x = wanted = randn(2, 16).double()
    for s in (1 - i / 10 for i in range(6)):
        for _ in range(count):
            y = wanted - fraction / 10 * Gaussians(wanted, s).v_u(0)
            wanted = y + fraction / 10 * Gaussians(y, s).v_c(0)
        wanted = wanted + torch.lerp(Gaussians(wanted, s).v_u(0), Gaussians(wanted, s).v_c(0), w) / 10
    settings = replace(UNGUARDED, mode=Mode.EXACT, iterations=count, step_fraction=fraction)
    assert torch.allclose(sample(settings, x, 10, 6, w=w)[0], wanted, atol=1e-5)


@given(st.integers(1, 4), st.sampled_from(Operator), st.floats(1.01, 3), st.booleans())
def test_fast_follows_exact_in_two_calls_a_step_and_raised_cfg_does_not(count, operator, w, safeguard):
    x, settings = randn(2, 64), Settings(count, False, operator=operator, safeguard=safeguard, safeguard_budget=2)
    (fast, outcomes, calls), exact = sample(settings, x, w=w), sample(replace(settings, mode=Mode.EXACT), x, w=w)[0]
    plain = sample(settings, x, function=raised(), w=w)[0]
    control = sample(settings, x, function=raised(lambda step: outcomes[step.number].added), w=w)[0]
    assert calls == [2] * 14 and (fast - exact).norm() < 0.15 * (plain - exact).norm()
    assert (fast - exact).norm() < 0.3 * (control - exact).norm()


class Turning(Gaussians):
    """Velocities that are linear in the level and the same everywhere, with a gap that halves on the way to 0."""

    def velocity(self, z, apart):
        self.calls += 1
        self.points = [*getattr(self, "points", []), z]
        return (1 + apart * (1 + self.s) * torch.tensor([[1.0, -1.0]])).expand_as(z)


def test_fast_evaluates_most_of_the_way_along_the_predicted_move():
    levels = []
    sample(UNGUARDED, torch.zeros(1, 2), last=3, at=lambda x, s: levels.append(Turning(x, s)) or levels[-1])
    y, z = levels[-1].points
    assert torch.allclose(z, 0.9 * 1.5 * 0.05 * 0.3 * 1.95 * torch.tensor([1.0, -1.0]))
    assert torch.allclose(y - z, torch.tensor(-0.025 * 1.5 / 3.5), rtol=0.06)  # v_u is 1, as predicted from D_u


@pytest.mark.parametrize(("operator", "first"), [(Operator.G, 0.0), (Operator.H, 1.0)])
def test_fast_parts_the_branches_along_the_velocity_of_the_operator_s_first_half(operator, first):
    levels, settings = [], replace(UNGUARDED, operator=operator)
    sample(settings, torch.zeros(1, 2), 200, 5, at=lambda x, s: levels.append(Turning(x, s)) or levels[-1])
    y, z = levels[-1].points
    assert torch.cosine_similarity(z - y, levels[-1].velocity(z, 0.3 * first)) > 0.999


@pytest.mark.parametrize("mode", [Mode.FAST, Mode.LEAN])
def test_a_new_prompt_starts_afresh(mode):
    levels = []

    def at(x, s):
        levels.append(Turning(x, s, apart=0.3 if s > 0.52 else -0.3))
        return levels[-1]

    sample(replace(UNGUARDED, mode=mode), torch.zeros(1, 2), at=at, prompts=lambda s: s > 0.52)
    assert levels[9].points[0].any() and levels[10].calls == 2 and not any(z.any() for z in levels[10].points)


@given(st.integers(10, 60), st.floats(1.5, 8), st.floats(0.1, 1), st.booleans())
def test_lean_keeps_fast_s_result_in_fewer_calls(steps, w, apart, safeguard):
    x, inputs = randn(2, 64), {"steps": steps, "last": steps - 1, "w": w, "apart": apart}
    lean, fast = (sample(Settings(mode=mode, safeguard=safeguard), x, **inputs) for mode in (Mode.LEAN, Mode.FAST))
    assert sum(lean[2]) < sum(fast[2]) and (lean[0] - fast[0]).norm() < 0.05 * fast[0].norm()


def test_lean_skips_nothing_where_the_gap_jumps():
    def jumping(x, s):
        return Gaussians(x, s, w=4.0, apart=0.5 * (-1) ** round(20 * s))

    assert sample(Settings(mode=Mode.LEAN), randn(2, 64), at=jumping)[2] == [2] * 14


def test_lean_takes_back_the_error_of_the_calls_that_it_left_out():
    """A gap that grows evenly is forecast too low, at every call."""

    class Growing(Turning):
        def velocity(self, z, apart):
            return super().velocity(z, apart * (2 - self.s) / (1 + self.s))

    def run(mode, last):
        return sample(
            Settings(mode=mode, safeguard_budget=0.01), torch.zeros(1, 2), 20, last, at=Growing, w=4.0, apart=1.0
        )

    calls = run(Mode.LEAN, 19)[2]
    real = calls.index(2, calls.index(1))  # the first real call after one that was left out
    before, after = ((run(Mode.LEAN, n)[0] - run(Mode.FAST, n)[0]).norm() for n in (real, real + 1))
    assert after < 0.6 * before  # without that, it would be as large


@given(st.floats(1.01, 12), st.floats(0.05, 1), st.floats(0.05, 1), st.integers(1, 32), modes)
def test_the_safeguard_fills_the_budget_and_never_lowers_cfg(w, apart, budget, count, mode):
    x, settings = randn(2, 64), Settings(count, anderson=False, mode=mode, safeguard_budget=budget)
    v_c, v_u = Gaussians(x, 1.0, apart=apart).v_c(0), Gaussians(x, 1.0).v_u(0)
    room = budget * v_c.norm(dim=1) / (v_c - v_u).norm(dim=1) - (w - 1)
    (outcome,) = sample(settings, x, 1000, 1, w=w, apart=apart)[1]
    assert torch.allclose(outcome.added.flatten(), room.clamp(0, count / 2), rtol=0.05, atol=1e-3)


@given(st.floats(1, 20), modes)
def test_embedded_guidance_counts_against_the_budget_and_gains_at_most_what_cfg_would(g, mode):
    x, settings = randn(2, 64), Settings(anderson=False, mode=mode)
    (outcome,) = sample(settings, x, 1000, 1, w=1.0, g=g, free=False)[1]
    wanted = (0.3 * g / outcome.q + 1 - g).clamp(0, 1.5)
    assert torch.allclose(outcome.added, wanted, rtol=0.05, atol=1e-3) and torch.allclose(outcome.cfg, torch.tensor(g))


@given(st.integers(2, 8))
def test_a_long_step_gets_less(steps):
    (outcome,) = sample(Settings(safeguard_budget=10), randn(2, 64), steps, 1)[1]
    assert torch.allclose(outcome.added, torch.tensor(2 * (1 - 1 / steps)))


@given(st.floats(0, 0.003), modes)
def test_where_the_branches_nearly_agree_only_the_safeguard_keeps_the_picture(apart, mode):
    x, settings = randn(2, 64), Settings(anderson=False, mode=mode)
    plain = sample(settings, x, 8, 5, raised(), apart=apart)[0]
    guarded, free = (sample(replace(settings, safeguard=on), x, 8, 5, apart=apart)[0] for on in (True, False))
    assert (guarded - plain).norm() <= 3 * apart * plain.norm() and (free - plain).norm() > 0.015 * plain.norm()


def test_a_call_of_its_own_is_saved_only_while_there_is_nothing_to_add():
    def shrinking(x, s, **rest):
        return Turning(x, s, w=1.0, g=4.0, apart=0.6 * s**3, **rest)

    saving, every = (
        sample(Settings(unconditional=Unconditional.NEGATIVE), torch.zeros(1, 2), at=shrinking, free=free)
        for free in (False, True)
    )
    assert saving[2][:2] == [2, 1] and saving[2][-3:] == [2, 2, 2]
    assert [bool(o.added) for o in saving[1]] == [bool(o.added) for o in every[1]]


@given(st.integers(0, 1000), st.integers(3, 30), st.integers(0, 300), st.integers(0, 50), st.floats(0, 20))
def test_one_changed_word_is_told_whatever_the_encoder_puts_around_it(seed, words, template, padding, common):
    shared, prompt, other = (
        common + randn(count, 256, seed=3 * seed + i) for i, count in enumerate((template, words, words))
    )

    def encoded(text):
        return torch.cat([shared, text, torch.zeros(padding, 256)])

    changed = torch.cat([other[:1], prompt[1:] + 0.1 * randn(words - 1, 256)])
    assert differ_in_one_word(encoded(prompt), encoded(changed))
    for negative in (other, prompt[:0], prompt, torch.cat([other[:2], prompt[2:]])):
        assert not differ_in_one_word(encoded(prompt), encoded(negative))


@given(st.integers(2, 30), st.floats(0.05, 0.95), st.floats(0, 0.99))
def test_a_call_belongs_to_its_step_and_adjoining_ranges_share_none(steps, middle, part):
    sigmas = [1 - i / steps for i in range(steps + 1)]
    early = schedule_of(replace(UNGUARDED, end_percent=middle), sigmas)
    late = schedule_of(replace(UNGUARDED, start_percent=middle, end_percent=1.0), sigmas)
    for number, s in enumerate(sigmas[:-1]):
        first, second = (each.at(s - part / steps) for each in (early, late))
        assert first.number == number and first.projected != second.projected
        assert early.at(float(torch.tensor(s).nextafter(torch.tensor(2.0)))).number == number
    assert late.at(0.0) is None


def test_the_authors_change_from_h_to_g_below_0_95():
    schedule = schedule_of(Settings(operator=Operator.H_THEN_G), sigmas := [1.0, 0.95, 0.949, 0.5])
    assert [schedule.at(s).uses_H for s in sigmas[:-1]] == [True, True, False]
