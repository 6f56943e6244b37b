"""The sums and the small solve behind the plane and generalised residuals. In 2-D, z is 0."""

import numpy as np

from regot.compute.jit import inline, kernel
from regot.geometry.kdtree import rows_of

DAMPING = 1e-9  # Holds still a motion that the matches leave exactly free.

POINT, GAP, THEIRS, OWN, ROWS = 0, 3, 6, 9, 12  # The rows of a table of pairs.

Vector = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]  # xx, xy, xz, yy, yz, zz


@kernel
def gather(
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
    table: np.ndarray,
) -> None:
    """Lay pairs out in the columns of `table`, so that the sums over them use the vector units."""
    solid, first, (a, b, c) = moved.shape[1] == 3, np.uint64(start), rows_of(turn)
    for k in range(np.uint64(stop - start)):
        i = first + k
        point = gap = own = 0.0, 0.0, 0.0  # Vector code reads them all, and denormals are slow.
        if weights[i] > 0:
            point = moved[i, 0], moved[i, 1], moved[i, 2] if solid else 0.0
            rise = matched[i, 2] - point[2] if solid else 0.0
            gap = matched[i, 0] - point[0], matched[i, 1] - point[1], rise
        if len(source_normals):
            j = np.uint64(source_rows[i])
            normal = source_normals[j, 0], source_normals[j, 1], source_normals[j, 2]
            own = _dot(a[:3], normal), _dot(b[:3], normal), _dot(c[:3], normal)
        j = np.uint64(target_rows[i])
        theirs = target_normals[j, 0], target_normals[j, 1], target_normals[j, 2]
        _lay(table, POINT, k, point)
        _lay(table, GAP, k, gap)
        _lay(table, THEIRS, k, theirs)
        _lay(table, OWN, k, own)


@inline
def _lay(table: np.ndarray, row: int, k: int, vector: Vector) -> None:
    table[row, k], table[row + 1, k], table[row + 2, k] = vector


@inline
def _vector(table: np.ndarray, row: int, k: int) -> Vector:
    return table[row, k], table[row + 1, k], table[row + 2, k]


@inline
def _metric(table: np.ndarray, k: int, flatness: float) -> Symmetric:
    """The M of a residual rᵀMr, scaled so that it is the squared distance across a shared plane."""
    (ax, ay, az), (bx, by, bz) = _vector(table, THEIRS, k), _vector(table, OWN, k)
    if flatness == 0:
        return ax * ax, ax * ay, ax * az, ay * ay, ay * az, az * az
    # The summed covariance 2I − c(aaᵀ + bbᵀ) has eigenvectors a ± b, so its inverse is closed.
    c, cos = 1 - flatness, ax * bx + ay * by + az * bz
    p = flatness * c / (4 - 2 * c * (1 + cos))
    q = flatness * c / (4 - 2 * c * (1 - cos))
    ux, uy, uz, vx, vy, vz = ax + bx, ay + by, az + bz, ax - bx, ay - by, az - bz
    return (
        p * ux * ux + q * vx * vx + flatness,
        p * ux * uy + q * vx * vy,
        p * ux * uz + q * vx * vz,
        p * uy * uy + q * vy * vy + flatness,
        p * uy * uz + q * vy * vz,
        p * uz * uz + q * vz * vz + flatness,
    )


@inline
def _times(m: Symmetric, v: Vector) -> Vector:
    x, y, z = v
    return (
        m[0] * x + m[1] * y + m[2] * z,
        m[1] * x + m[3] * y + m[4] * z,
        m[2] * x + m[4] * y + m[5] * z,
    )


@kernel
def squares(table: np.ndarray, flatness: float, out: np.ndarray) -> None:
    for k in range(np.uint64(len(out))):
        gap = _vector(table, GAP, k)
        out[k] = abs(_dot(gap, _times(_metric(table, k, flatness), gap)))


@inline
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def _put(sums: np.ndarray, row: int, turn: Vector, shift: Vector, scale: float) -> None:
    for axis in range(3):
        sums[row, axis], sums[row, 3 + axis] = turn[axis], shift[axis]
    sums[row, 6] = scale


@kernel
def normal_equations(
    table: np.ndarray, weights: np.ndarray, flatness: float, sums: np.ndarray
) -> None:
    """With J = [−[p]×, I, p], which moves the point p: the lower half of Σ w JᵀMJ; in the last row,
    Σ w JᵀMr; in the last column, Σ w [p, 1, |p|²]. Sums in tuples stay out of memory."""
    zero = 0.0, 0.0, 0.0
    rx = ry = rz = tx = ty = tz = mx = my = mz = zero  # Rows: turn·turn, shift·turn, shift·shift.
    grow_turn = grow_shift = pull_turn = pull_shift = centre = zero
    grow = pull = total = spread = 0.0
    for k in range(np.uint64(table.shape[1])):
        w = weights[k]
        m = _metric(table, k, flatness)
        m = w * m[0], w * m[1], w * m[2], w * m[3], w * m[4], w * m[5]
        p = _vector(table, POINT, k)
        a, b, c = (m[0], m[1], m[2]), (m[1], m[3], m[4]), (m[2], m[4], m[5])
        mx, my, mz = _plus(mx, a), _plus(my, b), _plus(mz, c)
        a, b, c = _cross(p, a), _cross(p, b), _cross(p, c)
        tx, ty, tz = _plus(tx, a), _plus(ty, b), _plus(tz, c)
        rx = _plus(rx, _cross(p, (a[0], b[0], c[0])))
        ry = _plus(ry, _cross(p, (a[1], b[1], c[1])))
        rz = _plus(rz, _cross(p, (a[2], b[2], c[2])))
        f, g = _times(m, p), _times(m, _vector(table, GAP, k))
        grow_turn, grow_shift = _plus(grow_turn, _cross(p, f)), _plus(grow_shift, f)
        pull_turn, pull_shift = _plus(pull_turn, _cross(p, g)), _plus(pull_shift, g)
        grow, pull = grow + _dot(p, f), pull + _dot(p, g)
        centre = _plus(centre, (w * p[0], w * p[1], w * p[2]))
        total, spread = total + w, spread + w * _dot(p, p)
    for axis in range(3):
        _put(sums, axis, (rx, ry, rz)[axis], zero, 0.0)
        _put(sums, 3 + axis, (tx, ty, tz)[axis], (mx, my, mz)[axis], 0.0)
        sums[axis, 7] = centre[axis]
    _put(sums, 6, grow_turn, grow_shift, grow)
    _put(sums, 7, pull_turn, pull_shift, pull)
    sums[3, 7], sums[4, 7] = total, spread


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
