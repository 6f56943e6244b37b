"""Which part of two clouds is shared, estimated anew at each iteration."""

from typing import NamedTuple

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.distances import spacings
from regot.geometry.poses import invert, move, scale_of
from regot.matchers.base import Match
from regot.matchers.nearest import Nearest

FIRST = 2.0  # The first reach, in median gaps. A good start stays; a rough one sees most points.
WIDE = 0.2  # And at least this, in the working frame: walls that slide hide a shift from the gaps.
DECAY = 0.93  # Of the reach, at each iteration. Faster leaves the pose behind.
SPACINGS = 2.0  # The least reach, in point spacings: samples of one surface lie this near.
LEAST_SHARE, LAG = 0.2, 2.0  # It waits at LAG times the gap within which this share lies.


class Shared(NamedTuple):
    source: np.ndarray  # The rows that lie within `reach` of the other cloud.
    target: np.ndarray
    partners: np.ndarray  # For each of those source points, the nearest row of the target.
    reach: float
    gap: float  # The median distance from those source points to the target.


class Narrowing:
    """Counts as shared what lies within a reach of the other cloud. Each call shortens it."""

    def __init__(self, source: Cloud, target: Cloud, least: float = SPACINGS) -> None:
        self._source, self._target = source, target
        self._ahead, self._back = Nearest().bind(source, target), Nearest().bind(target, source)
        self._least = [
            least * spacings(each)[1] if len(each) > 1 else 0.0 for each in (source, target)
        ]
        self._reach, self._wide = np.inf, WIDE

    def __call__(self, pose: np.ndarray) -> Shared:
        scale = scale_of(pose)
        ahead, partners = _gaps(self._ahead, self._source, pose)
        back = scale * _gaps(self._back, self._target, invert(pose))[0]
        # A small cloud may lie wholly on a large one, so the nearer of the two sets the reach.
        low, median = np.min([_low_and_median(each) for each in (ahead, back)], axis=0)
        least = max(scale * self._least[0], self._least[1], LAG * low) + 1e-12
        self._wide *= DECAY
        self._reach = max(min(DECAY * self._reach, FIRST * median), self._wide, least)
        rows, cols = (np.flatnonzero(each <= self._reach) for each in (ahead, back))
        return Shared(rows, cols, partners[rows], self._reach, _low_and_median(ahead[rows])[1])


def _low_and_median(gaps: np.ndarray) -> np.ndarray:
    ranks = [int(LEAST_SHARE * len(gaps)), len(gaps) // 2]
    return np.partition(gaps, ranks)[ranks]


def _gaps(match: Match, cloud: Cloud, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance to the other cloud, and its nearest row there."""
    matches, gaps, partners = match(pose), np.empty(len(cloud)), np.empty(len(cloud), np.int64)
    moved = move(cloud.points[matches.source], pose)
    gaps[matches.source] = np.linalg.norm(moved - matches.points, axis=1)
    partners[matches.source] = np.asarray(matches.target)
    return gaps, partners
