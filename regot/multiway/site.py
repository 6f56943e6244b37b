"""Many scans in working frames of one scale, so that the work on each serves all its pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from regot.compute.derived import Once
from regot.compute.threads import parallel_map
from regot.engine.motions import Motion
from regot.geometry.poses import move
from regot.prepare.frames import Frames
from regot.prepare.level import Level, voxel_at
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan
from regot.prepare.surface import Surface, surface_of

# A search derives about six times a scan's own size. Up to so many scans keep that for the next.
FEW = 20
ODD_ONE = 3  # Steps of the ladder. A pair whose own voxel is nearer the usual one takes that.
CELL = 5.0  # In voxels: scans that share cells of this size may overlap, allowing for drift.
CELL_SAMPLE = 2000

Ends = tuple[int, int]  # A source and a target, by their places among the scans.


@dataclass(frozen=True, eq=False)
class SitePair(ScanPair):
    """Two scans that have one scale already, at a voxel that is chosen for them."""

    given: list[Surface] | None = None  # To judge by, in place of the scans' own.

    @Once
    def surfaces(self) -> list[Surface]:
        scans = self.source, self.target
        return self.given or parallel_map(lambda scan: surface_of(scan, self.step), scans)

    def flattened(self, transform: np.ndarray | None) -> ScanPair:
        return self

    def at_scale(self, factor: float) -> ScanPair:
        return self  # A rescaled scan would lose its levels, trees and descriptors.


def in_site(scan: Scan, dim: int, unit: float) -> Scan:
    """A scan as it was read, in the dimension and unit of all."""
    return ((scan.flattened() if dim < scan.cloud.dim else None) or scan).rescaled(unit)


def own_step(scan: Scan, motion: Motion) -> int:
    """The voxel at which a scan would be judged against its like."""
    return ScanPair(scan, scan, motion).step


@dataclass(frozen=True, eq=False)
class Site:
    scans: Mapping[int, Scan]  # By their places. A worker holds those of one task alone.
    steps: Mapping[int, int]  # Each scan's own voxel,
    step: int  # and the usual one.
    unit: float  # The working unit, in that of the files.
    motion: Motion
    seed: int
    colour: str | None

    @classmethod
    def of(cls, scans: list[Scan], motion: Motion, seed: int, colour: str | None) -> "Site":
        """It takes the list over, so that no scan is held twice."""
        if motion.dim == 3 and all(scan.flattened() for scan in scans):
            motion = replace(motion, dim=2)
        unit = float(np.median([scan.frame.scale for scan in scans]))
        for index, scan in enumerate(scans):
            scans[index] = in_site(scan, motion.dim, unit)
        # On copies, whose many trial thinnings are then let go.
        steps = parallel_map(lambda scan: own_step(replace(scan), motion), scans)
        usual = sorted(steps)[len(steps) // 2]
        return cls(
            dict(enumerate(scans)), dict(enumerate(steps)), usual, unit, motion, seed, colour
        )

    def __len__(self) -> int:
        return len(self.scans)

    @property
    def dim(self) -> int:
        return self.motion.dim

    @property
    def voxel(self) -> float:
        return voxel_at(self.step)

    def level(self, index: int) -> Level:
        return self.scans[index].level(self.step)

    def pair(self, ends: Ends) -> ScanPair:
        source, target = ends
        own = (self.steps[source] + self.steps[target] + 1) // 2
        step = own if abs(own - self.step) >= ODD_ONE else self.step
        return SitePair(self.scans[source], self.scans[target], self.motion, step)

    def pair_to_search(self, ends: Ends) -> ScanPair:
        """The same pair; but on a large site, what is derived from it goes with it."""
        pair = self.pair(ends)
        if len(self) <= FEW:
            return pair
        copies = replace(pair.source), replace(pair.target)
        return SitePair(*copies, self.motion, pair.step, pair.surfaces)

    def frames(self, ends: Ends) -> Frames:
        return Frames(self.scans[ends[0]].frame, self.scans[ends[1]].frame)

    def overlaps(self, poses: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
        """For two scans of one group, roughly the share of their space that they have in common."""
        keys = []
        for index, pose in enumerate(poses):
            points = move(self.level(index).sample(CELL_SAMPLE).points, pose)
            cells = np.floor(points / (CELL * self.voxel)).clip(-(2**15), 2**15 - 1) + 2**15
            key = cells.astype(np.int64) @ (1 << 16 * np.arange(self.dim))
            keys.append(np.unique(key) + (int(groups[index]) << 48))
        sizes = np.array([len(each) for each in keys])
        columns = np.unique(np.concatenate(keys), return_inverse=True)[1]
        rows = np.repeat(np.arange(len(keys)), sizes)
        held = sparse.csr_array((sizes[rows] ** -0.5, (rows, columns)))
        return sparse.csr_array(held @ held.T)
