"""Transport where one cloud lies on a line: a sort, where the simplex would be at its slowest."""

import numpy as np

from regot.transport.cells import Measure

STRAIGHTNESS = 5e-14  # Of the cloud's radius. A bend this small costs no more than rounding does.


def line_of(points: np.ndarray) -> np.ndarray | None:
    """The direction of the line through the origin that holds all the points, if one does."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    reach = lengths.max()
    axis = points[lengths.argmax()] / (reach or 1.0)
    off = points - np.einsum("ij,j->i", points, axis)[:, None] * axis
    return axis if np.abs(off).max() <= STRAIGHTNESS * reach else None


def monotone(source: Measure, target: Measure, axis: np.ndarray) -> tuple[np.ndarray, ...]:
    """The plan that keeps the order along `axis`: rows, columns, flows, and φ + ψ ≥ 2·x·y."""
    s, t = (np.einsum("ij,j->i", side.points, axis) for side in (source, target))
    row_order, col_order = np.argsort(s), np.argsort(t)
    row_ends, col_ends = source.weights[row_order].cumsum(), target.weights[col_order].cumsum()
    # A staircase through the pairs: each step passes to the next row or to the next column.
    ends = np.concatenate([row_ends[:-1], col_ends[:-1]])
    steps = np.argsort(ends, kind="stable")
    rank = np.append(0, np.cumsum(steps < len(source) - 1))
    rows, cols = row_order[rank], col_order[np.arange(len(rank)) - rank]
    flows = np.diff(ends[steps], prepend=0, append=row_ends[-1])
    phi, psi = np.empty(len(source)), np.empty(len(target))
    phi[rows] = np.cumsum(2 * np.diff(s[rows], prepend=0) * t[cols])
    psi[cols] = 2 * s[rows] * t[cols] - phi[rows]
    return rows[flows > 0], cols[flows > 0], flows[flows > 0], phi, psi
