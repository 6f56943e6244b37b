"""A cloud made ready for registration: cleaned, in the working frame, thinned at any voxel size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.derived import Once, derived
from regot.geometry.frames import Frame
from regot.geometry.kdtree import Tracker, order_of
from regot.geometry.mesh import sample_surface, twice_areas
from regot.geometry.normals import Patches, patches_of
from regot.geometry.sight import Sight, sight_of
from regot.geometry.voxels import thin

MAX_POINTS = 1_000_000  # More only repeat what the finest voxels already average.
MESH_SAMPLES = 150_000
OCTAVE = 4  # Voxel sizes lie on a ladder with this many steps to a doubling, so levels are reused.
SAME = -16 * OCTAVE  # The step at which only copies of a point share a voxel.
NEIGHBOURS = {2: 7, 3: 16}  # For a level's normals, by dimension.
SPARSE = 0.5  # Where thinning would keep more than this share, it only blurs: keep the points.
CURVE = 0.2  # A filled area's neighbourhoods are about 0.35 as thick as they are wide.
DENSE = 4.0  # In voxels. The neighbours of a fully scanned surface lie within 2.3.
STRAY = 1e9  # In working units. Anything farther is a marker for "no data", not a measurement.


def voxel_at(step: int) -> float:
    return 2 ** (step / OCTAVE)


@dataclass(frozen=True, eq=False)
class Level:
    """Evenly spread points of a scan."""

    cloud: Cloud
    weights: np.ndarray | None
    voxel: float
    given: np.ndarray | None = None  # The normals of a sample, which is too thin to fit its own.
    sight: Sight | None = None

    def __len__(self) -> int:
        return len(self.cloud)

    @property
    def points(self) -> np.ndarray:
        return self.cloud.points

    @Once
    def normals(self) -> np.ndarray:
        """(n, 3), facing the sensor if it is known, or else the way that the surface bulges."""
        if self.given is not None:
            return self.given
        normals = self.patches.normals
        return self.sight.facing(self.points, normals) if self.sight else normals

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
        return Level(
            Cloud.adopt(self.points.take(rows, axis=0)), weights, self.voxel, normals, self.sight
        )

    def lend(self, other: "Level", count: int | None = None) -> "Level":
        """`other`, or `count` of its points, with this level's normals: cheaper than its own."""
        cloud, weights = other.cloud, other.weights
        if count is not None:
            rows = evenly(np.arange(len(other)), count)
            cloud, weights = (
                Cloud.adopt(other.points[rows]),
                None if weights is None else weights[rows],
            )
        normals = self.normals.take(_nearest_rows(cloud, self.cloud), axis=0)
        return Level(cloud, weights, other.voxel, normals, self.sight)

    @derived
    def sample(self, count: int) -> "Level":
        """At most `count` points, from all over, with neighbours next to one another."""
        return self.take(evenly(order_of(self.cloud), count))


def _nearest_rows(cloud: Cloud, other: Cloud) -> np.ndarray:
    order, rows = order_of(cloud), np.empty(len(cloud), np.int64)
    tracker = Tracker(cloud.points.take(order, axis=0), other)
    tracker.update(np.eye(cloud.dim + 1))
    rows[order] = tracker.rows
    return rows


def evenly(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.arange(count) * len(rows) // count] if len(rows) > count else rows


@dataclass(frozen=True, eq=False)
class Scan:
    """It owns its arrays, which are bounded, so a result may keep it."""

    frame: Frame
    cloud: Cloud  # Points, or samples of a mesh.
    weights: np.ndarray | None = None
    mesh: Cloud | None = None

    @property
    def surface(self) -> Cloud:
        """What distances are measured to."""
        return self.cloud if self.mesh is None else self.mesh

    @Once
    def sight(self) -> Sight | None:
        return sight_of(self.cloud.points)

    @derived
    def _thinned(self, step: int) -> tuple[np.ndarray, np.ndarray | None]:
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
        points, weights = self._thinned(step - 4 * OCTAVE if sparse else step)
        return Level(Cloud.adopt(np.array(points)), weights, voxel_at(step), None, self.sight)

    @derived
    def flattened(self) -> "Scan | None":
        """The scan in 2-D, if it is one of curves that was saved with a constant z."""
        points = self.cloud.points
        if self.cloud.dim != 3 or self.mesh or np.ptp(points[:64, 2]) or np.ptp(points[:, 2]):
            return None
        centre = self.frame.centre + np.array([0, 0, points[0, 2] * self.frame.scale])
        scan = Scan(Frame(centre, self.frame.scale, True), Cloud(points[:, :2]), self.weights)
        return scan if scan.level(-5 * OCTAVE, True).sound.mean() > 0.5 else None

    def rescaled(self, scale: float) -> "Scan":
        """The scan in a frame whose unit is `scale` of the file's."""

        def resized(cloud: Cloud) -> Cloud:
            return Cloud.adopt(cloud.points * (self.frame.scale / scale), faces=cloud.faces)

        mesh = None if self.mesh is None else resized(self.mesh)
        return Scan(self.frame._replace(scale=scale), resized(self.cloud), self.weights, mesh)


def usable(
    cloud: Cloud, weights: np.ndarray | None, limit: int | None = None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The points that take part, their weights, and their rows (`None` for all, or for a mesh)."""
    points, rows, rng = cloud.points, None, np.random.default_rng
    if cloud.faces is not None:
        points, weights = _mesh_samples(cloud, weights, rng(0))
    elif weights is not None:
        rows = np.flatnonzero(weights > 0)
    count = len(points if rows is None else rows)
    if limit and count > limit:  # One from each run of rows, so that no scan line is favoured.
        chosen = ((np.arange(limit) + rng(0).random(limit)) * (count / limit)).astype(int)
        rows = chosen.clip(max=count - 1) if rows is None else rows.take(chosen, mode="clip")
    if rows is not None:
        points = points.take(rows, axis=0)
    if not np.abs([points.min(initial=0), points.max(initial=0)]).max() < 1e30:
        kept = np.flatnonzero(np.abs(points) @ np.ones(cloud.dim) < 1e30)
        points, rows = points.take(kept, axis=0), kept if rows is None else rows[kept]
    if not len(points):
        kind = "finite" if weights is None else "finite and has a weight above 0"
        raise RegotError(f"{cloud.name}: no point is {kind}; give a cloud with points to register")
    if weights is not None and rows is not None:
        weights = weights[rows]
    return points, weights, rows if cloud.faces is None else None


def _mesh_samples(
    mesh: Cloud, weights: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    assert mesh.faces is not None
    vertices, faces = mesh.points, mesh.faces
    if weights is not None:
        faces = faces[weights[faces].any(axis=1)]
    try:
        samples = sample_surface(vertices, faces, MESH_SAMPLES, rng, weights)[0]
    except RegotError as error:
        raise RegotError(f"{mesh.name}: {error}") from None
    return samples[:, : mesh.dim], None if weights is None else samples[:, -1]


def surface_in(frame: Frame, cloud: Cloud) -> Cloud | None:
    """A 3-D mesh in the working frame, less the faces that have no area; otherwise `None`."""
    if cloud.faces is None or cloud.dim != 3:
        return None
    with np.errstate(invalid="ignore"):
        vertices = frame.inward(cloud.points)
        areas = np.linalg.norm(twice_areas(vertices[cloud.faces]), axis=1)
    return Cloud.adopt(vertices, faces=cloud.faces[np.isfinite(areas) & (areas > 0)])


def whole(cloud: Cloud, weights: np.ndarray | None = None, scale: float | None = None) -> Scan:
    """Every usable point, in its own order and with its fields, as the bare loop takes them."""
    points, weights, rows = usable(cloud, weights)
    frame = Frame.around(points)
    frame = Frame(frame.centre, scale or frame.scale)
    parts: dict[str, Any] = {}
    if cloud.faces is None and (cloud.fields or cloud.normals is not None):
        kept = slice(None) if rows is None else rows
        parts["fields"] = {name: values[kept] for name, values in cloud.fields.items()}
        parts["normals"] = None if cloud.normals is None else cloud.normals[kept]
    return Scan(
        frame, Cloud.adopt(frame.inward(points), **parts), weights, surface_in(frame, cloud)
    )


def prepare(
    cloud: Cloud, weights: np.ndarray | None = None, nudge: np.ndarray | float = 0.0
) -> Scan:
    """A bounded scan for the search. `nudge` shifts the centre, and the voxel grid with it."""
    points, weights, _ = usable(cloud, weights, MAX_POINTS)
    if len(missing := np.flatnonzero(points[:, 0] == 0)) > 1:
        missing = missing[~points[missing].any(axis=1)]  # Drivers write no return as 0 0 0.
        if 1 < len(missing) < len(points):
            kept = np.delete(np.arange(len(points)), missing)
            points, weights = points.take(kept, axis=0), None if weights is None else weights[kept]
    own = Frame.around(points)
    frame = Frame(own.centre + nudge * own.scale, own.scale)
    inner = frame.inward(points)
    np.clip(inner, -STRAY, STRAY, out=inner)
    return Scan(frame, Cloud.adopt(inner), weights, surface_in(frame, cloud))


# A target's scan depends on nothing else, so many sources share its trees and features.
scan_of, whole_of = derived(prepare), derived(whole)
