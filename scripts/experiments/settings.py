"""The HD-Gaussian paper's simulated problems, each with its true distance and map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from experiments.baselines import monge_matrix

DIM = 5
TEST_POINTS = 200
# The paper states neither.
STUDENT_FREEDOM = 5
SKEW = 3.0


@dataclass(frozen=True)
class Problem:
    x: np.ndarray
    y: np.ndarray
    squared_distance: float
    test: np.ndarray  # New source points,
    test_image: np.ndarray  # and where the true Monge map takes them.


def hd_gaussian(
    n: int, p: int, rng: np.random.Generator, signals: tuple[float, float] = (3.6, 1.8)
) -> Problem:
    spectra = (
        noise + signal * (np.arange(p) < DIM)
        for signal, noise in zip(signals, (0.4, 0.2), strict=True)
    )
    return _gaussian_problem(n, *(_oriented(spectrum, rng) for spectrum in spectra), rng)


def full_gaussian(n: int, p: int, rng: np.random.Generator) -> Problem:
    return _gaussian_problem(n, *_full_covariances(p, rng), rng)


def skew_normal(n: int, p: int, rng: np.random.Generator) -> Problem:
    source, target = _full_covariances(p, rng)
    points, skew = _normal(n + TEST_POINTS, source, rng), np.full(p, SKEW)
    points[rng.normal(size=len(points)) > points @ skew] *= -1
    mean = np.sqrt(2 / np.pi / (1 + skew @ source @ skew)) * source @ skew
    return _problem(points, mean, source - np.outer(mean, mean), monge_matrix(source, target))


def student(n: int, p: int, rng: np.random.Generator) -> Problem:
    source, target = _full_covariances(p, rng)
    points = _normal(n + TEST_POINTS, source, rng)
    points /= np.sqrt(rng.chisquare(STUDENT_FREEDOM, (len(points), 1)) / STUDENT_FREEDOM)
    covariance = source * STUDENT_FREEDOM / (STUDENT_FREEDOM - 2)
    return _problem(points, np.zeros(p), covariance, monge_matrix(source, target))


SETTINGS: dict[str, Callable[[int, int, np.random.Generator], Problem]] = {
    "HD-Gaussian": hd_gaussian,
    "full Gaussian": full_gaussian,
    "skew-normal": skew_normal,
    "Student": student,
}
weak_hd_gaussian = partial(hd_gaussian, signals=(1.6, 0.8))  # Figure 7's: δ/σ² = 5.


def _oriented(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    axes = np.linalg.qr(rng.normal(size=(len(spectrum), len(spectrum))))[0]
    return axes * spectrum @ axes.T


def _full_covariances(p: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return _oriented(np.linspace(3.6, 0.4, p), rng), _oriented(np.linspace(1.8, 0.2, p), rng)


def _normal(count: int, covariance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, count, method="cholesky")


def _gaussian_problem(
    n: int, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> Problem:
    points, matrix = _normal(n + TEST_POINTS, source, rng), monge_matrix(source, target)
    return _problem(points, np.zeros(len(source)), source, matrix, _normal(n, target, rng))


def _problem(
    points: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    matrix: np.ndarray,
    y: np.ndarray | None = None,
) -> Problem:
    """A positive definite `matrix` is a convex function's gradient, so it is the Monge map.

    With no `y`, the target sample is the source sample's own image, as in the paper's section 3.4.
    """
    image, gap = (points - mean) @ matrix, np.eye(len(matrix)) - matrix
    distance = mean @ mean + np.trace(gap @ covariance @ gap)
    train, test = slice(-TEST_POINTS), slice(-TEST_POINTS, None)
    y = image[train] if y is None else y
    return Problem(points[train], y, distance, points[test], image[test])
