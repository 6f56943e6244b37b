"""Exact optimal transport, in memory that grows with the points and not with their pairs."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.cells import Measure, arranged
from regot.transport.multiscale import Solution, TransportProblem
from regot.transport.plan import Plan, checked_measures
from regot.transport.pricing import PRUNED_DIMENSIONS

MOST_POINTS = 250_000  # A side.
MOST_PRODUCTS = 10**12  # n·m·d, in dimensions where every pair is looked at.
UNITS = 1 << 50  # Masses are whole numbers that sum to about this, so that flows cancel exactly.
# The last solution is a better start than a coarser level's, up to a move of this many times the
# spacing of the points on a surface, taken as their RMS radius over √n.
WARM_MOVE = 1.5


@dataclass(frozen=True, eq=False)
class ExactPlan(Plan):
    """A plan with the dual potentials that prove it optimal.

    u[i] + v[j] ≤ |x[i] − y[j]|², and cost = a·u + b·v − (1 − mass)·(max u + max v).
    """

    u: np.ndarray
    v: np.ndarray


def exact(x: Any, y: Any, a: Any = None, b: Any = None, mass: float = 1.0) -> ExactPlan:
    """The cheapest plan from x, (n, d), to y, (m, d), that moves the share `mass` of each."""
    x, y, a, b = checked_measures(x, y, a, b)
    solver = ExactSolver(x, y, a, b)
    rows, cols, moved = solver.solve(np.eye(x.shape[1] + 1), checked_mass(mass))
    gaps = x[rows] - y[cols]
    cost = float(np.einsum("i,ij,ij->", moved, gaps, gaps))
    return ExactPlan(rows, cols, moved, cost, *solver.potentials())


def checked_mass(mass: Any, otherwise: str = "") -> float:
    if not (isinstance(mass, Real) and 0 < float(mass) <= 1):
        raise RegotError(
            f"mass: {mass!r} is not a share; give a number above 0 and at most 1{otherwise}"
        )
    return float(mass)


class ExactSolver:
    """Transport between two checked measures, for one pose of the first after another."""

    def __init__(self, x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        if not is_within_limits(len(x), len(y), x.shape[1]):
            raise RegotError(
                f"exact transport: {len(x):,} by {len(y):,} points in {x.shape[1]}-D are past its "
                f"limit ({MOST_POINTS:,} a side, and n·m·d of {MOST_PRODUCTS:.0e} above "
                f"{PRUNED_DIMENSIONS}-D); take a sample, or use min-SWGG"
            )
        self._x, self._y = x, y
        self._total = UNITS - UNITS % (len(x) * len(y))  # Uniform weights divide it.
        self._source, self._rows, self._source_mean = arranged(x, _whole(a, self._total))
        self._target, self._cols, self._target_mean = arranged(y, _whole(b, self._total))
        self._last: Solution | None = None

    def solve(
        self, pose: np.ndarray, mass: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and masses of the best plan for x moved by `pose`, sorted by row."""
        linear = pose[:-1, :-1]
        source = self._source
        if not np.array_equal(linear, np.eye(len(linear))):
            source = Measure(np.einsum("ij,kj->ik", source.points, linear), source.weights)
        shift = (linear * self._source_mean).sum(axis=1) + pose[:-1, -1] - self._target_mean
        unmoved = self._total - max(round(mass * self._total), 1)
        problem = TransportProblem(source, self._target, shift, unmoved)
        near = self._last is not None and _is_near(problem, self._last.problem)
        self._last = last = problem.solve(self._last if near else None)
        rows, cols = self._rows[last.rows], self._cols[last.cols]
        order = np.argsort(rows * len(self._y) + cols)
        return rows[order], cols[order], last.flows[order] / self._total

    def potentials(self) -> tuple[np.ndarray, np.ndarray]:
        """The dual potentials of every point, weightless ones too, after solving for x unmoved."""
        assert self._last is not None
        x, y = self._x - self._source_mean, self._y - self._target_mean
        return self._last.potentials(x, y, self._rows, self._cols)


def is_within_limits(n: int, m: int, dim: int) -> bool:
    return max(n, m) <= MOST_POINTS and (dim <= PRUNED_DIMENSIONS or n * m * dim <= MOST_PRODUCTS)


def _whole(weights: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers in proportion to `weights` that sum to `total`. Float64 holds them exactly."""
    units = np.rint(weights * total)
    if excess := int(units.sum()) - total:
        heaviest = np.argsort(-units, kind="stable")[: min(abs(excess), np.count_nonzero(units))]
        units[heaviest] -= np.sign(excess)
        units[heaviest[0]] -= units.sum() - total
    return units


def _is_near(new: TransportProblem, old: TransportProblem) -> bool:
    if bool(new.unmoved) != bool(old.unmoved):  # Their potentials are of different costs.
        return False
    moves = new.source.points - old.source.points
    if new.unmoved:  # A shift does not change a plan that moves everything.
        moves += new.shift - old.shift
    return bool(np.einsum("ij,ij->", moves, moves) < WARM_MOVE**2 * new.source.variance)
