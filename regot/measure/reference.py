"""A target as something to measure against: its normals, and which way is out."""

from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.engine.motions import Motion
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest, order_of
from regot.geometry.missing import missing_rows
from regot.geometry.normals import Patches, patches_of
from regot.geometry.voxels import thin
from regot.prepare.frames import Frame
from regot.prepare.level import voxel_at
from regot.prepare.pair import ScanPair
from regot.prepare.points import scan_of, surface_in, whole_of
from regot.prepare.scan import SAME
from regot.prepare.sight import FREE, Sight

NEIGHBOURS = {2: 8, 3: 20}  # In a cylinder. More average more noise, and blur more detail.
# A patch's roughness over its radius. Above the first, noise may have hidden the surface; a wider
# patch that is below the second has found it. Edges and foliage look rough at every size.
ROUGH, FLAT = 0.2, 0.14
WIDENINGS = 3
SELDOM = 0.05  # So few rough patches are edges, and not worth a wider look.
ASKEW = 0.9  # The cosine at which a patch's normal is at odds with the wider one.
UPRIGHT = 0.15  # A normal that rises less than this is a wall's, for which "up" decides nothing.
MARGIN = 2.0  # In voxels: how far past a place the beams must go to show it empty.


class Ground(NamedTuple):
    """For each point of a cloud."""

    normals: np.ndarray  # (n, 3), outwards
    radii: np.ndarray  # Of the cylinder to average over,
    half_lengths: np.ndarray  # which holds the surface's roughness, and not the far side of a wall.


class Scanner(NamedTuple):
    """Its methods take and give the file's coordinates."""

    sight: Sight
    frame: Frame
    margin: float

    @property
    def place(self) -> np.ndarray:
        return self.frame.centre + self.sight.sensor * self.frame.scale

    def sees_past(self, points: np.ndarray) -> np.ndarray:
        return self.sight.view(self.frame.inward(points), self.margin) == FREE


@derived
def solid_of(target: Cloud) -> tuple[Frame, Cloud] | None:
    """A 3-D mesh in a working frame, without the samples of it that a `Scan` would draw."""
    real = ~missing_rows(target)
    if target.faces is None or target.dim != 3 or not real.any():
        return None
    frame = Frame.around(target.points.compress(real, axis=0))
    mesh = surface_in(frame, target)
    return None if mesh is None or mesh.faces is None else (frame, mesh)


@derived
def ground_of(target: Cloud) -> tuple[Cloud, Ground]:
    """Its distinct points, in the frame of `whole_of`, and the ground at each."""
    scan, rows = whole_of(target), _distinct_rows(whole_of(target).cloud)
    cloud = scan.cloud if isinstance(rows, slice) else Cloud.adopt(scan.cloud.points[rows])
    normals, roughness, radii, _ = _patches(cloud)
    sides = _outwardness(target, scan.frame, cloud.points, rows, normals[:, : target.dim])
    normals = normals * np.where(sides < 0, -1, 1)[:, None]
    return cloud, Ground(normals, radii, np.maximum(0.6 * radii, 6 * roughness))


def _distinct_rows(cloud: Cloud) -> np.ndarray | slice:
    """Copies would fill a neighbourhood. A few runs of neighbours show whether there are many."""
    order = order_of(cloud)
    runs = order[np.arange(len(order)) // 64 % (len(order) // 4096 + 1) == 0]
    if len(thin(cloud.points[runs], voxel_at(SAME)).rows) > 0.95 * len(runs):
        return slice(None)
    return thin(cloud.points, voxel_at(SAME)).rows


def _patches(cloud: Cloud) -> Patches:
    """Where points are denser than their noise, normals come from a thinned copy."""
    neighbours, level = NEIGHBOURS[cloud.dim], cloud
    own = patches_of(cloud, neighbours)
    rough = own.roughness > ROUGH * own.radius
    if rough.mean() < SELDOM:
        return own
    normals, roughness, radii = (each.copy() for each in own[:3])
    # Among rough patches, a fairly flat one is so by chance, or is the cut side of the noise.
    rows = order_of(cloud)[(roughness > FLAT / 2 * radii)[order_of(cloud)]]
    voxel = float(np.median(radii[rough]))
    for _ in range(WIDENINGS):
        if rough[rows].sum() < SELDOM * len(cloud) or len(level) < 100 * neighbours:
            break
        level = Cloud(thin(cloud.points, voxel).points)
        wide = patches_of(level, neighbours)
        near = nearest(cloud.points.take(rows, axis=0), np.eye(cloud.dim + 1), level)[0]
        flat = wide.roughness[near] < FLAT * wide.radius[near]
        askew = np.abs(np.einsum("ij,ij->i", normals[rows], wide.normals[near])) < ASKEW
        # A scan's edge halves a patch, which then looks rougher than it is.
        fair = wide.roughness[near] < ROUGH * wide.radius[near]
        mend = (flat & rough[rows]) | (fair & askew)
        mended, near, rows = rows[mend], near[mend], rows[~flat]
        normals[mended], roughness[mended] = wide.normals[near], wide.roughness[near]
        radii[mended] = np.maximum(radii[mended], wide.radius[near] / 2)
        voxel *= 2
    return Patches(normals, roughness, radii, own.lopsided)


def _outwardness(
    target: Cloud, frame: Frame, points: np.ndarray, rows: np.ndarray | slice, normals: np.ndarray
) -> np.ndarray:
    """Positive where `normals` agree with the file's own, else face the sensor, else face up."""
    real = np.flatnonzero(~missing_rows(target))[rows if target.faces is None else slice(0)]
    known = np.zeros(len(points))
    if target.faces is None and target.normals is not None:
        known = np.nan_to_num(np.einsum("ij,ij->i", normals, target.normals[real]))
        if known.all():
            return known
    # A lone station at the origin, with no grid, is what a format writes when it knows of none.
    stations = target.stations if target.faces is None else ()
    if len(stations) > 1 or any(each.grid or each.pose[:-1, -1].any() for each in stations):
        places = frame.inward(np.array([each.pose[:-1, -1] for each in stations]))
        sensors = np.repeat(places, [each.count for each in stations], axis=0)[real]
    elif (scanner := scanner_of(target)) is not None:
        sensors = frame.inward(scanner.place[None])
    else:
        walls = np.flatnonzero(np.abs(up := normals[:, -1].copy()) < UPRIGHT)
        # Away from the middle; and a lone wall, which passes through it, to one side throughout.
        away = points[walls, :-1] + 0.2 * np.array([0.8, 0.6])[: target.dim - 1]
        up[walls] = np.einsum("ij,ij->i", normals[walls, :-1], away)
        return np.where(known == 0, up, known)
    return np.where(known == 0, np.einsum("ij,ij->i", normals, sensors - points), known)


@derived
def scanner_of(cloud: Cloud) -> Scanner | None:
    """Where the points themselves show that they were seen from."""
    scan = scan_of(cloud)
    pair = ScanPair(scan, scan, Motion("rigid", cloud.dim))
    seen = pair.surfaces[1]
    if seen.sight is None or not seen.proved:
        return None
    return Scanner(seen.sight, scan.frame, MARGIN * pair.voxel)
