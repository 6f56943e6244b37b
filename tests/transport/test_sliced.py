import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regot
from regot import RegotError
from regot.transport import min_swgg, swgg, swgg_geodesic, wasserstein_to_line
from regot.transport.sliced_descent import smoothed_gradient
from regot.transport.slicing import SortedMeasure

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def problems(draw):
    """x, y, a, b and a direction: any sizes, with uniform weights or some of them zero."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dim, n = draw(st.integers(1, 6)), draw(st.integers(1, 40))
    m = draw(st.just(n) | st.integers(1, 40))
    a, b = ot.unif(n), ot.unif(m)
    if draw(st.booleans()):
        a, b = (rng.random(k) * np.append(True, rng.random(k - 1) > 0.2) for k in (n, m))
    x, y = rng.normal(size=(n, dim)), rng.normal(1, 2, (m, dim))
    return x, y, a / a.sum(), b / b.sum(), rng.normal(size=dim)


def exact_cost(x, y, a=(), b=()):
    return ot.emd2(np.array(a), np.array(b), ot.dist(x, y))


def sorted_cost(x, y, direction):
    return ((x[np.argsort(x @ direction)] - y[np.argsort(y @ direction)]) ** 2).sum() / len(x)


@seeded
@given(problems())
def test_the_plan_is_the_optimal_plan_of_the_projections(problem):
    x, y, a, b, direction = problem
    plan = swgg(x, y, direction, a, b)
    expected = ot.emd_1d(x @ direction, y @ direction, a, b)
    dense = np.zeros_like(expected)
    np.add.at(dense, (plan.rows, plan.cols), plan.mass)
    np.testing.assert_allclose(dense, expected, atol=1e-12)
    assert plan.cost == pytest.approx((expected * ot.dist(x, y)).sum())
    assert len(plan.mass) < len(x) + len(y) and plan.mass.min() > 0
    np.testing.assert_allclose(plan.map(y)[a > 0], (expected @ y)[a > 0] / a[a > 0, None])
    assert np.isnan(plan.map(y)[a == 0]).all()


@seeded
@given(problems())
def test_the_geodesic_form_equals_the_permutation_form(problem):
    x, y, a, b, direction = problem
    assert swgg_geodesic(x, y, direction, a, b) == pytest.approx(swgg(x, y, direction, a, b).cost)


@seeded
@given(problems(), st.sampled_from(["random", "gradient"]))
def test_it_bounds_the_exact_cost_from_above(problem, method):
    assert min_swgg(*problem[:4], method=method).cost >= exact_cost(*problem[:4]) - 1e-9


@seeded
@given(problems())
def test_it_is_symmetric(problem):
    x, y, a, b, _ = problem
    assert min_swgg(x, y, a, b).cost == pytest.approx(min_swgg(y, x, b, a).cost)


@seeded
@given(problems())
def test_it_is_zero_on_equal_clouds_in_any_order(problem):
    x, _, a, _, _ = problem
    assert min_swgg(x, x[::-1], a, a[::-1]).cost < 1e-13


@seeded
@given(problems())
def test_a_translation_changes_it_as_it_changes_the_exact_cost(problem):
    x, y, a, b, shift = problem
    change = min_swgg(x, y + shift, a, b).cost - min_swgg(x, y, a, b).cost
    assert change == pytest.approx(exact_cost(x, y + shift, a, b) - exact_cost(x, y, a, b))


@seeded
@given(problems())
def test_the_distance_to_a_line_is_exact(problem):
    x, y, a, b, direction = problem
    line = np.outer(y[:, 0], direction) + y[0]
    assert wasserstein_to_line(x, line, a, b) == pytest.approx(exact_cost(x, line, a, b))


def test_along_one_direction_its_root_obeys_the_triangle_inequality():
    rng = np.random.default_rng(0)
    for x, y, z in rng.normal(size=(30, 3, 20, 3)) * rng.random((30, 3, 1, 3)):
        xy, yz, xz = (swgg(*pair, [1, 2, 3]).cost ** 0.5 for pair in ((x, y), (y, z), (x, z)))
        assert xz <= xy + yz


@pytest.mark.parametrize("direction", [[1, 0, 0], [1, 1, 0], [1, 1, 1]])
def test_equal_grids_pair_exactly_though_their_projections_tie(direction):
    grid = np.indices((9, 8, 7)).reshape(3, -1).T * 0.1
    assert swgg(grid, np.random.default_rng(0).permutation(grid), direction).cost == 0


@pytest.mark.parametrize("count", [1, 2, 3, 64, 1000, 70_000, 600_000])
@pytest.mark.parametrize("kind", ["even", "stray", "duplicated", "crowded"])
def test_the_sort_orders_every_kind_of_cloud(count, kind):
    values = np.random.default_rng(count).normal(size=count)
    stray = np.append(values[1:], 1e6)
    values = {"even": values, "stray": stray, "duplicated": values.round(), "crowded": values**5}[
        kind
    ]
    measure = SortedMeasure(values[:, None], ot.unif(count))
    order = measure.index[measure.orders(-np.ones((1, 1)))[0]]
    assert (np.bincount(order) == 1).all()
    resolution = np.ptp(values) * max(count * 2.0**-61, 2.0**-50)
    np.testing.assert_allclose(values[order], np.sort(values)[::-1], rtol=0, atol=resolution)


@pytest.mark.parametrize("dim", [2, 3, 17])
def test_random_search_finds_the_cheapest_direction(dim):
    rng = np.random.default_rng(dim)
    x, y = rng.normal(size=(2, 3000, dim)) * rng.random((2, 1, dim))
    directions = rng.normal(size=(40, dim))
    costs = [sorted_cost(x, y, direction) for direction in directions]
    plan, best = min_swgg(x, y, directions=directions), directions[np.argmin(costs)]
    assert plan.cost == pytest.approx(min(costs), rel=1e-12)
    np.testing.assert_allclose(plan.direction, best / np.linalg.norm(best))


def test_the_map_takes_each_point_to_the_target_of_its_rank():
    x, y = [[2, 0], [0, 5], [1, 1]], np.array([[7, 1], [9, 2], [8, 3]])
    np.testing.assert_array_equal(swgg(x, y, [1, 0]).map(y), [[9, 2], [7, 1], [8, 3]])


def test_uniform_weights_of_unequal_sizes_leave_no_slivers():
    rng = np.random.default_rng(0)
    plan = min_swgg(rng.random((900, 2)), rng.random((300, 2)))
    np.testing.assert_allclose(plan.mass, np.full(900, 1 / 900))


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e100, 0), (1, 5e6)])
def test_the_unit_and_the_origin_change_nothing(scale, offset):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 3))
    plain = min_swgg(x, y)
    x, y = x * scale + offset, y * scale + offset
    np.testing.assert_array_equal(min_swgg(x, y).cols, plain.cols)
    assert min_swgg(x, y).cost / scale**2 == pytest.approx(plain.cost)
    assert swgg_geodesic(x, y, plain.direction) / scale**2 == pytest.approx(plain.cost)


def test_the_thread_count_changes_no_bit():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(5000, 3)), rng.random((4000, 3))
    try:
        regot.set_threads(1)
        alone = min_swgg(x, y)
    finally:
        regot.set_threads()
    shared = min_swgg(x, y)
    assert alone.cost == shared.cost and np.array_equal(alone.cols, shared.cols)


def test_the_gradient_is_that_of_the_smoothed_geodesic_form():
    rng = np.random.default_rng(0)
    (x, y), noise = rng.normal(size=(2, 30, 4)), rng.normal(size=(2, 30, 5))
    start = np.full(4, 0.5)
    ranked = [cloud[np.argsort(cloud @ start)] for cloud in (x, y)]
    spread = np.std([x @ start, y @ start])
    blocks = [
        cloud.repeat(5, axis=0)[np.argsort((cloud @ start).repeat(5) + spread * jitter.ravel())]
        for cloud, jitter in zip((x, y), noise, strict=True)
    ]
    smooth = np.reshape(blocks, (2, 30, 5, 4)).mean(axis=(0, 2))

    def frozen(direction):
        direction = direction / np.linalg.norm(direction)
        pivot = np.outer(np.mean(ranked, axis=0) @ direction, direction)
        first, second, middle = (((cloud - pivot) ** 2).sum() / 30 for cloud in (*ranked, smooth))
        return 2 * first + 2 * second - 4 * middle

    numeric = [(frozen(start + step) - frozen(start - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    gradient = smoothed_gradient(x, y, start, noise)
    np.testing.assert_allclose(gradient - gradient @ start * start, numeric, atol=1e-7)


@pytest.mark.parametrize("m", [600, 3000])
def test_descent_finds_the_axis_that_random_search_misses(m):
    rng = np.random.default_rng(m)
    axis = np.linalg.qr(rng.normal(size=(150, 1)))[0].T
    x, y = (rng.normal(0, 8, (k, 1)) @ axis + rng.normal(size=(k, 150)) for k in (600, m))
    best = swgg(x, y, axis[0]).cost
    assert min_swgg(x, y, method="gradient").cost < 1.01 * best < min_swgg(x, y).cost / 1.04


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: min_swgg(x, x, directions=0), "directions: is 0"),
        (lambda x: min_swgg(x, x, directions=[[1, 0]]), "directions: has 2 components"),
        (lambda x: min_swgg(x, x, directions=[[np.nan, 0, 1]]), "directions: holds NaN"),
        (lambda x: min_swgg(x, x, method="newton"), "method: 'newton'"),
        (lambda x: swgg(x, x, [0, 0, 0]), "zero vector"),
        (lambda x: swgg(x, x, [1, 0, 0]).map(x[:2]), "give 3 rows"),
        (lambda x: wasserstein_to_line(x, x), "y: strays"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RegotError, match=message):
        call(np.eye(3))
