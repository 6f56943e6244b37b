"""The sums and the small solve behind `residuals`. In 2-D, z is 0."""

import numpy as np

from regot.jit import inline, kernel

FLATNESS = 1e-3  # Generalised ICP's variance across a surface, over that along it (Segal et al.).
DAMPING = 1e-9  # Holds still a motion that the matches leave exactly free.

Vector = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]  # xx, xy, xz, yy, yz, zz


@kernel
def moments(
    start: int, stop: int, x: np.ndarray, y: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Σ w [x, 1]ᵀ [x, 1, y], except that Σ w |x|² in the first entry stands for the xᵀx block."""
    dim = x.shape[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        if weights[i] > 0:
            if dim == 3:  # A constant lets the compiler unroll.
                _add_moments(x, y, i, weights[i], sums, 3)
            else:
                _add_moments(x, y, i, weights[i], sums, dim)


@inline
def _add_moments(
    x: np.ndarray, y: np.ndarray, i: int, w: float, sums: np.ndarray, dim: int
) -> None:
    square = 0.0
    for a in range(dim):
        weighted = w * x[i, a]
        square += weighted * x[i, a]
        sums[dim, a] += weighted
        sums[dim, dim + 1 + a] += w * y[i, a]
        for b in range(dim):
            sums[a, dim + 1 + b] += weighted * y[i, b]
    sums[0, 0] += square
    sums[dim, dim] += w


@inline
def _row(points: np.ndarray, i: int) -> Vector:
    return points[i, 0], points[i, 1], points[i, 2] if points.shape[1] == 3 else 0.0


@inline
def _metric(turn: np.ndarray, own: np.ndarray, i: int, other: np.ndarray, j: int) -> Symmetric:
    """The M of a residual rᵀMr, scaled so that it is the squared distance across a shared plane."""
    ax, ay, az = other[j, 0], other[j, 1], other[j, 2]
    if not len(own):
        return ax * ax, ax * ay, ax * az, ay * ay, ay * az, az * az
    x, y, z = own[i, 0], own[i, 1], own[i, 2]
    bx, by, bz = turn[0, 0] * x + turn[0, 1] * y, turn[1, 0] * x + turn[1, 1] * y, 0.0
    if len(turn) == 4:
        bx, by = bx + turn[0, 2] * z, by + turn[1, 2] * z
        bz = turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z
    # The summed covariance 2I − c(aaᵀ + bbᵀ) has eigenvectors a ± b, so its inverse is closed.
    c, cos = 1 - FLATNESS, ax * bx + ay * by + az * bz
    p, q = FLATNESS * c / (4 - 2 * c * (1 + cos)), FLATNESS * c / (4 - 2 * c * (1 - cos))
    ux, uy, uz, vx, vy, vz = ax + bx, ay + by, az + bz, ax - bx, ay - by, az - bz
    return (
        p * ux * ux + q * vx * vx + FLATNESS,
        p * ux * uy + q * vx * vy,
        p * ux * uz + q * vx * vz,
        p * uy * uy + q * vy * vy + FLATNESS,
        p * uy * uz + q * vy * vz,
        p * uz * uz + q * vz * vz + FLATNESS,
    )


@inline
def _times(m: Symmetric, x: float, y: float, z: float) -> Vector:
    return (
        m[0] * x + m[1] * y + m[2] * z,
        m[1] * x + m[3] * y + m[4] * z,
        m[2] * x + m[4] * y + m[5] * z,
    )


@kernel
def surface_squares(
    start: int,
    stop: int,
    moved: np.ndarray,
    matched: np.ndarray,
    weights: np.ndarray,
    turn: np.ndarray,
    source_normals: np.ndarray,
    source_rows: np.ndarray,
    target_normals: np.ndarray,
    target_rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        squares[i] = 0
        if weights[i] > 0:
            m = _metric(turn, source_normals, source_rows[i], target_normals, target_rows[i])
            p, q = _row(moved, i), _row(matched, i)
            x, y, z = p[0] - q[0], p[1] - q[1], p[2] - q[2]
            a, b, c = _times(m, x, y, z)
            squares[i] = abs(a * x + b * y + c * z)


@inline
def _add_column(sums: np.ndarray, row: int, last: int, p: Vector, f: Vector) -> None:
    """Add the entries up to `last` of Jᵀf, where J = [−[p]×, I, p] moves the point p."""
    sums[row, 0] += p[1] * f[2] - p[2] * f[1]
    if last >= 1:
        sums[row, 1] += p[2] * f[0] - p[0] * f[2]
    if last >= 2:
        sums[row, 2] += p[0] * f[1] - p[1] * f[0]
    if last >= 3:
        sums[row, 3] += f[0]
    if last >= 4:
        sums[row, 4] += f[1]
    if last >= 5:
        sums[row, 5] += f[2]
    if last >= 6:
        sums[row, 6] += p[0] * f[0] + p[1] * f[1] + p[2] * f[2]


@kernel
def normal_equations(
    start: int,
    stop: int,
    moved: np.ndarray,
    matched: np.ndarray,
    weights: np.ndarray,
    turn: np.ndarray,
    source_normals: np.ndarray,
    source_rows: np.ndarray,
    target_normals: np.ndarray,
    target_rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The lower half of Σ w JᵀMJ; in the last row Σ w JᵀMr; in the last column Σ w [p, 1, |p|²]."""
    for i in range(np.uint64(start), np.uint64(stop)):
        w = weights[i]
        if w > 0:
            m = _metric(turn, source_normals, source_rows[i], target_normals, target_rows[i])
            m = w * m[0], w * m[1], w * m[2], w * m[3], w * m[4], w * m[5]
            p, q = _row(moved, i), _row(matched, i)
            x, y, z = p
            _add_column(sums, 0, 0, p, _times(m, 0.0, -z, y))
            _add_column(sums, 1, 1, p, _times(m, z, 0.0, -x))
            _add_column(sums, 2, 2, p, _times(m, -y, x, 0.0))
            _add_column(sums, 3, 3, p, (m[0], m[1], m[2]))
            _add_column(sums, 4, 4, p, (m[1], m[3], m[4]))
            _add_column(sums, 5, 5, p, (m[2], m[4], m[5]))
            _add_column(sums, 6, 6, p, _times(m, x, y, z))
            _add_column(sums, 7, 6, p, _times(m, q[0] - x, q[1] - y, q[2] - z))
            sums[0, 7] += w * x
            sums[1, 7] += w * y
            sums[2, 7] += w * z
            sums[3, 7] += w
            sums[4, 7] += w * (x * x + y * y + z * z)


@kernel
def gauss_newton(
    sums: np.ndarray, twists: np.ndarray, least_scale: float, work: np.ndarray, step: np.ndarray
) -> float:
    """Solve `normal_equations` within the span of `twists`. Fills `step` and returns its size."""
    count, total = twists.shape[1], sums[3, 7]
    for a in range(count):
        for i in range(7):
            work[a, count] += twists[i, a] * sums[7, i]
            for j in range(7):
                for b in range(count):
                    entry = sums[i, j] if j < i else sums[j, i]
                    work[a, b] += twists[i, a] * entry * twists[j, b]
        work[a, a] += DAMPING * total
    for a in range(count):  # Gauss–Jordan; the matrix is positive definite, so it needs no pivot.
        for b in range(count):
            ratio = work[b, a] / work[a, a] if b != a else 0.0
            for j in range(count + 1):
                work[b, j] -= ratio * work[a, j]
    for i in range(7):
        work[7, i] = 0
        for a in range(count):
            work[7, i] += twists[i, a] * work[a, count] / work[a, a]
    w, growth = (work[7, 0], work[7, 1], work[7, 2]), work[7, 6]

    # Turn about the matches' centroid c, where the linear model holds best.
    c = sums[0, 7] / total, sums[1, 7] / total, sums[2, 7] / total
    variance = abs(sums[4, 7] / total - c[0] * c[0] - c[1] * c[1] - c[2] * c[2])
    scale = 1 + growth if 1 + growth > least_scale else least_scale
    square = w[0] * w[0] + w[1] * w[1] + w[2] * w[2]
    cayley, dim = 1 / (1 + square / 4), len(step) - 1
    size = variance * (square + (scale - 1) * (scale - 1))
    for i in range(dim):
        j, k = (i + 1) % 3, (i + 2) % 3
        shift = work[7, 3 + i] + w[j] * c[k] - w[k] * c[j] + growth * c[i]
        size += shift * shift
        step[i, dim] = c[i] + shift
        for b in range(dim):
            cross = w[j] if b == k else -w[k] if b == j else 0.0
            twice = w[i] * w[b] if b != i else -w[j] * w[j] - w[k] * w[k]
            step[i, b] = scale * ((b == i) + cayley * (cross + twice / 2))
            step[i, dim] -= step[i, b] * c[b]
    step[dim, dim] = 1
    return np.sqrt(size)
