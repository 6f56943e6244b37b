"""A scan thinned to one voxel size, with its normals."""

from dataclasses import dataclass, field

import numpy as np

from regot.compute.derived import Once, derived
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import NearestTracker, order_of
from regot.geometry.normals import Patches, patches_of
from regot.prepare.attributes import Attributes
from regot.prepare.sweep import Sweep

OCTAVE = 4  # Voxel sizes lie on a ladder with this many steps to a doubling, so levels are reused.
NEIGHBOURS = {2: 6, 3: 16}  # For a level's normals, by dimension.
CURVE = 0.2  # A filled area's neighbourhoods are about 0.35 as thick as they are wide.
DENSE = 4.0  # In voxels. The neighbours of a fully scanned surface lie within 2.3.


def voxel_at(step: int) -> float:
    return 2 ** (step / OCTAVE)


@dataclass(frozen=True, eq=False)
class Level:
    """Evenly spread points of a scan."""

    cloud: Cloud
    weights: np.ndarray | None
    voxel: float
    given: np.ndarray | None = None  # The normals of a sample, which is too thin to fit its own.
    sweep: Sweep | None = None
    attributes: Attributes = field(default_factory=Attributes)  # Those of one point in each voxel.
    counts: np.ndarray = field(default_factory=lambda: np.empty(0))  # Of points; not of a sample.

    def __len__(self) -> int:
        return len(self.cloud)

    @property
    def points(self) -> np.ndarray:
        return self.cloud.points

    @Once
    def normals(self) -> np.ndarray:
        """(n, 3), facing a sweep's sensor, or else the way that the surface bulges."""
        if self.given is not None:
            return self.given
        normals = self.patches.normals
        return self.sweep.facing(self.points, normals) if self.sweep else normals

    @Once
    def sound(self) -> np.ndarray:
        """Which normals are those of a surface. Far from a scanner, its lines lie so far apart that
        a plane fits one line, or two walls; two scans agree on such ghosts if the scanner is put
        back where it stood, which would make any corridor seem to fit there."""
        if self.cloud.dim == 2:
            return self.patches.roughness < CURVE * self.patches.radius
        return self.patches.radius < DENSE * self.voxel

    @property
    def patches(self) -> Patches:
        neighbours = min(NEIGHBOURS[self.cloud.dim], max(len(self) // 8, self.cloud.dim + 1))
        return patches_of(self.cloud, neighbours)

    def take(self, rows: np.ndarray) -> "Level":
        weights = None if self.weights is None else self.weights[rows]
        normals = self.normals.take(rows, axis=0)
        cloud = Cloud.adopt(self.points.take(rows, axis=0))
        return Level(cloud, weights, self.voxel, normals, self.sweep, self.attributes.take(rows))

    def lend(self, other: "Level", count: int | None = None) -> "Level":
        """`other`, or `count` of its points, with this level's normals: cheaper than its own."""
        cloud, weights, attributes = other.cloud, other.weights, other.attributes
        if count is not None:
            rows = evenly(np.arange(len(other)), count)
            cloud, attributes = Cloud.adopt(other.points[rows]), attributes.take(rows)
            weights = None if weights is None else weights[rows]
        normals = self.normals.take(_nearest_rows(cloud, self.cloud), axis=0)
        return Level(cloud, weights, other.voxel, normals, self.sweep, attributes)

    @derived
    def sample(self, count: int) -> "Level":
        """At most `count` points, from all over, with neighbours next to one another."""
        return self.take(evenly(order_of(self.cloud), count))


def _nearest_rows(cloud: Cloud, other: Cloud) -> np.ndarray:
    order, rows = order_of(cloud), np.empty(len(cloud), np.int64)
    tracker = NearestTracker(cloud.points.take(order, axis=0), other)
    tracker.update(np.eye(cloud.dim + 1))
    rows[order] = tracker.rows
    return rows


def evenly(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.arange(count) * len(rows) // count] if len(rows) > count else rows
