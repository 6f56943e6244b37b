"""A cloud in the working frame, which can be thinned at any voxel size."""

from dataclasses import dataclass, field, replace

import numpy as np

from regot.compute.derived import Once, derived
from regot.geometry.cloud import Cloud
from regot.geometry.voxels import Voxels, thin
from regot.prepare.attributes import Attributes
from regot.prepare.frames import Frame
from regot.prepare.level import OCTAVE, Level, voxel_at
from regot.prepare.sweep import Sweep, sweep_of

SAME = -16 * OCTAVE  # The step at which only copies of a point share a voxel.
SPARSE = 0.5  # Where thinning would keep more than this share, it only blurs: keep the points.

# Then thin this many steps finer. A sweep is so dense near its sensor that noise would set normals.
FINER = {2: 2, 3: 4 * OCTAVE}


@dataclass(frozen=True, eq=False)
class Scan:
    """It owns its points, which are bounded."""

    frame: Frame
    cloud: Cloud  # Points, or samples of a mesh.
    weights: np.ndarray | None = None
    mesh: Cloud | None = None
    attributes: Attributes = field(default_factory=Attributes)
    station: np.ndarray | None = None  # Where its file puts the sensor, in the file's coordinates.

    @property
    def surface(self) -> Cloud:
        """What distances are measured to."""
        return self.cloud if self.mesh is None else self.mesh

    def drawn(self, count: int, seed: int) -> np.ndarray:
        """At most `count` of the points, at random."""
        points = self.cloud.points
        if len(points) <= count:
            return points
        return points[np.random.default_rng(seed).choice(len(points), count, replace=False)]

    @Once
    def sweep(self) -> Sweep | None:
        return sweep_of(self.cloud.points)

    @derived
    def _thinned(self, step: int) -> Voxels:
        return thin(self.cloud.points, voxel_at(step), self.weights)

    def count(self, step: int) -> int:
        """How many voxels are occupied."""
        return len(self._thinned(step)[0])

    @Once
    def distinct(self) -> int:
        """How many points are not copies of another. A sample spares most clouds the count."""
        some = self.cloud.points[:: -(-len(self.cloud) // 20_000)]
        if len(thin(some, voxel_at(SAME))[0]) > 0.9 * len(some):
            return len(self.cloud)
        return self.count(SAME)

    @derived
    def level(self, step: int, thin_always: bool = False) -> Level:
        sparse = not thin_always and self.count(step) > SPARSE * self.distinct
        points, weights, rows, counts = self._thinned(step - sparse * FINER[self.cloud.dim])
        cloud, attributes = Cloud.adopt(np.array(points)), self.attributes.take(rows)
        return Level(cloud, weights, voxel_at(step), None, self.sweep, attributes, counts)

    @derived
    def flattened(self) -> "Scan | None":
        """The scan in 2-D, if it is one of curves that was saved with a constant z."""
        points = self.cloud.points
        if self.cloud.dim != 3 or self.mesh or np.ptp(points[:64, 2]) or np.ptp(points[:, 2]):
            return None
        centre = self.frame.centre + np.array([0, 0, points[0, 2] * self.frame.scale])
        scan = replace(
            self, frame=Frame(centre, self.frame.scale, True), cloud=Cloud(points[:, :2])
        )
        return scan if scan.level(-5 * OCTAVE, True).sound.mean() > 0.5 else None

    def rescaled(self, scale: float) -> "Scan":
        """The scan in a frame whose unit is `scale` of the file's."""

        def resized(cloud: Cloud) -> Cloud:
            return Cloud.adopt(cloud.points * (self.frame.scale / scale), faces=cloud.faces)

        mesh = None if self.mesh is None else resized(self.mesh)
        frame = self.frame._replace(scale=scale)
        return replace(self, frame=frame, cloud=resized(self.cloud), mesh=mesh)

    def bare(self) -> "Scan":
        """A copy that a result may keep: it leaves levels, descriptors and attributes behind."""
        return replace(self, attributes=Attributes())
