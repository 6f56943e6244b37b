"""What the solvers take, two weighted clouds, and what they give, a sparse plan."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regot.errors import RegotError

LARGEST_COORDINATE = 1e150  # Its square, summed over the axes, is still a float64.
WEIGHT_SUM_TOLERANCE = 1e-5  # Admits weights normalised in float32.


@dataclass(frozen=True, eq=False)
class Plan:
    """Moves `mass[k]` from `x[rows[k]]` to `y[cols[k]]`, at a total `cost` of Σ mass·|x − y|²."""

    rows: np.ndarray
    cols: np.ndarray
    mass: np.ndarray
    cost: float


def checked_measures(
    x: Any, y: Any, a: Any = None, b: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Float64 points of one dimension, and weights that sum to 1: uniform, unless given."""
    x, y = checked_points(x, "x"), checked_points(y, "y")
    if x.shape[1] != y.shape[1]:
        raise RegotError(
            f"y: has {y.shape[1]} columns and x has {x.shape[1]}; give points of one dimension"
        )
    return x, y, _checked_weights(a, "a", len(x)), _checked_weights(b, "b", len(y))


def checked_points(points: Any, name: str) -> np.ndarray:
    """A writable C-ordered (n, d) array, so that kernels see one type; maybe `points` itself."""
    points = _numbers(points, name)
    if points.ndim != 2 or not points.size:
        raise RegotError(
            f"{name}: has shape {points.shape}; give an (n, d) array of at least one point"
        )
    if not -LARGEST_COORDINATE < points.min() <= points.max() < LARGEST_COORDINATE:
        raise RegotError(
            f"{name}: holds NaN, infinity or a value beyond {LARGEST_COORDINATE:g}; drop those rows"
        )
    return points


def _checked_weights(weights: Any, name: str, count: int) -> np.ndarray:
    if weights is None:
        return np.full(count, 1 / count)
    weights = _numbers(weights, name)
    if weights.shape != (count,):
        raise RegotError(f"{name}: has shape {weights.shape}; give {count} weights, one a point")
    if not weights.min() >= 0:
        raise RegotError(f"{name}: holds a negative weight or NaN; give weights of 0 or more")
    total = weights.sum()
    if abs(total - 1) > WEIGHT_SUM_TOLERANCE:
        raise RegotError(f"{name}: sums to {total:g}; give weights that sum to 1")
    return weights / total


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        return np.require(values, float, ["C", "W", "E"])
    except (TypeError, ValueError):
        raise RegotError(f"{name}: not an array of numbers; give a NumPy array") from None
