"""A matcher's answer, checked and measured at the current pose."""

from dataclasses import dataclass, field

import numpy as np

from regot.compute.jit import kernel, read_only
from regot.compute.threads import in_chunks
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import place, rows_of
from regot.matchers.base import Matches

CHUNK = 16384  # Matches per task.


@dataclass(slots=True)
class Correspondences:
    pose: np.ndarray
    source: np.ndarray  # (k,) rows of the source
    target: np.ndarray | None  # (k,) rows of the target
    moved: np.ndarray  # (k, d) the source points under `pose`
    matched: np.ndarray  # (k, d) where they should go
    squares: np.ndarray  # (k,) the squared distance between the two, or 0 if too far
    weights: np.ndarray  # (k,) 0 if too far. They may be lowered, and never raised from 0.
    tables: dict[object, np.ndarray] = field(default_factory=dict, init=False)  # By term.

    def summary(self) -> tuple[float, int]:
        """The weighted RMS distance of the pairs that have weight, and their count."""
        return _summary(self.weights, self.squares)


def measure(
    matches: Matches,
    source: Cloud,
    pose: np.ndarray,
    max_distance: float,
    spent: Correspondences | None = None,
) -> Correspondences:
    """It overwrites the arrays of `spent`: fresh ones take longer to map than to fill."""
    if not isinstance(matches, Matches):
        raise RegotError(f"matcher: returned {type(matches).__name__}; return a regot.Matches")
    rows, matched = checked_rows(matches.source, len(source), "source"), read_only(matches.points)
    count = len(rows)
    if matched.shape != (shape := (count, source.dim)):
        if count:
            raise RegotError(
                f"matcher: returned points of shape {matched.shape} for {count} source rows; "
                f"return {shape}"
            )
        matched = matched.reshape(shape)
    if spent is not None and len(spent.weights) == count:
        moved, squares, weights = spent.moved, spent.squares, spent.weights
    else:
        moved, squares, weights = np.empty(shape), np.empty(count), np.empty(count)
    inputs = source.points, rows, matched, pose, min(max_distance, 1e150) ** 2
    in_chunks(_measure, count, CHUNK, *inputs, moved, squares, weights)
    if matches.weights is not None:
        given = np.asarray(matches.weights, float)
        if given.shape != (count,) or not np.isfinite(given).all() or (given < 0).any():
            raise RegotError("matcher: returned bad weights; give each match one, finite and ≥ 0")
        weights *= given
    return Correspondences(pose, rows, matches.target, moved, matched, squares, weights)


def checked_rows(rows: np.ndarray, count: int, cloud: str) -> np.ndarray:
    """`rows` as a kernel takes them. Kernels do not check bounds, and a matcher may be a user's."""
    rows = np.asarray(rows)
    if rows.ndim == 1 and (rows.dtype.kind in "iu" or not len(rows)):
        rows = read_only(rows, np.int64)
        if _all_below(rows, count):
            return rows
    raise RegotError(f"matcher: returned bad {cloud} rows; give integers from 0 to {count - 1}")


@kernel
def _all_below(rows: np.ndarray, count: int) -> bool:
    outside = False
    for i in range(len(rows)):
        outside |= (rows[i] < 0) | (rows[i] >= count)
    return not outside


@kernel
def _summary(weights: np.ndarray, squares: np.ndarray) -> tuple[float, int]:
    total, mass, count = 0.0, 0.0, 0
    for i in range(len(weights)):
        total, mass, count = (
            total + weights[i] * squares[i],
            mass + weights[i],
            count + (weights[i] > 0),
        )
    return np.sqrt(total / mass), count


@kernel
def _measure(
    start: int,
    stop: int,
    points: np.ndarray,
    rows: np.ndarray,
    matched: np.ndarray,
    pose: np.ndarray,
    limit: float,
    moved: np.ndarray,
    squares: np.ndarray,
    weights: np.ndarray,
) -> None:
    dim, motion = points.shape[1], rows_of(pose)
    for i in range(np.uint64(start), np.uint64(stop)):
        row, square = np.uint64(rows[i]), 0.0
        if dim == 3:  # The common case, unrolled.
            x, y, z = place(points, row, motion)
            dx, dy, dz = x - matched[i, 0], y - matched[i, 1], z - matched[i, 2]
            moved[i, 0], moved[i, 1], moved[i, 2], square = x, y, z, dx * dx + dy * dy + dz * dz
        else:
            for a in range(dim):
                moved[i, a] = pose[a, dim]
                for b in range(dim):
                    moved[i, a] += pose[a, b] * points[row, b]
                square += (moved[i, a] - matched[i, a]) * (moved[i, a] - matched[i, a])
        near = square <= limit
        squares[i], weights[i] = square if near else 0.0, near
