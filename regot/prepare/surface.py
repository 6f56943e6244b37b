"""A scan as it is judged: thinned, with what its sensor saw, and how much each point tells."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import kernel, read_only
from regot.geometry.kdtree import order_of
from regot.prepare.level import Level, evenly
from regot.prepare.scan import Scan
from regot.prepare.sensor import sight_of
from regot.prepare.sight import Sight

REFERENCES = 384  # The points against which each point's plane is tried.
COPLANAR = 0.9, 1.0, 0.05  # The least cosine; the most offset, in voxels and of the distance.
SMALLEST_FACET = {2: 5, 3: 25}  # In voxels. Anything smaller counts as part of a facet.
CLOSED = 0.38, 0.004  # A border point's lopsidedness; the share that creases and chance give.
EVEN_SHARE = 0.5  # Of a sample. The rest goes to small facets.


class Sample(NamedTuple):
    rows: np.ndarray  # Of the level, with neighbours next to one another.
    points: np.ndarray
    weights: np.ndarray  # How many of the level's points each stands for.


@dataclass(frozen=True, eq=False)
class Surface:
    level: Level
    oriented: np.ndarray  # (n, 6) float32: each point, in voxels, and its normal. In 2-D, z is 0.
    sight: Sight | None
    proved: bool  # Whether its sensor is. If not, it may be a place that merely sees all the scan.
    # Each point's share of its facet, which is all that lies in its plane. A wall counts as one,
    # and so does the side of a bin: a pose that fits either has passed one test, however large.
    facets: np.ndarray
    closed: bool  # Whether all of it is there: a mesh, or a surface with no border.

    @derived
    def sample(self, count: int) -> Sample:
        return self.sample_of(order_of(self.level.cloud), count)

    def sample_of(self, rows: np.ndarray, count: int) -> Sample:
        """About `count` of `rows`, and more of them where facets are small."""
        chances = np.ones(len(rows))
        if len(rows) > count:
            facets = self.facets[rows]
            chances = EVEN_SHARE / len(rows) + (1 - EVEN_SHARE) * facets / facets.sum()
            chances = (count * chances).clip(max=1)
            chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
            rows, chances = rows[chosen], chances[chosen]
        return Sample(rows, self.level.points.take(rows, axis=0), 1 / chances)

    @derived
    def telling(self, count: int) -> Level:
        """`sample`, with its normals."""
        return self.level.take(self.sample(count).rows)


@derived
def surface_of(scan: Scan, step: int) -> Surface:
    level, dim = scan.level(step), scan.cloud.dim
    oriented = np.zeros((len(level), 6), np.float32)
    oriented[:, :dim], oriented[:, 3:] = level.points / level.voxel, level.normals
    references = np.ascontiguousarray(oriented[evenly(order_of(level.cloud), REFERENCES)].T)
    counts = np.empty(len(level))
    _count_coplanar(read_only(oriented, np.float32), references, counts)
    facets = 1 / (counts * (len(level) / references.shape[1]) + SMALLEST_FACET[dim])
    sight: Sight | None = level.sweep
    proved = sight is not None
    if dim == 3 and scan.mesh is None:
        station = np.zeros(3) if scan.station is None else scan.station
        guess = (station - scan.frame.centre) / scan.frame.scale
        sight, proved = sight_of(level, guess, bool(station.any()))
    closed = scan.mesh is not None or (level.patches.lopsided > CLOSED[0]).mean() < CLOSED[1]
    return Surface(level, oriented, sight, proved, facets, bool(closed))


@kernel
def _count_coplanar(points: np.ndarray, references: np.ndarray, counts: np.ndarray) -> None:
    """`points` is (n, 6) and `references` (6, m): position, then normal."""
    least, offset, lean = np.float32(COPLANAR[0]), np.float32(COPLANAR[1]), np.float32(COPLANAR[2])
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        a, b, c, count = points[i, 3], points[i, 4], points[i, 5], np.int32(0)
        for j in range(np.uint64(references.shape[1])):
            dx, dy, dz = references[0, j] - x, references[1, j] - y, references[2, j] - z
            u, v, w = references[3, j], references[4, j], references[5, j]
            across = u * dx + v * dy + w * dz
            level = across * across < offset * offset + lean * lean * (dx * dx + dy * dy + dz * dz)
            count += np.int32(level & (abs(a * u + b * v + c * w) > least))
        counts[i] = count
