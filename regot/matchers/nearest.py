"""Each source point goes to the nearest point of the target, or of its surface for a mesh."""

from dataclasses import dataclass, replace
from math import inf
from typing import ClassVar

import numpy as np

from regot.compute.jit import read_only
from regot.compute.threads import parallel_map, thread_count
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import NearestTracker, order_of, tree_of
from regot.geometry.mesh import closest_on
from regot.geometry.poses import move
from regot.matchers.base import Match, Matches

WORTH_A_THREAD = 8000  # Points in a tree that takes longer to build than a thread does to wake.


@dataclass(frozen=True)
class Nearest:
    reach: float = inf  # In the working frame. Beyond it, a match is merely some far point.
    takes_meshes: ClassVar[bool] = True
    on_shared_part: ClassVar[bool] = True

    def within(self, reach: float) -> "Nearest":
        return replace(self, reach=min(reach, self.reach))

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator | None = None) -> Match:
        if source.dim > 3:
            return _in_any_dimension(source, target)
        return _by_tree(source, target, self.reach)


def _by_tree(source: Cloud, target: Cloud, reach: float) -> Match:
    if target.faces is None and len(source) > WORTH_A_THREAD:
        parallel_map(tree_of, [source, target])
    order = read_only(order_of(source), np.int64)
    points = source.points.take(order, axis=0)
    if target.faces is not None:

        def match_surface(pose: np.ndarray) -> Matches:
            faces, spots = closest_on(target, move(points, pose), reach)
            return Matches(order, spots, target=faces)

        return match_surface
    tracker = NearestTracker(points, target, reach)
    spots, rows = (
        read_only(tracker.points),
        read_only(tracker.rows, np.int64),
    )  # Views that follow it.

    def match(pose: np.ndarray) -> Matches:
        tracker.update(pose)
        return Matches(order, spots, target=rows)

    return match


def _in_any_dimension(source: Cloud, target: Cloud) -> Match:
    from scipy.spatial import KDTree

    tree = KDTree(target.points)

    def match(pose: np.ndarray) -> Matches:
        rows = tree.query(move(source.points, pose), workers=thread_count())[1]
        return Matches(np.arange(len(source)), target.points[rows], target=rows)

    return match
