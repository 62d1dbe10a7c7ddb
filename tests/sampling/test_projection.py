import math
from dataclasses import dataclass

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from sampling.flow import Coordinates
from sampling.operators import Branch, Step, residual
from sampling.plan import SigmaRange, extra_calls, plan
from sampling.projection import gap, projector
from sampling.safeguard import LEAST, MOST
from sampling.settings import Mode, Settings
from support.graphs import randn
from testbed.benchmark.memory import PeakMemory

firsts = st.sampled_from(Branch)
guidances = st.floats(0.2, 1) | st.floats(1, 30)


@dataclass
class Gaussians:
    """Exact denoisers for a narrow conditional Gaussian inside a wide unconditional one."""

    level: float
    scale: float = 1.0
    calls: int = 0
    mean: torch.Tensor | float = 1.0

    def denoise(self, branch, z):
        self.calls += 1
        mean, variance = (self.mean, 0.25) if branch is Branch.COND else (0.0, 2.0)
        t = 1 - self.level
        gain = t * variance / (t**2 * variance + self.level**2)
        return z.mul(gain / self.scale).add_(mean * (1 - gain * t))

    def guide(self, z):
        return self.denoise(Branch.UNCOND, z).lerp_(self.denoise(Branch.COND, z), 3.0)

    def guide_and_denoise(self, branch, z):
        self.calls -= 1
        return self.guide(z), self.denoise(branch, z)

    def confine(self, move):
        return move


def sample(settings, x, steps=20, embedded=False):
    sigmas, project, calls = torch.linspace(1, 0, steps + 1).tolist(), projector(settings), 0
    for index, step in plan(settings, Coordinates.FLOW, sigmas, lambda i: i < 0.667 * steps, embedded=embedded).items():
        model = Gaussians(sigmas[index])
        move, guided, _ = project(step, model, x)
        x = guided.lerp_(move.add_(x), sigmas[index + 1] / sigmas[index])
        calls += model.calls - 2 - extra_calls(settings, step, shared=True)
        del move, guided
    assert calls == 0
    return x


@given(st.floats(0.1, 1), st.floats(0.001, 0.05), firsts)
def test_the_operators_are_the_paper_s_in_its_own_velocities(level, reach, first):
    model, x = Gaussians(level), randn(2, 5).double()

    def velocity(branch, z):  # towards the image
        return (model.denoise(branch, z) - z) / level

    if first is Branch.UNCOND:
        wanted = (y := x - reach * velocity(Branch.UNCOND, x)) + reach * velocity(Branch.COND, y)
    else:
        wanted = (y := x + reach * velocity(Branch.COND, x)) - reach * velocity(Branch.UNCOND, y)
    assert torch.allclose(x + residual(Step(level, 1.0, reach, first, False, False), model, x), wanted)


@given(st.floats(0.2, 80), st.floats(0.5, 0.99), st.sampled_from(Mode))
def test_an_exploding_model_moves_as_its_flow_twin(sigma, ratio, mode):
    settings, x, k = Settings(mode=mode), randn(2, 5).double(), 1 + sigma
    exploding = plan(settings, Coordinates.EXPLODING, [sigma, ratio * sigma], lambda i: True)[0]
    flow = plan(settings, Coordinates.FLOW, [sigma / k, ratio * sigma / (1 + ratio * sigma)], lambda i: True)[0]
    moved = projector(settings)(exploding, Gaussians(sigma / k, k), k * x)[0]
    assert torch.allclose(moved / k, projector(settings)(flow, Gaussians(sigma / k), x)[0], atol=1e-6)


@given(st.floats(0.5, 0.9), st.integers(1, 5), firsts, st.sampled_from(Mode), st.booleans())
def test_a_projection_shrinks_the_gap(level, iterations, first, mode, anderson):
    model, x = Gaussians(level), randn(2, 64)
    move, _, _ = projector(Settings(iterations, anderson, mode))(Step(level, 1.0, 0.01, first, True, True), model, x)
    assert (gap(model, x + move) < gap(model, x)).all()


@given(st.integers(1, 5), st.booleans(), st.integers(10, 40))
def test_fast_follows_exact_at_the_planned_cost(iterations, anderson, steps):
    x = randn(2, 64)
    exact, fast = (sample(Settings(iterations, anderson, mode), x, steps) for mode in (Mode.EXACT, Mode.FAST))
    plain = sample(Settings(1, mode=Mode.EXACT, step_fraction=0.01), x, steps)
    assert (fast - exact).norm() < 0.25 * (plain - exact).norm()


def second_fast_move(first, second, embedded=False):
    """Fast's move where the model changes after one step, with the true residual there."""
    x, project = randn(2, 64), projector(Settings())
    steps = plan(Settings(), Coordinates.FLOW, [0.8, 0.798, 0.796], lambda i: True, embedded=embedded)
    project(steps[0], first, x)
    return project(steps[1], second, x)[0], residual(steps[1], second, x)


@given(st.floats(90, 180))
def test_fast_does_not_follow_a_residual_that_has_gone_stale(degrees):
    old, across = 100 * torch.eye(2, 64)
    new = math.cos(math.radians(degrees)) * old + math.sin(math.radians(degrees)) * across
    move, true = second_fast_move(Gaussians(0.8, mean=old), Gaussians(0.8, mean=new))
    assert (torch.cosine_similarity(move, true) > 0.999).all()


@dataclass
class Distilled(Gaussians):
    guidance: float = 1.0

    def denoise(self, branch, z):
        scale = self.guidance * (branch is Branch.COND)
        return super().denoise(Branch.UNCOND, z).lerp_(super().denoise(Branch.COND, z), scale)


def embedded_move(settings, guidance, length):
    """The move and the guidance's own push in unguided steps, and whether the safeguard owned up to acting."""
    model, x = Distilled(0.8, guidance=guidance), randn(2, 64)
    step = plan(settings, Coordinates.FLOW, [0.8, 0.8 - length], lambda i: True, embedded=True)[0]
    move, _, outcome = projector(settings)(step, model, x)
    unguided = (x - model.denoise(Branch.UNCOND, x)).norm(dim=1)
    return move.norm(dim=1) / (unguided * length / 0.8), gap(model, x) / unguided, outcome.guarded


@given(guidances, st.integers(3, 8), st.floats(0.002, 0.02), st.floats(0.5, 1), st.sampled_from(Mode))
def test_embedded_guidance_and_the_move_share_one_budget(guidance, iterations, length, fraction, mode):
    move, push, guarded = embedded_move(Settings(iterations, mode=mode, step_fraction=fraction), guidance, length)
    assert torch.allclose(move, (1 - push).clamp(LEAST, MOST), atol=0.03) and guarded.all()


def test_weak_embedded_guidance_keeps_the_whole_move(mode):
    move, push, _ = embedded_move(Settings(mode=Mode(mode)), 0.05, 0.0002)
    assert torch.allclose(move, 2 * push, rtol=0.03)  # four residuals of half a step each


@pytest.mark.parametrize(("growth", "residuals"), [(1.0, 4.0), (2.0, 0.5)])
def test_fast_holds_back_where_the_embedded_gap_has_jumped(growth, residuals):
    before, after = (Distilled(0.8, guidance=value) for value in (0.05, 0.05 * growth))
    move, true = second_fast_move(before, after, embedded=True)
    assert torch.allclose(move.norm(dim=1) / true.norm(dim=1), torch.tensor(residuals), rtol=0.1)


@pytest.mark.parametrize("settings", [{"safeguard": False}, {"anderson": False}, {"iterations": 1}], ids=str)
def test_the_paper_s_own_forms_are_not_bounded(settings, mode):
    move, _, guarded = embedded_move(Settings(mode=Mode(mode), **settings), 7.0, 0.02)
    assert (move > 2 * MOST).all() and not guarded.any()


@given(st.floats(0.01, 0.99), st.floats(0.001, 1))
def test_adjoining_ranges_share_no_step(middle, sigma):
    upper, lower = SigmaRange(1.0, middle), SigmaRange(middle, 0.0)
    assert (sigma in upper) != (sigma in lower) and float(torch.tensor(middle)) in lower


@pytest.mark.parametrize(("window", "embedded"), [(1, False), (3, True)])
def test_a_projection_never_waits_for_the_device_and_suits_a_mac(window, embedded, mode):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            out = func(*args, **kwargs or {})
            assert out.dtype != torch.float64 and ("linalg" not in str(func) or "vector_norm" in str(func))
            return out

    settings, x = Settings(5, mode=Mode(mode), anderson_window=window), torch.empty(2, 4, 3, 3, device="meta")
    with Watch():
        assert sample(settings, x, embedded=embedded).is_meta  # reading a value of a meta tensor would raise


@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.parametrize("window", [1, 2, 4])
def test_memory_is_within_two_latents_per_window_plus_six(window, embedded, mode):
    x = randn(1, 100_000)
    with PeakMemory() as memory:
        sample(Settings(6, mode=Mode(mode), anderson_window=window), x, embedded=embedded)
    assert memory.peak / x.nbytes - 1 < 2 * window + 6.1  # one is the sampler's own latent
