"""Weighted clouds in an order that keeps neighbours together, and their coarser copies."""

from dataclasses import dataclass

import numpy as np

MERGED = 4  # Points that become one at the next coarser level.
NEGLIGIBLE = 1e-15  # A smaller weight is lost in the rounding of the total.


@dataclass(frozen=True, eq=False)
class Measure:
    """Centred points in spatial order: each aligned run of 2ᵏ rows is a cell of a k-d tree."""

    points: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    @property
    def variance(self) -> float:
        squares = np.einsum("ij,ij->i", self.points, self.points)
        return float((squares * (self.weights / self.weights.sum())).sum())

    def coarser(self) -> "Measure":
        """Each run of `MERGED` points as one, at their centre of mass."""
        starts = np.arange(0, len(self), MERGED)
        weights = np.add.reduceat(self.weights, starts)
        moments = np.add.reduceat(self.points * self.weights[:, None], starts)
        return Measure(moments / weights[:, None], weights)


def mean_of(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # Summing offsets keeps the digits of map coordinates. BLAS would sum in an order of its own.
    origin = points[weights.argmax()]
    return origin + np.einsum("i,ij->j", weights / weights.sum(), points - origin)


def arranged(points: np.ndarray, weights: np.ndarray) -> tuple[Measure, np.ndarray, np.ndarray]:
    """The points that have mass as a `Measure`, the rows that they came from, and their mean."""
    mean = mean_of(points, weights)
    rows = np.flatnonzero(weights > NEGLIGIBLE)
    rows = rows[spatial_order(points[rows])]
    return Measure(points[rows] - mean, weights[rows]), rows, mean


def spatial_order(points: np.ndarray) -> np.ndarray:
    """Sort every cell along its widest axis and halve it, all the cells of a level at once."""
    order = position = np.arange(len(points))
    axes = np.ascontiguousarray(points.T)
    for level in range((len(points) - 1).bit_length(), MERGED.bit_length() - 1, -1):
        starts, cell = position[:: 1 << level], position >> level
        lows = np.minimum.reduceat(axes, starts, axis=1)
        widths = np.maximum.reduceat(axes, starts, axis=1) - lows
        axis = widths.argmax(axis=0)[cell]
        along = (axes[axis, position] - lows[axis, cell]) / (2 * widths[axis, cell] + 1e-300)
        step = np.argsort(cell + along)
        order, axes = order[step], axes.take(step, axis=1)
    return order
