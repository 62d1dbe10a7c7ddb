import torch
from hypothesis import given
from hypothesis import strategies as st

from sampling.algorithms import cfg_mp, cfg_mp_plus, least_squares
from support.graphs import randn

seeds, windows, dampings = st.integers(0, 10_000), st.integers(1, 4), st.floats(0.2, 1)
ORIGIN = torch.zeros(3, 8)


def anderson(f, count, window=1, damping=1.0, guarded=True):
    return cfg_mp_plus(f, f(ORIGIN), count, window, damping, guarded)


def bent(seed, strength):
    matrix, offset = randn(8, 8, seed=seed) / 8**0.5, randn(3, 8, seed=seed + 1)
    return lambda z: offset + strength * torch.tanh(z @ matrix - z)


@given(seeds, windows)
def test_least_squares_agrees_with_lapack(seed, size):
    columns, target = randn(size, 3, 20, seed=seed), randn(3, 20, seed=seed + 1)
    wanted = torch.linalg.lstsq(columns.permute(1, 2, 0).double(), target[..., None].double()).solution[..., 0]
    assert torch.allclose(torch.cat(least_squares(list(columns), target), dim=1).double(), wanted, atol=1e-4)


@given(seeds, st.floats(0.1, 10))
def test_a_repeated_or_zero_column_gets_no_weight(seed, factor):
    column = randn(1, 20, seed=seed)
    weights = least_squares([column, factor * column, 0 * column], 2 * column)
    assert torch.allclose(torch.cat(weights).flatten(), torch.tensor([2.0, 0, 0]))


@given(seeds, st.integers(1, 6))
def test_algorithm_1_applies_the_map_k_times(seed, count):
    f, z = bent(seed, 0.5), ORIGIN
    for _ in range(count):
        z = z + f(z)
    assert torch.allclose(cfg_mp(f, f(ORIGIN), count), z)


@given(seeds, st.integers(1, 4), st.integers(1, 3), dampings)
def test_algorithm_2(seed, count, window, damping):
    residual = bent(seed, 0.6)
    points = [ORIGIN, residual(ORIGIN)]
    for _ in range(count - 1):
        z, f = (torch.stack(parts[-window - 1 :], dim=-1).double() for parts in (points, [*map(residual, points)]))
        alpha = torch.linalg.solve(f.mT @ f, torch.ones(3, f.shape[-1], 1).double())  # by a Lagrange multiplier
        points.append(((z + damping * f) @ (alpha / alpha.sum(dim=1, keepdim=True)))[..., 0].float())
    assert (anderson(residual, count, window, damping, guarded=False) - points[-1]).norm() < 2e-3 * points[-1].norm()


@given(seeds, st.floats(-1.9, -0.35), st.integers(2, 6), windows)
def test_the_safeguard_lets_anderson_find_a_near_fixed_point(seed, slope, count, window):
    offset = randn(3, 8, seed=seed)
    assert torch.allclose(anderson(lambda z: offset + slope * z, count, window), -offset / slope, atol=1e-4)


@given(seeds, st.floats(0.005, 0.05), dampings)
def test_the_safeguard_shortens_anderson_s_own_step(seed, rate, damping):
    offset, rates = randn(3, 8, seed=seed), rate * torch.linspace(1, 2, 8)
    guarded, free = (anderson(lambda z: offset - rates * z, 2, 1, damping, on) for on in (True, False))
    plain = offset + damping * (offset - rates * offset)
    assert (torch.cosine_similarity(guarded - plain, free - plain) > 0.9999).all()
    assert torch.allclose(guarded.norm(dim=1), (1 + 2 * damping) * offset.norm(dim=1))


@given(seeds, st.floats(0.01, 0.9), st.integers(2, 5))
def test_where_the_residual_grows_the_safeguard_does_not_let_anderson_turn_back(seed, slope, count):
    offset = randn(3, 8, seed=seed)
    guarded, free = (anderson(lambda z: offset + slope * z, count, guarded=on) for on in (True, False))
    assert ((free * offset).sum(dim=1) < 0).all() and (torch.cosine_similarity(guarded, offset) > 0.999).all()


@given(seeds, st.floats(-3, 3), st.integers(1, 6), windows)
def test_the_safeguard_bounds_the_move(seed, strength, count, window):
    f = bent(seed, strength)
    assert (anderson(f, count, window).norm(dim=1) <= (count + 1.0001) * f(ORIGIN).norm(dim=1)).all()


@given(seeds, st.integers(8, 32))
def test_many_short_iterations_stay_on_course(seed, count):
    f = bent(seed, 0.1 / count)
    assert (torch.cosine_similarity(anderson(f, count), cfg_mp(f, f(ORIGIN), count + 1)) > 0.995).all()
