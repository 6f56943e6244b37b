"""Two scans in one working frame, and the voxel size at which they are compared."""

from dataclasses import dataclass, replace
from math import log2, prod

import numpy as np

from regot.compute.derived import Once
from regot.compute.threads import both, parallel_map
from regot.engine.motions import Motion
from regot.geometry.cloud import Cloud
from regot.geometry.poses import move, scale_of
from regot.prepare.frames import Frames
from regot.prepare.level import OCTAVE, Level, voxel_at
from regot.prepare.points import scan_of, search_scan
from regot.prepare.scan import Scan
from regot.prepare.surface import Surface, surface_of

# Voxels in a cloud when poses are judged (the geometric mean of the two), by dimension.
JUDGED_VOXELS = {2: 1200, 3: 9000}
NUDGE = 1e-2  # Of the source's size: how far the seed shifts its voxel grid.
MOST_KEPT = 0.7  # A voxel that keeps more of a cloud's points is finer than the cloud itself.
SWEEP_NOISES = 4.0  # The finest voxel of a sweep, in deviations of its ranges,
SWEEP_VOXELS = 350  # while that leaves this many: in a sparse sweep, clutter passes for noise.
DENSER = 1.8  # Times the voxels, at half the size. A surface that is full has four times.
MOST_VOXELS = 400_000  # In the larger cloud, however small the other.


@dataclass(frozen=True, eq=False)
class ScanPair:
    source: Scan
    target: Scan
    motion: Motion
    chosen_step: int | None = None  # In place of the one that suits these two scans.

    @classmethod
    def of(
        cls,
        source: Cloud,
        target: Cloud,
        motion: Motion,
        weights: np.ndarray | None,
        seed: int,
        target_weights: np.ndarray | None = None,
        centre: np.ndarray | None = None,
    ) -> "ScanPair":
        """A motion with a lock needs the `centre` that it holds, in the source's coordinates."""
        nudge = np.random.default_rng(seed).uniform(-NUDGE, NUDGE, source.dim)
        moving, fixed = both(
            lambda: search_scan(source, weights, nudge),
            lambda: scan_of(target) if target_weights is None else _part_of(target, target_weights),
        )
        return cls(moving if centre is None else _about(moving, centre), fixed, motion)

    @property
    def dim(self) -> int:
        return self.motion.dim

    @property
    def frames(self) -> Frames:
        return Frames(self.source.frame, self.target.frame)

    @Once
    def step(self) -> int:
        """The judging voxel's step on the ladder: the finest that both clouds can fill."""
        if self.chosen_step is not None:
            return self.chosen_step
        scans = self.source, self.target

        def kept(step: int) -> list[float]:
            return [scan.count(step) / (MOST_KEPT * scan.distinct) for scan in scans]

        def excess(step: int) -> float:
            counts = parallel_map(lambda scan: scan.count(step), scans)
            limits = kept(step)
            if self.dim == 2:  # A sweep's far points are sparse but exact: meet the other halfway.
                limits = [prod(limits) ** 0.5, *kept(step + OCTAVE * 3 // 2)]
                if (most := min(counts) / SWEEP_VOXELS) > max(limits):  # Sweeps are slow to find.
                    noise = max(scan.sweep.noise if scan.sweep else 0 for scan in scans)
                    limits.append(min(SWEEP_NOISES * noise / voxel_at(step), most))
            mean = prod(counts) ** 0.5
            return max(mean / JUDGED_VOXELS[self.dim], max(counts) / MOST_VOXELS, *limits)

        # A surface has four times the voxels at half the size. Aim by that, then bisect.
        fine, coarse, step = -30 * OCTAVE, 30 * OCTAVE, -4 * OCTAVE
        while coarse - fine > 1:
            ratio = excess(step)
            if 0.8 < ratio <= 1.15:
                return step
            fine, coarse = (step, coarse) if ratio > 1 else (fine, step)
            jump = round(OCTAVE * log2(ratio) / (self.dim - 1.2))
            step = min(max(step + jump, fine + 1), coarse - 1)
        return min(coarse, OCTAVE * 10)

    @Once
    def magnified(self) -> "ScanPair | None":
        """The pair at half the voxel, if both scans are dense enough to show more there."""
        finer, scans = self.step - OCTAVE, (self.source, self.target)
        if self.dim != 3 or self.chosen_step is not None:
            return None
        counts = np.array([[scan.count(step) for step in (self.step, finer)] for scan in scans])
        dense = (counts[:, 1] > DENSER * counts[:, 0]).all() and counts.max() < MOST_VOXELS
        return replace(self, chosen_step=finer) if dense else None

    @property
    def voxel(self) -> float:
        return voxel_at(self.step)

    @Once
    def surfaces(self) -> list[Surface]:
        """Both scans at the judging voxel."""
        step = self.step
        return parallel_map(lambda scan: surface_of(scan, step), (self.source, self.target))

    @property
    def judged(self) -> list[Level]:
        return [surface.level for surface in self.surfaces]

    @Once
    def probes(self) -> np.ndarray:
        """A few source points, by whose movement two poses are compared."""
        points = self.judged[0].sample(64).points
        radii = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        return points[radii <= 8 * np.median(radii)]  # A stray point would be a long lever.

    @Once
    def radius(self) -> float:
        """The source's RMS distance from its centre."""
        return float(np.sqrt(self.probes.var(axis=0).sum()))

    @property
    def wide(self) -> float:
        """The reach, in voxels, for a start of which little is known."""
        return max(8.0, 0.4 * self.radius / self.voxel)

    def places(self, poses: np.ndarray) -> np.ndarray:
        """For each of a stack of poses, a vector: the distance between two is their `gap`."""
        moved = self.probes @ poses[:, :-1, :-1].mT + poses[:, None, :-1, -1]
        return moved.reshape(len(poses), self.probes.size) / len(self.probes) ** 0.5

    def gap(self, first: np.ndarray, second: np.ndarray) -> float:
        """The RMS distance between the source under two poses."""
        return float(np.linalg.norm(move(self.probes, first - second))) / len(self.probes) ** 0.5

    def flattened(self, transform: np.ndarray | None) -> "ScanPair":
        """The pair in 2-D, if both scans are flat curves that `transform` keeps in one plane."""
        source, target = self.source.flattened(), self.target.flattened()
        if source is None or target is None:
            return self
        if transform is not None:
            height = (
                transform[2, :3] @ source.frame.centre + transform[2, 3] - target.frame.centre[2]
            )
            if (
                transform[2, 2] < (1 - 1e-9) * scale_of(transform)
                or abs(height) > 1e-4 * target.frame.scale
            ):
                return self
        motion = replace(self.motion, dim=2)
        return ScanPair(source, target, motion) if motion.allowed else self

    def at_scale(self, factor: float) -> "ScanPair":
        """The pair in frames where a pose that scales the source by `factor` has scale 1."""
        return replace(self, source=self.source.rescaled(self.target.frame.scale / factor))


def _part_of(target: Cloud, weights: np.ndarray) -> Scan:
    """The target's scan. Of a mesh, faces with no weight are no part of the surface."""
    if target.faces is not None:
        faces = target.faces[weights[target.faces].any(axis=1)]
        target = Cloud.adopt(target.points, faces=faces, name=target.name)
    return search_scan(target, weights)


def _about(scan: Scan, centre: np.ndarray) -> Scan:
    """The scan in a frame whose origin is `centre`."""
    offset = (scan.frame.centre - centre) / scan.frame.scale

    def shifted(cloud: Cloud) -> Cloud:
        return Cloud.adopt(cloud.points + offset, faces=cloud.faces)

    mesh = None if scan.mesh is None else shifted(scan.mesh)
    frame = scan.frame._replace(centre=centre)
    return replace(scan, frame=frame, cloud=shifted(scan.cloud), mesh=mesh)
