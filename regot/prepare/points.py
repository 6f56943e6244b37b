"""From a cloud or mesh as it was read to a `Scan`: which points take part, and in what frame."""

import numpy as np

from regot.compute.derived import derived
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.mesh import sample_surface, twice_areas
from regot.geometry.missing import missing_rows
from regot.prepare.attributes import Attributes
from regot.prepare.frames import Frame
from regot.prepare.scan import Scan

MAX_POINTS = 1_000_000  # More only repeat what the finest voxels already average.
MESH_SAMPLES = 150_000
STRAY = 1e9  # In working units. Anything farther is a marker for "no data", not a measurement.


def usable(
    cloud: Cloud, weights: np.ndarray | None, limit: int | None = None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The points that take part, their weights, and their rows (`None` for all, or for a mesh)."""
    points, rows = cloud.points, None
    if cloud.faces is not None:
        points, weights = _mesh_samples(cloud, weights, np.random.default_rng(0))
    elif (missing := missing_rows(cloud)).any() or weights is not None:
        rows = np.flatnonzero(~missing if weights is None else ~missing & (weights > 0))
    count = len(points if rows is None else rows)
    if limit and count > limit:
        rows = drawn_rows(count, limit) if rows is None else rows.take(drawn_rows(count, limit))
    if rows is not None:
        points = points.take(rows, axis=0)
    if not len(points):
        kind = "finite and not marked missing" + " with a weight above 0" * (weights is not None)
        raise RegotError(f"{cloud.name}: no point is {kind}; give a cloud with points to register")
    if weights is not None and rows is not None:
        weights = weights[rows]
    return points, weights, rows if cloud.faces is None else None


def drawn_rows(count: int, limit: int) -> np.ndarray:
    """At most `limit`, rising: one from each run of rows, so that no scan line is favoured."""
    if count <= limit:
        return np.arange(count)
    places = np.random.default_rng(0).random(limit)
    places += np.arange(limit)
    places *= count / limit
    return places.clip(max=count - 1, out=places).astype(int)


def bounded(cloud: Cloud, weights: np.ndarray | None) -> tuple[Cloud, np.ndarray | None]:
    """The cloud if a result can afford to keep it, or else a sample. A mesh is kept whole, since
    distances to samples of it would be those of their spacing."""
    if len(cloud) <= MAX_POINTS or cloud.faces is not None:
        return cloud, weights
    _, weights, rows = usable(cloud, weights, MAX_POINTS)
    return cloud[rows], weights


def _real_faces(mesh: Cloud) -> np.ndarray:
    """The faces none of whose corners is missing."""
    assert mesh.faces is not None
    missing = missing_rows(mesh)
    return mesh.faces[~missing[mesh.faces].any(axis=1)] if missing.any() else mesh.faces


def _mesh_samples(
    mesh: Cloud, weights: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    vertices, faces = mesh.points, _real_faces(mesh)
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
        vertices, faces = frame.inward(cloud.points), _real_faces(cloud)
        areas = np.linalg.norm(twice_areas(vertices[faces]), axis=1)
    return Cloud.adopt(vertices, faces=faces[np.isfinite(areas) & (areas > 0)])


def whole_scan(cloud: Cloud, weights: np.ndarray | None = None, scale: float | None = None) -> Scan:
    """Every usable point, in its own order and with its fields, as the bare loop takes them."""
    points, weights, rows = usable(cloud, weights)
    frame = Frame.around(points)
    frame, attributes = Frame(frame.centre, scale or frame.scale), Attributes.of(cloud, rows)
    inner = attributes.on(frame.inward(points))
    return Scan(frame, inner, weights, surface_in(frame, cloud), station=_station(cloud))


def _station(cloud: Cloud) -> np.ndarray | None:
    return cloud.stations[0].pose[:-1, -1] if len(cloud.stations) == 1 else None


def search_scan(
    cloud: Cloud, weights: np.ndarray | None = None, nudge: np.ndarray | float = 0.0
) -> Scan:
    """A bounded scan for the search. `nudge` shifts the centre, and the voxel grid with it."""
    points, weights, rows = usable(cloud, weights, MAX_POINTS)
    attributes, station = Attributes.of(cloud, rows), _station(cloud)
    own = Frame.around(points)
    frame = Frame(own.centre + nudge * own.scale, own.scale)
    inner = frame.inward(points)
    np.clip(inner, -STRAY, STRAY, out=inner)
    return Scan(frame, Cloud.adopt(inner), weights, surface_in(frame, cloud), attributes, station)


# A target's scan depends on nothing else, so many sources share its trees and features.
scan_of, whole_of = derived(search_scan), derived(whole_scan)
