"""The leader's mirror images. A left-hand part may fit a right-hand one in all but a boss."""

import numpy as np

from regot.geometry.poses import compose
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal
from regot.propose.glances import VOTERS, screened
from regot.propose.shifts import shifted
from regot.propose.symmetries import square_axes

SHIFTS, TRIALS = 2, 2


class ByReflections:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        pose, (mine, theirs) = brief.leader.pose, (c.sample.rows for c in brief.leader.contacts)
        axes = square_axes(pair.surfaces[1], pair.motion.turning)[:, : pair.dim]
        flips = [np.eye(pair.dim) - 2 * np.outer(axis, axis) for axis in axes if axis @ axis > 0.5]
        rows = evenly(mine, VOTERS), theirs
        poses = np.concatenate(
            [shifted(pair, compose(each) @ pose, rows, SHIFTS) for each in flips]
        )
        order = np.argsort(-screened(pair, poses, rows[0]), kind="stable")
        return [Proposal(poses[order], TRIALS, 2.0, 2.5 * pair.voxel)]
