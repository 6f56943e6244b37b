"""The leader's rival if the scans show one thing on a floor, perhaps from opposite sides."""

import numpy as np

from regot.geometry.poses import compose, move
from regot.judge.rivalry import PLAIN
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal
from regot.propose.glances import eased
from regot.propose.symmetries import square_axes

RAISED = 3.0  # In voxels, over the floor.
STANDING = 0.02, 0.5  # The share of the points that are, in such a scene.
STEPS = 4, 3, 2, 1  # In voxels.
STRAYS = 0.01  # Of those, at each end of their extent.


class ByOppositeSide:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        pose, (source, target) = brief.leader.pose, pair.judged
        if pair.dim != 3 or not pair.motion.turning or brief.leader.overlap.fit.clean < PLAIN:
            return []
        axes = square_axes(pair.surfaces[1], pair.motion.turning)
        scans = [evenly(each.points[each.sound], 2000) for each in (source, target)]
        if not min(map(len, scans)):
            return []
        scans = [move(scans[0], pose) @ axes.T, scans[1] @ axes.T]
        floor = np.median(scans[1][:, 0])
        things = [each[np.abs(each[:, 0] - floor) > RAISED * pair.voxel] for each in scans]
        shares = [len(thing) / len(scan) for thing, scan in zip(things, scans, strict=True)]
        if not all(STANDING[0] < share < STANDING[1] for share in shares):
            return []
        # Either scan may have seen only part of the thing.
        extents = (
            np.quantile(each, [STRAYS, 1 - STRAYS], axis=0) for each in (*things, np.vstack(things))
        )
        half_turn = 2 * np.outer(axes[0], axes[0]) - np.eye(3)
        centres = (each.mean(axis=0) @ axes for each in extents)
        poses = [compose(half_turn, centre - half_turn @ centre) @ pose for centre in centres]
        poses += list(eased(pair, np.array(poses[-1:]), STEPS)[0])
        return [Proposal(poses, len(poses), 1.0, opposite=True)]
