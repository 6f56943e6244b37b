"""The methods that the HD-Gaussian paper compares itself with.

Each takes two samples of equal size, and returns its estimate of the squared Wasserstein distance,
with its estimate of the Monge map if it has one.
"""

from collections.abc import Callable

import numpy as np
import ot
from scipy.linalg import eigh

Map = Callable[[np.ndarray], np.ndarray]
Estimate = tuple[float, Map | None]

RIDGE = 1e-3  # The paper's. The detours get it too: their Schur complements need an inverse.
SINKHORN_SHARE = 0.01  # The regularisation, as a share of the mean cost.
SRW_STEPS = 50  # Of Frank-Wolfe, each an exact transport problem. 200 give up to 2% less.


def monge_matrix(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The textbook map between two covariances, with a pseudo-inverse if the first is singular."""
    root, inverse = _roots(source)
    return inverse @ _roots(root @ target @ root)[0] @ inverse


def gaussian(x: np.ndarray, y: np.ndarray, ridge: float = 0.0) -> Estimate:
    source, target = _covariance(x, ridge), _covariance(y, ridge)
    matrix = monge_matrix(source, target)
    return _linear_estimate(x, y, source + target - 2 * matrix @ source, matrix)


def monge_knothe(x: np.ndarray, y: np.ndarray, dim: int) -> Estimate:
    """Muzellec and Cuturi's detour: optimal on a subspace, then optimal given that subspace."""
    basis, source, target, on_subspace = _detour(x, y, dim)
    (source_slope, source_rest), (target_slope, target_rest) = (
        _conditional(covariance, dim) for covariance in (source, target)
    )
    off_subspace = monge_matrix(source_rest, target_rest)
    matrix = np.zeros_like(source)
    matrix[:dim, :dim], matrix[dim:, dim:] = on_subspace, off_subspace
    matrix[dim:, :dim] = target_slope @ on_subspace - off_subspace @ source_slope
    return _linear_estimate(x, y, source + target - 2 * matrix @ source, basis @ matrix @ basis.T)


def monge_independent(x: np.ndarray, y: np.ndarray, dim: int) -> Estimate:
    """Optimal on a subspace and independent given it. A plan: its map is the conditional mean."""
    basis, source, target, on_subspace = _detour(x, y, dim)
    matrix = np.zeros_like(source)
    matrix[:, :dim] = np.vstack([on_subspace, _conditional(target, dim)[0] @ on_subspace])
    return _linear_estimate(x, y, source + target - 2 * matrix @ source, basis @ matrix @ basis.T)


def emd(x: np.ndarray, y: np.ndarray) -> Estimate:
    return ot.emd2([], [], ot.dist(x, y)), None


def sinkhorn(x: np.ndarray, y: np.ndarray) -> Estimate:
    cost = ot.dist(x, y)
    # Shifting rows and columns leaves the plan as it is, and keeps an outlier from underflowing.
    shifted = cost - cost.min(axis=0)
    shifted -= shifted.min(axis=1, keepdims=True)
    weights = ot.unif(len(x))
    plan = ot.sinkhorn(
        weights, weights, shifted, SINKHORN_SHARE * cost.mean(), stopThr=1e-4, warn=False
    )
    return (plan * cost).sum(), None


def sliced(x: np.ndarray, y: np.ndarray) -> Estimate:
    return ot.sliced_wasserstein_distance(x, y, seed=0) ** 2, None


def subspace_robust(x: np.ndarray, y: np.ndarray, dim: int, steps: int = SRW_STEPS) -> Estimate:
    """Paty and Cuturi's SRW: the least, over plans, of the cost in the plan's worst subspace.

    Only the second moment of a plan's displacements matters, so Frank-Wolfe runs on that.
    """
    size = x.shape[1]
    axes, moment, least = np.eye(size), np.zeros((size, size)), np.inf
    for step in range(steps):
        gaps = x - y[ot.emd([], [], ot.dist(x @ axes, y @ axes)).argmax(axis=1)]
        moment += 2 / (step + 2) * (gaps.T @ gaps / len(x) - moment)
        values, axes = eigh(moment, subset_by_index=(size - dim, size - 1))
        least = min(least, values.sum())
    return least, None


def _covariance(x: np.ndarray, ridge: float) -> np.ndarray:
    return np.cov(x.T, bias=True) + ridge * np.eye(x.shape[1])


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The square root and its pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-14 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors * roots @ vectors.T, vectors / roots @ vectors.T


def _detour(x: np.ndarray, y: np.ndarray, dim: int) -> tuple[np.ndarray, ...]:
    """The pooled principal axes, both covariances in them, and the map on the first `dim`."""
    source, target = _covariance(x, RIDGE), _covariance(y, RIDGE)
    basis = np.linalg.eigh(source + target)[1][:, ::-1].copy()
    source, target = basis.T @ source @ basis, basis.T @ target @ basis
    return basis, source, target, monge_matrix(source[:dim, :dim], target[:dim, :dim])


def _conditional(covariance: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The other coordinates given the first `dim`: their regression, and their covariance."""
    slope = np.linalg.solve(covariance[:dim, :dim], covariance[:dim, dim:]).T
    return slope, covariance[dim:, dim:] - slope @ covariance[:dim, dim:]


def _linear_estimate(
    x: np.ndarray, y: np.ndarray, gap_covariance: np.ndarray, matrix: np.ndarray
) -> Estimate:
    origin, image = x.mean(axis=0), y.mean(axis=0)
    distance = ((origin - image) ** 2).sum() + np.trace(gap_covariance)
    return distance, lambda points: (points - origin) @ matrix.T + image
