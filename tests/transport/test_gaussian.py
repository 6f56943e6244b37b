import tracemalloc

import numpy as np
import ot
import pytest
from scipy.stats import multivariate_normal

from regot import RegotError
from regot.transport import HDGaussian, intrinsic_dimension


def model(p, dim, seed, noise=0.4, signal=None):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(p, dim)))[0]
    signal = rng.uniform(1, 5, dim) if signal is None else np.full(dim, signal)
    return HDGaussian(rng.normal(size=p), axes, signal, noise)


def covariance(gaussian):
    axes = gaussian.axes
    return axes * gaussian.signal @ axes.T + gaussian.noise * np.eye(len(axes))


def matrix_of(mapping, p):
    return (mapping(np.eye(p)) - mapping(np.zeros(p))).T


@pytest.mark.parametrize(
    ("p", "d1", "d2"), [(30, 5, 3), (30, 0, 4), (3, 2, 2), (6, 4, 5), (1, 0, 0)]
)
def test_distance_and_map_equal_the_dense_formulas(p, d1, d2):
    first, second = model(p, d1, 1), model(p, d2, 2, noise=0.2)
    moments = first.mean, second.mean, covariance(first), covariance(second)
    expected = ot.gaussian.bures_wasserstein_distance(*moments) ** 2
    assert first.squared_distance(second) == pytest.approx(expected)
    assert second.squared_distance(first) == pytest.approx(expected)
    matrix, shift = ot.gaussian.bures_wasserstein_mapping(*moments)
    points = first.sample(3000)
    mapped = first.monge_map(second)(points)
    np.testing.assert_allclose(mapped, points @ matrix + shift, atol=1e-9)
    np.testing.assert_allclose(second.monge_map(first)(mapped[0]), points[0], atol=1e-9)


def test_a_model_is_at_no_distance_from_itself():
    own = model(40, 5, 0, signal=1e8)
    assert 0 <= own.squared_distance(own) < 1e-12


def test_the_shared_subspace_form_equals_the_general_one():
    first = model(20, 3, 0)
    second = HDGaussian(np.zeros(20), first.axes * [1, -1, 1], [0.5, 7, 2], 1.5)
    assert first.shared_subspace_distance(second) == pytest.approx(first.squared_distance(second))


def test_the_closed_form_roots():
    own = model(12, 4, 0)
    root = own.sqrt()(np.eye(12))
    np.testing.assert_allclose(root @ root, covariance(own), atol=1e-12)
    assert np.linalg.eigvalsh(root).min() > 0
    np.testing.assert_allclose(own.inverse_sqrt()(root), np.eye(12), atol=1e-12)


def test_fitting_a_large_sample_gives_back_the_model():
    own = model(6, 2, 0)
    fitted = HDGaussian.fit(own.sample(100_000), 2)
    np.testing.assert_allclose(covariance(fitted), covariance(own), atol=0.05)
    np.testing.assert_allclose(fitted.mean, own.mean, atol=0.02)


@pytest.mark.parametrize(("n", "p"), [(60, 10), (10, 60), (20, 20), (9000, 12), (300, 310)])
def test_the_fit_keeps_the_leading_eigenvalues_and_averages_the_rest(n, p):
    x = model(p, 3, 0).sample(n)
    values, vectors = np.linalg.eigh(np.cov(x.T, bias=True))
    values[:-3] = values[:-3].mean()
    fitted = HDGaussian.fit(x + 4e6, 3)
    np.testing.assert_allclose(covariance(fitted), vectors * values @ vectors.T, atol=1e-7)


@pytest.mark.parametrize("method", ["cv", "cattell", "ppca-ds"])
@pytest.mark.parametrize(("n", "p", "dim"), [(250, 100, 5), (101, 100, 5), (2000, 10, 5)])
def test_each_estimator_finds_a_clear_dimension(method, n, p, dim):
    signal = 100 if method == "ppca-ds" and n < 10 * p else 3.6  # It needs more than the others.
    samples = (model(p, dim, seed, signal=signal).sample(n, seed + 1) for seed in range(15))
    found = np.array([intrinsic_dimension(x, method) for x in samples])
    assert np.median(found) == dim and np.abs(found - dim).max() <= 2


def test_ppca_ds_maximises_the_isotropic_likelihood():
    x = model(20, 6, 0).sample(40)
    values, vectors = np.linalg.eigh(np.cov(x.T, bias=True))

    def likelihood(dim):
        levels = np.repeat([values[:-dim].mean(), values[-dim:].mean()], [20 - dim, dim])
        return multivariate_normal(x.mean(axis=0), vectors * levels @ vectors.T).logpdf(x).sum()

    assert intrinsic_dimension(x, "ppca-ds") == max(range(1, 20), key=likelihood)


def test_cross_validation_is_the_default_and_is_not_fooled_by_a_repeated_row_or_a_dead_column():
    wide, tall = model(200, 4, 0, signal=20).sample(40), model(30, 4, 0, signal=20).sample(500)
    assert HDGaussian.fit(np.vstack([wide, wide[:1]])).intrinsic_dim == 4
    assert HDGaussian.fit(np.pad(tall, ((0, 0), (0, 1)))).intrinsic_dim == 4
    assert HDGaussian.fit(model(50, 0, 0).sample(300)).intrinsic_dim == 0


def test_memory_follows_the_data_at_200_000_dimensions():
    x, y = (model(200_000, 3, seed, signal=1e5).sample(12, seed) for seed in (1, 2))
    tracemalloc.start()
    first, second = HDGaussian.fit(x, 3), HDGaussian.fit(y)
    mapped = first.monge_map(second)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.nbytes
    assert ((mapped - x) ** 2).sum() / 12 == pytest.approx(first.squared_distance(second), rel=0.05)


@pytest.mark.parametrize("dim", [None, "cattell", "ppca-ds", 2])
@pytest.mark.parametrize("rank", [0, 1, 2])
@pytest.mark.parametrize("p", [3, 80])
def test_flat_data_maps_onto_flat_data_in_another_plane(p, rank, dim):
    x, y = (model(p, rank, seed, noise=0, signal=2).sample(50, seed) for seed in (1, 2))
    first, second = HDGaussian.fit(x, dim), HDGaussian.fit(y, dim)
    matrix = matrix_of(first.monge_map(second), p)
    np.testing.assert_allclose(matrix @ covariance(first) @ matrix.T, covariance(second), atol=1e-9)
    gap = np.eye(p) - matrix
    cost = np.trace(gap @ covariance(first) @ gap.T) + ((first.mean - second.mean) ** 2).sum()
    assert first.squared_distance(second) == pytest.approx(cost)


def test_no_map_thickens_a_flat_model_but_one_flattens_a_thick_one():
    flat, thick = model(5, 2, 1, noise=0), model(5, 1, 2)
    with pytest.raises(RegotError, match="lower dim"):
        flat.monge_map(thick)
    matrix = matrix_of(thick.monge_map(flat), 5)
    np.testing.assert_allclose(matrix @ covariance(thick) @ matrix.T, covariance(flat), atol=1e-9)


@pytest.mark.parametrize("x", [[[1.0, 2.0]], [[1.0], [2.0]], [[0, 0, 1], [1, 0, 0]]])
def test_the_smallest_samples_fit(x):
    fitted = HDGaussian.fit(x)
    assert np.trace(covariance(fitted)) == pytest.approx(np.var(x, axis=0).sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HDGaussian.fit(np.eye(4), 4), "from 0 to 3"),
        (lambda: HDGaussian.fit(np.eye(4), 1.5), "dim: 1.5"),
        (lambda: HDGaussian.fit([[np.nan, 1]]), "x: holds NaN"),
        (lambda: intrinsic_dimension(np.eye(4), "bic"), "method: 'bic'"),
        (lambda: HDGaussian([0, 0], [[1], [1]], [1], 1), "orthonormal"),
        (lambda: HDGaussian([0, 0], [[1], [0]], [1], -1), "variances"),
        (lambda: HDGaussian([0, 0], [[1], [0]], [1, 2], 1), "shapes"),
        (lambda: model(4, 1, 0).sample(-1), "count"),
        (lambda: model(4, 1, 0).squared_distance(model(5, 1, 0)), "has 5 dimensions"),
        (lambda: model(4, 1, 0).squared_distance(np.eye(4)), "not an HDGaussian"),
        (lambda: model(4, 1, 0).shared_subspace_distance(model(4, 1, 1)), "different axes"),
        (lambda: model(4, 1, 0).sqrt()(np.eye(3)), "rows of 4"),
        (lambda: model(4, 1, 0, noise=0).inverse_sqrt(), "flat"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RegotError, match=message):
        call()
