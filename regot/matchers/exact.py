"""Matches from the exact optimal-transport plan."""

from dataclasses import dataclass

import numpy as np

from regot.geometry.cloud import Cloud
from regot.matchers.base import Match, Matches
from regot.transport.exact_solver import ExactSolver, checked_mass
from regot.transport.plan import checked_measures


@dataclass(frozen=True)
class Exact:
    """Moves the cheapest share `mass` of each cloud. Set it to the overlap, or a little less."""

    mass: float = 1.0

    def __post_init__(self) -> None:
        checked_mass(self.mass)

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        solver = ExactSolver(*checked_measures(source.points, target.points), self.mass)

        def match(pose: np.ndarray) -> Matches:
            rows, cols, mass = solver.solve(pose)
            return Matches(rows, target.points[cols], mass, cols)

        return match
