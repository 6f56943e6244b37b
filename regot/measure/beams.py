"""Which deviations between two scans a beam proves, by passing through the other's surface.

The rest may be no change at all: the far side of a box, which one scanner alone saw, lies well off
the near side that it is measured against.
"""

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.cylinders import Cylinders, contents_of
from regot.geometry.kdtree import nearest
from regot.geometry.normals import patches_of
from regot.geometry.poses import invert, move
from regot.measure.reference import NEIGHBOURS, ground_of, scanner_of
from regot.prepare.points import whole_of

# Where a beam must cross the target, so as not to have passed its edge: this near a point, in
# radii, whose patch is no more lopsided than this.
ON, INNER = 0.4, 0.2
CLEAR = 6.0  # In a patch's roughness: a height that no crease in it explains.
SMOOTH = 1.5  # In the usual roughness: a patch with no crease.
STRAYS = 0.1  # The share of the source's points that noise may leave where the surface was.


def proved_by_beams(
    source: Cloud, target: Cloud, transform: np.ndarray, places: Cloud, signed: np.ndarray
) -> np.ndarray:
    """For each of the source's `places` in the target's working frame. Where either scanner's
    place is unknown, every deviation stands."""
    theirs = scanner_of(target)
    if theirs is None or (ours := scanner_of(source)) is None:
        return np.ones(len(places), bool)
    frame, (cloud, ground), dim = whole_of(target).frame, ground_of(target), places.dim
    points, still, normals = places.points, np.eye(dim + 1), ground.normals[:, :dim]
    sensors = frame.inward(np.vstack([theirs.place, move(ours.place[None], transform)]))

    # What was added stands in the target's beam; what was removed let the source's through.
    near, gaps = nearest(points, still, cloud)
    heights = np.vecdot(gaps, normals[near])
    added = heights * np.vecdot(sensors[0] - points + gaps, normals[near]) > 0
    rays = points - np.where(added[:, None], sensors[0], sensors[1])
    slopes = np.vecdot(rays, normals[near])
    crossings = points - rays * (heights / np.where(slopes == 0, 1, slopes))[:, None]
    through = ((heights * slopes < 0) == added) & (heights * signed > 0)

    met, misses = nearest(crossings, still, cloud)
    patches, radii = patches_of(cloud, NEIGHBOURS[dim]), ground.radii[met]
    rises = np.vecdot(points - cloud.points[met], normals[met])
    through &= (np.linalg.norm(misses, axis=1) < ON * radii) & (patches.lopsided[met] < INNER)
    through &= (rises * heights > 0) & (np.abs(np.vecdot(misses, normals[met])) < abs(heights) / 2)
    through &= patches.roughness[met] < np.maximum(
        abs(rises) / CLEAR, SMOOTH * np.median(patches.roughness)
    )
    # If the source has that surface too, the beam only went by it.
    slab = Cylinders(cloud.points[met], ground.normals[met], radii, abs(rises) / 3)
    column = slab._replace(half_lengths=2 * abs(rises))
    through &= contents_of(places, slab).counts <= STRAYS * contents_of(places, column).counts

    gone = move(cloud.points[near] * frame.scale + frame.centre, invert(transform))
    return through | theirs.sees_past(points * frame.scale + frame.centre) | ours.sees_past(gone)
