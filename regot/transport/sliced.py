"""Sliced Wasserstein generalised geodesics (Mahey, Chapel, Gasso, Bonet and Courty, 2023).

SWGG pairs two clouds in the order of their projections on a line, and pays for that pairing in
the whole space. So it is a true plan, whose cost bounds the optimal one from above.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.plan import Plan, checked_measures
from regot.transport.sliced_descent import descend
from regot.transport.slicing import (
    DIRECTIONS,
    Slicer,
    along,
    checked_directions,
    partner_means,
    squares,
)

LINE_TOLERANCE = 1e-6  # How far y may stray from a line, against its length: float32 passes.
DESCENT_STEPS = 100  # Enough to cross the sphere and settle; each costs about ten sorts.


@dataclass(frozen=True, eq=False)
class SlicedPlan(Plan):
    """The plan that pairs points in the order of their projections on `direction`."""

    direction: np.ndarray
    shape: tuple[int, int] = field(repr=False)  # How many points x and y have.

    def map(self, y: Any) -> np.ndarray:
        """For each x, its partner's row of `y`: the target, or any values that its points carry.

        A point with several partners gets their weighted mean, and one of no weight gets NaN.
        """
        y = np.asarray(y)
        if y.shape[:1] != self.shape[1:]:
            raise RegotError(f"y: has shape {y.shape}; give {self.shape[1]} rows, one a target")
        return partner_means(self.rows, self.cols, self.mass, y, self.shape[0])


def min_swgg(
    x: Any,
    y: Any,
    a: Any = None,
    b: Any = None,
    directions: Any = DIRECTIONS,
    method: str = "random",
    seed: int | np.random.Generator = 0,
) -> SlicedPlan:
    """The cheapest SWGG plan over `directions`, a count to draw or an (L, d) array.

    `method="gradient"` goes on from there by descent on the sphere, and is never worse. It pays
    in high dimension, where no random direction is near a good one.
    """
    if method not in ("random", "gradient"):
        raise RegotError(f"method: {method!r} is unknown; give 'random' or 'gradient'")
    x, y, a, b = checked_measures(x, y, a, b)
    rng = np.random.default_rng(seed)
    directions = checked_directions(directions, x.shape[1], rng)
    slicer = Slicer(x, y, a, b)
    direction, cost = slicer.best(directions)
    if method == "gradient":
        direction, cost = slicer.best(descend(slicer, direction, DESCENT_STEPS, rng))
    rows, cols, mass = slicer.couple(direction)
    cost += float((slicer.shift**2).sum())  # Every plan pays for the gap between the means.
    rows, cols = slicer.x.index.take(rows), slicer.y.index.take(cols)
    return SlicedPlan(rows, cols, mass, cost, direction, (len(x), len(y)))


def swgg(x: Any, y: Any, direction: Any, a: Any = None, b: Any = None) -> SlicedPlan:
    """The SWGG plan along one `direction`, of any length."""
    return min_swgg(x, y, a, b, directions=[direction])


def swgg_geodesic(x: Any, y: Any, direction: Any, a: Any = None, b: Any = None) -> float:
    """`swgg`'s cost in its second form: 2 W²(x, ν) + 2 W²(ν, y) − 4 W²(μ, ν).

    The pivot ν lies on the line, midway between the two projections, and μ is the middle of the
    generalised geodesic through it. Each term has the closed form of `wasserstein_to_line`.
    """
    x, y, a, b = checked_measures(x, y, a, b)
    plan = swgg(x, y, direction, a, b)
    x, y = x - x[plan.rows[0]], y - x[plan.rows[0]]  # Far from the origin, the terms would cancel.
    middle = (x[plan.rows] + y[plan.cols]) / 2
    pivot = along(middle, plan.direction), plan.mass, plan.direction
    ends = _to_line(x, a, *pivot) + _to_line(y, b, *pivot)
    return max(2 * ends - 4 * _to_line(middle, plan.mass, *pivot), 0.0)


def wasserstein_to_line(x: Any, y: Any, a: Any = None, b: Any = None) -> float:
    """The exact squared Wasserstein distance when `y` lies on a line, in O(dn + n log n)."""
    x, y, a, b = checked_measures(x, y, a, b)
    y, b = y[b > 0], b[b > 0]
    rounding = np.finfo(float).eps * np.abs(y).max() * y.shape[1]
    x, y = x - y[0], y - y[0]
    farthest = y[squares(y).argmax()]
    length = np.sqrt((farthest**2).sum())
    direction = farthest / length if length else np.eye(1, y.shape[1])[0]
    positions = along(y, direction)
    stray = np.sqrt(squares(y - np.outer(positions, direction)).max())
    if stray > LINE_TOLERANCE * length + rounding:
        raise RegotError(f"y: strays {stray:.3g} from a line; use exact for clouds of any shape")
    return _to_line(x, a, positions, b, direction)


def _to_line(
    x: np.ndarray, a: np.ndarray, positions: np.ndarray, b: np.ndarray, direction: np.ndarray
) -> float:
    """By Pythagoras: the cost of dropping x onto a line through 0, plus that of moving along it."""
    projected = along(x, direction)
    drop = (a * squares(x - np.outer(projected, direction))).sum()
    return float(drop + swgg(projected[:, None], positions[:, None], [1.0], a, b).cost)
