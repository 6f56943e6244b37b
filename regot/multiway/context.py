"""A scan together with its placed neighbours, which may tell what no one pair can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.poses import invert, move
from regot.multiway.site import Site, SitePair
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan
from regot.prepare.sight import OUTSIDE, Sight
from regot.prepare.surface import Surface, surface_of

Patch = Sequence[tuple[int, np.ndarray]]  # Scans, each with its pose in the frame of the first.


@dataclass(frozen=True)
class Sights:
    """What any of several sensors saw through is empty."""

    parts: Sequence[tuple[Sight, np.ndarray]]  # Each with the pose into its own frame.
    sensor: np.ndarray  # NaN: there is no one side from which the surfaces were seen.

    def view(self, points: np.ndarray, margin: float) -> np.ndarray:
        views = np.full(len(points), OUTSIDE, np.int8)
        for sight, pose in self.parts:
            np.maximum(views, sight.view(move(points, pose), margin), out=views)
        return views


def patch_pair(site: Site, source: Patch, target: Patch) -> ScanPair:
    """Its poses are those between the first scans of the two."""
    (first, own), (second, other) = _as_one(site, source), _as_one(site, target)
    return SitePair(first, second, site.motion, site.step, [own, other])


def _as_one(site: Site, patch: Patch) -> tuple[Scan, Surface]:
    first = site.scans[patch[0][0]]
    seen = [(surface_of(site.scans[index], site.step), pose) for index, pose in patch]
    if len(seen) == 1:
        return replace(first), seen[0][0]
    points = np.vstack([move(surface.level.points, pose) for surface, pose in seen])
    parts = [(each.sight, invert(pose)) for each, pose in seen if each.sight and each.proved]
    scan, sight = Scan(first.frame, Cloud.adopt(points)), Sights(parts, np.full(site.dim, np.nan))
    return scan, replace(surface_of(scan, site.step), sight=sight, proved=bool(parts))
