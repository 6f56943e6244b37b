"""Matches from the exact optimal-transport plan."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from regot.geometry.cloud import Cloud
from regot.matchers.base import Match, Matches
from regot.matchers.shared import Narrowing
from regot.transport.exact_solver import ExactSolver, checked_mass
from regot.transport.plan import checked_measures

# With mass="auto". What lies within reach includes a rim beyond the overlap, and to move that
# would drag the clouds together: so move less. Too little, and the best pairs merely hold the pose.
CAUTION = 0.8
SPACINGS = 3.0  # The least reach: wide enough that whole clouds count as wholly shared.


@dataclass(frozen=True)
class Exact:
    """Moves the cheapest share `mass` of each cloud. Set it to the overlap, or a little less;
    or to "auto", for the share that lies within a reach that shrinks at each iteration.
    """

    mass: float | Literal["auto"] = 1.0
    on_shared_part: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not (isinstance(self.mass, str) and self.mass == "auto"):
            checked_mass(self.mass, ', or "auto"')

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        solver = ExactSolver(*checked_measures(source.points, target.points))
        narrowing = Narrowing(source, target, SPACINGS) if self.mass == "auto" else None

        def share(pose: np.ndarray) -> float:
            if narrowing is None:
                return float(self.mass)
            shared = narrowing(pose)
            return CAUTION * min(len(shared.source) / len(source), len(shared.target) / len(target))

        def match(pose: np.ndarray) -> Matches:
            rows, cols, mass = solver.solve(pose, share(pose))
            return Matches(rows, target.points[cols], mass, cols)

        return match
