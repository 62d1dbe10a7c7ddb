import torch
from hypothesis import given
from hypothesis import strategies as st

from sampling.anderson import least_squares
from sampling.operators import Opening
from sampling.safeguard import SLACK
from sampling.settings import Settings
from sampling.solver import solve
from sampling.vectors import norm
from support.graphs import randn

seeds, iterations, windows = st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 4)


def unbounded(first):
    return lambda: Opening(first, norm(first), norm(first) * torch.inf)


def solved(residual, **settings):
    """The solver on a map given by its residual, from the origin of a batch of three."""
    return solve(Settings(**settings), unbounded(residual(torch.zeros(3, 8))), residual)


def bent(seed, strength):
    matrix, offset = randn(8, 8, seed=seed) / 8**0.5, randn(3, 8, seed=seed + 1)
    return lambda z: offset + strength * torch.tanh(z @ matrix - z)


@given(seeds, windows)
def test_least_squares_agrees_with_lapack(seed, size):
    columns, target = randn(size, 3, 20, seed=seed), randn(3, 20, seed=seed + 1)
    wanted = torch.linalg.lstsq(columns.permute(1, 2, 0).double(), target[..., None].double()).solution[..., 0]
    assert torch.allclose(torch.cat(least_squares(list(columns), target), dim=1).double(), wanted, atol=1e-4)


def test_a_repeated_or_zero_column_gets_no_weight():
    column = randn(1, 20)
    weights = least_squares([column, 3 * column, 0 * column], 2 * column)
    assert torch.allclose(torch.cat(weights).flatten(), torch.tensor([2.0, 0, 0]))


@given(seeds, iterations)
def test_plain_iteration_applies_the_map_k_times(seed, count):
    residual, z = bent(seed, 0.5), torch.zeros(3, 8)
    for _ in range(count):
        z = z + residual(z)
    assert torch.allclose(solved(residual, iterations=count, anderson=False).move, z)


@given(seeds, st.integers(1, 4), st.integers(1, 3), st.floats(0.2, 1))
def test_anderson_is_algorithm_2(seed, count, window, damping):
    residual = bent(seed, 0.6)
    points = [torch.zeros(3, 8), residual(torch.zeros(3, 8))]
    for _ in range(count - 1):
        z, f = (torch.stack(parts[-window - 1 :], dim=-1).double() for parts in (points, [*map(residual, points)]))
        alpha = torch.linalg.solve(f.mT @ f, torch.ones(3, f.shape[-1], 1).double())  # by a Lagrange multiplier
        points.append(((z + damping * f) @ (alpha / alpha.sum(dim=1, keepdim=True)))[..., 0].float())
    settings = {"iterations": count, "anderson_window": window, "anderson_damping": damping, "safeguard": False}
    assert (solved(residual, **settings).move - points[-1]).norm() < 2e-3 * points[-1].norm()


@given(seeds, st.floats(-1.9, -0.35), st.integers(2, 6), windows)
def test_the_safeguard_lets_anderson_find_a_near_fixed_point(seed, slope, count, window):
    offset = randn(3, 8, seed=seed)
    solution = solved(lambda z: offset + slope * z, iterations=count, anderson_window=window)
    assert torch.allclose(solution.move, -offset / slope, atol=1e-4)


@given(seeds, st.integers(2, 4))
def test_the_safeguard_leaves_well_behaved_steps_alone(seed, count):
    offset, rates = randn(3, 8, seed=seed), torch.linspace(0.6, 0.9, 8)
    guarded, free = (solved(lambda z: offset - rates * z, iterations=count, safeguard=on) for on in (True, False))
    assert not guarded.guarded.any() and torch.allclose(guarded.move, free.move, atol=1e-4)


@given(seeds, st.floats(-3, 3), iterations, windows)
def test_the_safeguard_bounds_the_move(seed, strength, count, window):
    solution = solved(bent(seed, strength), iterations=count, anderson_window=window)
    assert (solution.move.norm(dim=1) <= (count + SLACK) * solution.unit.flatten() * 1.0001).all()


@given(seeds, st.floats(0.001, 1), iterations, st.integers(-20, 10))
def test_the_safeguard_ignores_the_latent_s_size_and_the_step_s_length(seed, strength, count, exponent):
    residual, scale = bent(seed, strength), 2.0**exponent

    def larger(z):
        return scale * residual(z[:, :8] / scale).repeat(1, 4)

    moved = solve(Settings(iterations=count), unbounded(larger(torch.zeros(3, 32))), larger).move
    assert torch.allclose(moved[:, :8] / scale, solved(residual, iterations=count).move, atol=1e-3)


def test_rounding_noise_does_not_steer_a_guarded_solve():
    offset = randn(3, 8)
    clean = solved(lambda z: offset - 0.01 * z).move
    noisy = solved(lambda z: offset - 0.01 * z + 0.02 * (1e4 * z).sin()).move
    assert (noisy - clean).norm() < 0.03 * clean.norm()
