import subprocess
import sys
import tracemalloc

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from transport.awkward import PAIRS, awkward_pair

from regot import RegotError, set_threads
from regot.transport import exact, exact_solver, sinkhorn, sinkhorn_divergence, softmin
from regot.transport.cells import arranged


def pots_divergence(x, y, a, b, blur):
    epsilon = 2 * blur**2

    def entropic(p, q, a, b):
        costs = cdist(p, q, "sqeuclidean")
        log = ot.sinkhorn(a, b, costs, epsilon, numItermax=10**5, stopThr=1e-5, log=True)[1]
        return epsilon * (a @ np.log(log["u"] / a) + b @ np.log(log["v"] / b))

    return entropic(x, y, a, b) - (entropic(x, x, a, a) + entropic(y, y, b, b)) / 2


@pytest.mark.parametrize(
    ("name", "blur"),
    [
        *[("plain", blur) for blur in (0.25, 1.0, 10.0)],
        *[(name, 0.4) for name in ("1-D", "2-D", "5-D", "flat", "duplicates", "clusters")],
        ("40-D", 1.0),
        ("map coordinates", 0.5),
    ],
)
def test_the_value_is_pots(name, blur):
    x, y = awkward_pair(name, 180, 140)
    rng = np.random.default_rng(1)
    a, b = rng.dirichlet(np.ones(180)), rng.dirichlet(np.ones(140))
    result = sinkhorn_divergence(x, y, a, b, blur)
    assert result.converged and result.blur == blur
    assert result.value == pytest.approx(pots_divergence(x, y, a, b, blur), rel=1e-3)


@pytest.mark.parametrize("name", PAIRS)
def test_the_default_blur_converges_on_awkward_clouds(name):
    x, y = awkward_pair(name, 700, 500)
    result = sinkhorn_divergence(x, y)
    assert result.converged and 0 < result.value < np.inf
    assert result.blur == pytest.approx(0.1 * np.sqrt(y.var(axis=0).sum()), rel=1e-6, abs=0)


@pytest.mark.parametrize("blur", [1e-300, 1e-8, 1e-3])
@pytest.mark.parametrize(
    "name", ["plain", "clusters", "duplicates", "distant", "one place", "40-D"]
)
def test_a_small_blur_gives_the_exact_cost(name, blur):
    x, y = awkward_pair(name, 300, 200)
    result = sinkhorn_divergence(x, y, blur=blur)
    assert result.converged
    assert result.value == pytest.approx(exact(x, y).cost, rel=1e-3)


@pytest.mark.parametrize("blur", [1e6, 1e300])
def test_a_huge_blur_leaves_the_distance_of_the_means(blur):
    x, y = awkward_pair("plain", 300, 200)
    result = sinkhorn_divergence(x, y, blur=blur)
    assert result.converged
    assert result.value == pytest.approx(((x.mean(axis=0) - y.mean(axis=0)) ** 2).sum())


@pytest.mark.parametrize("blur", [1e-9, None, 3.0])
def test_a_shifted_copy_is_at_the_square_of_the_shift(blur):
    x, _ = awkward_pair("plain", 300, 1)
    for shift in (0.0, 0.5, 1e6):
        result = sinkhorn_divergence(x + np.array([shift, 0, 0]), x, blur=blur)
        assert result.converged
        assert result.value == pytest.approx(shift**2, rel=1e-9, abs=1e-5)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 4), st.floats(-6, 1), st.integers(0))
def test_it_is_symmetric_and_scales_with_the_unit(n, m, dim, log_blur, seed):
    rng, blur = np.random.default_rng(seed), 10**log_blur
    x, y = rng.normal(size=(n, dim)), rng.random((m, dim))
    forth = sinkhorn_divergence(x, y, blur=blur)
    back = sinkhorn_divergence(1000 * y, 1000 * x, blur=1000 * blur)
    assert forth.converged and back.converged
    assert 0 < forth.value == pytest.approx(back.value / 1e6, rel=2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_mass_crosses_wide_gaps_under_very_uneven_weights(seed):
    x, y = awkward_pair("uneven", 300, 8, seed)
    rng = np.random.default_rng(seed)
    a, b = rng.dirichlet(np.full(300, 0.05)), rng.dirichlet(np.full(8, 0.05))
    result = sinkhorn_divergence(x, y, a, b, blur=0.01)
    assert result.converged
    assert result.value == pytest.approx(exact(x, y, a, b).cost, rel=3e-3)


def test_weightless_points_change_nothing():
    x, y = awkward_pair("plain", 200, 200)
    weights = np.r_[np.full(200, 1 / 200), 0.0]
    masked = sinkhorn_divergence(x, np.r_[y, [[1e9, 0, 0]]], b=weights)
    assert masked.value == pytest.approx(sinkhorn_divergence(x, y).value, rel=1e-6)


def test_it_says_when_it_ran_out_of_steps(monkeypatch):
    x, y = awkward_pair("plain", 400, 300)
    value = sinkhorn_divergence(x, y).value
    monkeypatch.setattr(sinkhorn, "MOST_STEPS", 2)
    result = sinkhorn_divergence(x, y)
    assert not result.converged
    assert result.value == pytest.approx(value, rel=0.1)


@pytest.mark.parametrize("blur", [1e-4, 0.1])
def test_it_says_when_it_had_to_merge_points_too_coarsely(monkeypatch, blur):
    monkeypatch.setattr(exact_solver, "MOST_POINTS", 300)
    result = sinkhorn_divergence(*awkward_pair("plain", 400, 300), blur=blur)
    assert not result.converged and result.value > 0


@pytest.mark.parametrize("stored", [0, softmin.STORED_PAIRS])
@pytest.mark.parametrize("name", ["2-D", "clusters", "40-D"])
def test_the_soft_minimum_is_its_definition(monkeypatch, name, stored):
    monkeypatch.setattr(softmin, "STORED_PAIRS", stored)
    rng, epsilon = np.random.default_rng(0), 0.02
    x, y = (arranged(p, rng.dirichlet(np.ones(len(p))))[0] for p in awkward_pair(name, 500, 300))
    soft_min, costs = softmin.SoftMin(x, y, epsilon), cdist(x.points, y.points, "sqeuclidean")
    for drift in (0, 24, 500):
        g = epsilon * drift * rng.uniform(-1, 1, 300)
        f, received = soft_min(g)
        expected = -epsilon * logsumexp((g - costs) / epsilon, axis=1, b=y.weights)
        plan = x.weights[:, None] * y.weights * np.exp((expected[:, None] + g - costs) / epsilon)
        assert np.abs(f - expected).max() < 1e-5 * epsilon
        assert np.abs(received - plan.sum(axis=0)).sum() < 1e-5


def test_stopping_at_a_coarser_level_keeps_the_tolerance(monkeypatch):
    x, y = awkward_pair("2-D", 4000, 3000)
    whole = sinkhorn_divergence(x, y)
    monkeypatch.setattr(sinkhorn, "STORED_PAIRS", 0)
    early = sinkhorn_divergence(x, y)
    assert early.converged and early.value != whole.value
    assert early.value == pytest.approx(whole.value, rel=1e-3)


def test_large_clouds_need_no_matrix_and_meet_the_closed_form():
    rng, count = np.random.default_rng(0), 100_000
    x, y = (p / p.std(axis=0) for p in rng.normal(size=(2, count, 2)))
    sinkhorn_divergence(x[:10], y[:10])
    tracemalloc.start()
    result = sinkhorn_divergence(x, 2 * y, blur=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    def entropic(s, t, epsilon=0.5):  # Between centred normal laws on a line.
        covariance = np.sqrt(s**2 * t**2 + epsilon**2 / 16) - epsilon / 4
        information = -np.log(1 - (covariance / (s * t)) ** 2) / 2
        return s**2 + t**2 - 2 * covariance + epsilon * information

    assert result.converged and peak < 2000 * count
    expected = 2 * (entropic(1, 2) - (entropic(1, 1) + entropic(2, 2)) / 2)
    assert result.value == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("stored", [0, softmin.STORED_PAIRS])
def test_the_thread_count_changes_no_bit(monkeypatch, stored):
    monkeypatch.setattr(softmin, "STORED_PAIRS", stored)
    x, y = awkward_pair("plain", 1500, 1200)
    set_threads(1)
    one = sinkhorn_divergence(x, y)
    set_threads()
    assert sinkhorn_divergence(x, y) == one


def test_neither_solver_waits_for_pot_or_scipys_trees():
    script = (
        "import sys, numpy, regot.transport as t; x = numpy.eye(3)\n"
        "t.sinkhorn_divergence(x, 2 * x), t.exact(x, 2 * x)\n"
        "sys.exit('ot' in sys.modules or 'scipy.spatial' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("blur", [0, -1.0, float("nan"), float("inf"), "1"])
def test_a_blur_that_is_no_length_is_refused(blur):
    with pytest.raises(RegotError, match=r"blur: .* is not a length"):
        sinkhorn_divergence(np.eye(3), np.eye(3), blur=blur)
