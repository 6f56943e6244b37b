"""Matching by the min-SWGG plan: sort both clouds along the best of many directions."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.matchers.base import Match, Matches
from regot.transport.plan import checked_measures
from regot.transport.slicing import DIRECTIONS, Slicer, checked_directions

# The target's orders are kept up to this many entries (256 MB); the rest are sorted each time.
KEPT_ENTRIES = 64_000_000


@dataclass(frozen=True, eq=False)
class Sliced:
    """`directions` is how many to draw, once per run, or an (L, d) array in the target's axes."""

    directions: Any = DIRECTIONS
    on_shared_part: ClassVar[bool] = True

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        directions = checked_directions(self.directions, target.dim, rng)
        slicer = Slicer(*checked_measures(source.points, target.points))
        kept = min(len(directions), KEPT_ENTRIES // len(target))
        target_orders = np.empty((kept, len(target)), np.uint32)

        def sort_target(start: int, stop: int) -> None:
            target_orders[start:stop] = slicer.y.orders(directions[start:stop])

        in_chunks(sort_target, kept, slicer.chunk_size(kept))

        def match(pose: np.ndarray) -> Matches:
            turn = pose[:-1, :-1]  # A shift changes no order, and adds the same to every cost.
            best = slicer.costs(directions, turn, target_orders).argmin()
            rows, cols, mass = slicer.couple(directions[best], turn)
            rows, cols = slicer.x.index.take(rows), slicer.y.index.take(cols)
            weights = None if slicer.one_to_one else mass
            return Matches(rows, target.points.take(cols, axis=0), weights, cols)

        return match
