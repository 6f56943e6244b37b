"""The least-squares motion between matched points (Kabsch, Umeyama), in any dimension.

It works from *moments*: the (d+1, d+2) array Σ w [y, 1]ᵀ [x, 1], with Σ w |x|² at [0, d+1].
NumPy's SVD and the calls around it cost more than the rest of an iteration at 2,000 points.
"""

import numpy as np

from regot.compute.jit import inline, kernel, strict_kernel
from regot.engine.motions import Motion

SWEEPS = 30  # Jacobi's method needs about five.


def fit_moments(
    moments: np.ndarray, motion: Motion, scales: tuple[float, float] = (0.0, np.inf)
) -> tuple[np.ndarray, np.ndarray]:
    """A pose for each of a stack of moments, and how far it moves the x, RMS."""
    count, side = moments.shape[:2]
    poses, sizes = np.zeros((count, side, side)), np.empty(count)
    low, high = scales if motion.scales else (1.0, 1.0)
    _fit(moments, motion.turning, low, high, np.empty((4, side, side)), poses, sizes)
    return poses, sizes


@kernel
def add_moments(
    start: int, stop: int, x: np.ndarray, y: np.ndarray, weights: np.ndarray, moments: np.ndarray
) -> None:
    dim = x.shape[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        if weights[i] > 0:
            if dim == 3:  # A constant lets the compiler unroll.
                add_pair(moments, x, y, i, weights[i], 3)
            else:
                add_pair(moments, x, y, i, weights[i], dim)


@inline
def add_pair(moments: np.ndarray, x: np.ndarray, y: np.ndarray, i: int, w: float, dim: int) -> None:
    square = 0.0
    for a in range(dim):
        weighted = w * x[i, a]
        square += weighted * x[i, a]
        moments[dim, a] += weighted
        moments[a, dim] += w * y[i, a]
        for b in range(dim):
            moments[b, a] += weighted * y[i, b]
    moments[0, dim + 1] += square
    moments[dim, dim] += w


@strict_kernel
def _fit(
    moments: np.ndarray,
    turning: int,
    low: float,
    high: float,
    work: np.ndarray,
    poses: np.ndarray,
    sizes: np.ndarray,
) -> None:
    dim, covariance = poses.shape[1] - 1, work[3]
    for k in range(len(moments)):
        sums, pose = moments[k], poses[k]
        unit = 1 / sums[dim, dim]
        variance = square = sums[0, dim + 1] * unit
        for a in range(dim):
            variance -= sums[dim, a] * unit * sums[dim, a] * unit
            for b in range(dim):
                covariance[a, b] = (sums[a, b] - sums[a, dim] * unit * sums[dim, b]) * unit
            covariance[a, a] += 1e-14 * square + 1e-60  # No turn, where the matches leave one free.
            pose[a, a] = 1
        _rotation(covariance, turning, work[0], work[1], work[2], pose)
        gain = 0.0
        for a in range(dim):
            for b in range(dim):
                gain += pose[a, b] * covariance[a, b]
        scale = gain / variance if variance > 0 else 1.0
        scale = low if scale < low else high if scale > high else scale
        size, pose[dim, dim] = 0.0, 1
        for a in range(dim):
            pose[a, dim] = sums[a, dim] * unit
            shift = pose[a, dim] - sums[dim, a] * unit
            size += shift * shift
            for b in range(dim):
                pose[a, b] *= scale
                pose[a, dim] -= pose[a, b] * sums[dim, b] * unit
                size += abs(variance) / dim * (pose[a, b] - (a == b)) * (pose[a, b] - (a == b))
        sizes[k] = np.sqrt(size)


@inline
def _dot(rows: np.ndarray, i: int, j: int, size: int) -> float:
    total = 0.0
    for a in range(size):
        total += rows[i, a] * rows[j, a]
    return total


@inline
def _rotation(
    covariance: np.ndarray, size: int, u: np.ndarray, v: np.ndarray, lu: np.ndarray, out: np.ndarray
) -> None:
    """The rotation nearest the leading block, by one-sided Jacobi. Rows hold singular vectors."""
    for i in range(size):
        for a in range(size):
            u[i, a], v[i, a] = covariance[a, i], i == a
    for _ in range(SWEEPS):
        settled = True
        for i in range(size):
            for j in range(i):
                p, q, r = _dot(u, i, i, size), _dot(u, j, j, size), _dot(u, i, j, size)
                if r * r > 1e-31 * p * q:
                    settled, z = False, (q - p) / (2 * r)
                    tan = (1 if z >= 0 else -1) / (abs(z) + np.sqrt(1 + z * z))
                    cos = 1 / np.sqrt(1 + tan * tan)
                    for a in range(size):
                        u[i, a], u[j, a] = (
                            cos * (u[i, a] - tan * u[j, a]),
                            cos * (u[j, a] + tan * u[i, a]),
                        )
                        v[i, a], v[j, a] = (
                            cos * (v[i, a] - tan * v[j, a]),
                            cos * (v[j, a] + tan * v[i, a]),
                        )
        if settled:
            break
    weakest, least = 0, np.inf
    for i in range(size):
        norm = np.sqrt(_dot(u, i, i, size))
        if norm < least:
            weakest, least = i, norm
        for a in range(size):
            lu[i, a] = u[i, a] = u[i, a] / norm
    flip = _mirrors(lu, size)  # V is a product of rotations, so only U can.
    for a in range(size):
        for b in range(size):
            out[a, b] = 0
            for i in range(size):
                out[a, b] += (-1 if flip and i == weakest else 1) * u[i, a] * v[i, b]


@inline
def _mirrors(rows: np.ndarray, size: int) -> bool:
    """Whether the determinant is negative, by Givens rotations, which destroy `rows`."""
    negative = False
    for i in range(size):
        for j in range(i + 1, size):
            norm = np.sqrt(rows[i, i] * rows[i, i] + rows[j, i] * rows[j, i])
            if norm > 0:
                cos, sin = rows[i, i] / norm, rows[j, i] / norm
                for a in range(size):
                    first, second = rows[i, a], rows[j, a]
                    rows[i, a], rows[j, a] = cos * first + sin * second, cos * second - sin * first
        negative ^= rows[i, i] < 0
    return negative
