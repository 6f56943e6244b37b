"""Poses in 3-D from local shapes: describe, match, and find the matches that agree."""

from dataclasses import dataclass

import numpy as np

from regot.compute.threads import parallel_map
from regot.prepare.level import voxel_at
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal
from regot.propose.consensus import consensus_poses
from regot.propose.descriptors import RADIUS, features_of
from regot.propose.pairing import transport_matches, whitened
from regot.propose.screening import promise

MIRROR = np.diag([-1.0, 1, 1, 1])
FEWEST_DESCRIBED = 900  # Descriptors on fewer voxels see too much of the cloud at once.
MOST_PRODUCT = 4e8  # Of the two clouds' voxels, which is what matching them costs.


@dataclass(frozen=True)
class ByFeatures:
    offset: int  # Of its voxel above the judging one, in steps of the ladder.
    matches: int
    poses: int  # That are screened,
    trials: int  # and that are then fitted.
    radius: float = RADIUS  # Of a descriptor, in its own voxels.
    normals_offset: int = 0
    stride: int = 1  # At 2, matching costs half, and loses about one pose in a hundred.
    # A mirrored pose matters only if it beats the leader, and then it is not hard to find.
    mirrors: bool = True

    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        scans, step = (pair.source, pair.target), pair.step + self.offset
        for _ in range(min(self.offset, 3)):
            if scans[0].count(step) * scans[1].count(step) < FEWEST_DESCRIBED**2:
                step -= 1
        if scans[0].count(step) * scans[1].count(step) > MOST_PRODUCT:
            return []
        normals_step, voxel = pair.step + self.normals_offset, voxel_at(step)
        source, target = parallel_map(
            lambda scan: features_of(scan, step, normals_step, self.radius), scans
        )

        def side(mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
            own = source.mirrored() if mirrored else source
            codes = whitened(own.descriptors, target.descriptors)
            stride = 2 if mirrored else self.stride
            rows, cols = transport_matches(*codes, self.matches // (1 + mirrored), stride)
            x, y = own.points[rows], target.points[cols]
            poses, votes = consensus_poses(
                x, y, voxel, pair.motion, self.poses // (1 + 2 * mirrored)
            )
            scores = promise(poses, own.points, target.points, codes, voxel) * votes
            order = np.argsort(-scores, kind="stable")
            return (poses[order] @ MIRROR if mirrored else poses[order]), scores[order]

        sides = parallel_map(side, (False, True) if brief.mirrors and self.mirrors else (False,))
        best = sides[0][1].max(initial=1e-30)
        return [
            Proposal.of(pair, poses, trials, voxel)._replace(promise=scores / best)
            for (poses, scores), trials in zip(sides, (self.trials, self.trials // 3), strict=False)
        ]


COARSE_FEATURES = ByFeatures(6, 1000, 120, 5)
MEDIUM_FEATURES = ByFeatures(3, 3000, 500, 8, radius=7.5)
FINE_FEATURES = ByFeatures(1, 5000, 800, 10, radius=7.0, normals_offset=-2, stride=2, mirrors=False)
