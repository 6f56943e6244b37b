import tracemalloc

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from transport.awkward import MAP, PAIRS, awkward_pair

from regot import RegotError, set_threads
from regot.transport import exact, pricing, simplex
from regot.transport.exact_solver import MOST_POINTS


def assert_optimal(plan, x, y, a=None, b=None, mass=1.0):
    """Feasible, with feasible potentials of the same value: a proof that needs no other solver."""
    a = np.full(len(x), 1 / len(x)) if a is None else a
    b = np.full(len(y), 1 / len(y)) if b is None else b
    costs = cdist(x, y, "sqeuclidean")
    assert plan.mass.min() > 0
    assert plan.mass.sum() == pytest.approx(mass, abs=1e-13)
    assert (np.bincount(plan.rows, plan.mass, len(x)) <= a + 1e-13).all()
    assert (np.bincount(plan.cols, plan.mass, len(y)) <= b + 1e-13).all()
    assert plan.cost == pytest.approx(plan.mass @ costs[plan.rows, plan.cols], rel=1e-12, abs=0)
    # A mean is rounded at the size of the coordinates, not of the cloud.
    rounding = 1e-12 * costs.max() + 1e-15 * np.abs(x).max() * np.sqrt(costs.max()) + 1e-300
    assert (plan.u[:, None] + plan.v - costs).max() <= rounding
    dual = a @ plan.u + b @ plan.v - (1 - mass) * (plan.u.max() + plan.v.max())
    assert abs(plan.cost - dual) <= rounding


@pytest.mark.parametrize("mass", [1.0, 0.6])
@pytest.mark.parametrize("name", PAIRS)
def test_plans_are_optimal_on_awkward_clouds(name, mass):
    for n, m in ((300, 300), (1100, 701), (9, 600)):
        x, y = awkward_pair(name, n, m)
        assert_optimal(exact(x, y, mass=mass), x, y, mass=mass)


@pytest.mark.parametrize("name", ["plain", "collinear", "40-D", "map coordinates"])
def test_the_cost_is_pots_for_uneven_weights(name):
    x, y = awkward_pair(name, 400, 250)
    rng = np.random.default_rng(1)
    a, b = rng.dirichlet(np.full(400, 0.2)), rng.dirichlet(np.ones(250))
    plan = exact(x, y, a, b)
    assert plan.cost == pytest.approx(ot.emd2(a, b, cdist(x, y, "sqeuclidean")), rel=1e-10)
    assert_optimal(plan, x, y, a, b)


def test_partial_transport_solves_its_linear_programme():
    x, y = awkward_pair("plain", 30, 20)
    limits = np.vstack([np.kron(np.eye(30), np.ones(20)), np.kron(np.ones(30), np.eye(20))])
    weights = np.r_[np.full(30, 1 / 30), np.full(20, 1 / 20)]
    best = linprog(cdist(x, y, "sqeuclidean").ravel(), limits, weights, np.ones((1, 600)), [0.37])
    assert exact(x, y, mass=0.37).cost == pytest.approx(best.fun, rel=1e-8)


def test_partial_transport_finds_the_shared_points():
    points = np.random.default_rng(0).random((1000, 3))
    plan = exact(points[:800], points[200:], mass=0.75)
    assert plan.cost == 0
    assert np.array_equal(plan.rows, np.arange(200, 800))
    assert np.array_equal(plan.cols, np.arange(600))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.integers(1, 150),
    st.integers(1, 150),
    st.integers(1, 8),
    st.sampled_from([1, 2, 5, 1000]),
    st.sampled_from([1.0, 0.999, 0.5, 0.01]),
    st.integers(0, 2**16),
)
def test_degenerate_problems_are_solved(n, m, dim, places, mass, seed):
    rng = np.random.default_rng(seed)
    x, y = (rng.integers(places, size=(k, dim)) * 0.1 for k in (n, m))
    a, b = (np.r_[1, rng.integers(3, size=k - 1)] for k in (n, m))
    a, b = a / a.sum(), b / b.sum()
    assert_optimal(exact(x, y, a, b, mass), x, y, a, b, mass)


def test_nearly_all_the_mass_may_be_on_one_point():
    x, y = awkward_pair("plain", 40, 30)
    b = np.r_[1 - 29e-13, np.full(29, 1e-13)]
    assert_optimal(exact(x, y, b=b), x, y, b=b)


def test_weightless_points_cost_no_precision():
    x, y = awkward_pair("map coordinates", 200, 200)
    weights = np.r_[np.full(200, 1 / 200), np.zeros(50)]
    junk = np.zeros((50, 3))
    plan = exact(np.r_[x, junk], np.r_[y, junk], weights, weights)
    assert plan.cost == pytest.approx(exact(x - MAP, y - MAP).cost, rel=1e-12)


def test_a_distant_cloud_gets_the_same_plan():
    x, y = awkward_pair("plain", 500, 500)
    assert np.array_equal(exact(x + 1e7, y).cols, exact(x, y).cols)


def test_a_large_problem_is_optimal_in_little_memory():
    x, y = awkward_pair("2-D", 8000, 8000)
    exact(x[:10], y[:10])
    tracemalloc.start()
    plan = exact(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * (len(x) + len(y))
    assert np.array_equal(np.sort(plan.cols), plan.rows)
    lifted = KDTree(np.c_[y, np.sqrt(plan.v.max() - plan.v)])
    cheapest = lifted.query(np.c_[x, np.zeros(len(x))])[0] ** 2 - plan.v.max()
    assert cheapest.mean() + plan.v.mean() == pytest.approx(plan.cost, rel=1e-10)


def test_short_calls_and_unstored_products_change_nothing(monkeypatch):
    x, y = awkward_pair("40-D", 300, 200)
    plan = exact(x, y)
    monkeypatch.setattr(simplex, "VISITS_PER_CALL", 5000)
    monkeypatch.setattr(pricing, "STORED_PAIRS", 0)
    assert np.array_equal(exact(x, y).u, plan.u)


@pytest.mark.parametrize("name", ["duplicates", "40-D"])
def test_the_thread_count_changes_no_bit(name):
    x, y = awkward_pair(name, 1500, 1200)
    set_threads(1)
    one = exact(x, y)
    set_threads()
    many = exact(x, y)
    assert np.array_equal(one.cols, many.cols) and np.array_equal(one.u, many.u)


def test_too_many_points_are_refused():
    with pytest.raises(RegotError, match=r"250,001 by 5 points.*limit.*sample"):
        exact(np.zeros((MOST_POINTS + 1, 3)), np.zeros((5, 3)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.zeros((0, 3))}, "x: has shape"),
        ({"x": np.zeros(3)}, "x: has shape"),
        ({"x": "scan.ply"}, "x: not an array"),
        ({"y": np.zeros((2, 2))}, "y: has 2 columns"),
        ({"y": [[0, 0, np.nan]]}, "y: holds NaN"),
        ({"a": [1.0]}, "a: has shape"),
        ({"a": [1.5, -0.5]}, "a: holds a negative"),
        ({"b": [1, 1]}, "b: sums to 2"),
        ({"mass": 0}, "mass: 0 is not a share"),
        ({"mass": float("nan")}, "mass: nan is not a share"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(RegotError, match=message):
        exact(**{"x": np.eye(3)[:2], "y": np.eye(3)[1:]} | change)
