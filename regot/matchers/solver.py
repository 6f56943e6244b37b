"""Matches from any transport solver in POT's form."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.poses import move
from regot.matchers.base import Match, Matches

MOST_COSTS = 50_000_000  # 400 MB, of which a solver makes several copies.


class Solver:
    """`function(a, b, costs, **options)` returns the (n, m) plan, as `ot.emd` does.

    The weights are uniform and sum to 1. The costs are squared distances in the working frame,
    where the target's size is about 1, so an option such as `reg` has no unit.
    """

    on_shared_part = True

    def __init__(self, function: Callable[..., Any], /, **options: Any) -> None:
        if not callable(function):
            raise RegotError(f"Solver: {function!r} is not a function; give one such as ot.emd")
        self.function, self.options = function, options

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"Solver({getattr(self.function, '__name__', self.function)}{options})"

    @property
    def version(self) -> Any:
        """Changes with the function's code: POT's release, or the function's own `version`."""
        if str(getattr(self.function, "__module__", "")).partition(".")[0] == "ot":
            return sys.modules["ot"].__version__
        return getattr(self.function, "version", None)

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        from scipy.spatial.distance import cdist

        n, m = len(source), len(target)
        if n * m > MOST_COSTS:
            raise RegotError(
                f"{self}: {n:,} by {m:,} points make more than {MOST_COSTS:,} costs; thin the "
                "clouds, or use align, which takes samples"
            )

        def match(pose: np.ndarray) -> Matches:
            costs = cdist(move(source.points, pose), target.points, "sqeuclidean")
            answer = self.function(np.full(n, 1 / n), np.full(m, 1 / m), costs, **self.options)
            plan = self._checked(answer, costs.shape)
            if np.count_nonzero(plan) <= n + m:  # An exact plan's pairs can each be weighed.
                rows, cols = np.nonzero(plan)
                return Matches(rows, target.points[cols], plan[rows, cols], cols)
            sent = plan.sum(axis=1)
            rows = np.flatnonzero(sent)
            places = np.einsum("ij,kj->ik", plan, np.ascontiguousarray(target.points.T))
            return Matches(rows, places[rows] / sent[rows, None], sent[rows])

        return match

    def _checked(self, answer: Any, shape: tuple[int, ...]) -> np.ndarray:
        if not isinstance(answer, np.ndarray) or answer.shape != shape:
            found = f"shape {answer.shape}" if hasattr(answer, "shape") else type(answer).__name__
            raise RegotError(f"{self}: returned {found}; return the plan, a {shape} NumPy array")
        plan = np.asarray(answer, float)
        if not np.isfinite(plan).all() or plan.min() < -1e-9 * plan.max():
            raise RegotError(
                f"{self}: returned negative mass or NaN; raise its regularisation, if it has any"
            )
        return plan.clip(0)  # Solvers round an empty entry either way.
