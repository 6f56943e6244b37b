"""Every place that a repeating scene allows, however little the scans share there.

Votes favour the bay at which the two sensors coincide, and the true one may get a tenth as many.
But the floor and the walls fix all of a shift save one part. So each line of shifts is polled by
itself, and the poses are ranked by whether free space is clear, more than by what they share.
"""

import numpy as np

from regot.compute.jit import kernel
from regot.compute.threads import parallel_map
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal
from regot.propose.glances import VOTERS, clearest
from regot.propose.shifts import oriented_under, shifted
from regot.propose.symmetries import square_axes, square_turns

SHIFTS, THROUGH = 24, 2  # Voted for at each turn; and of those, the best, which lines run through.
FACING = 0.6  # The least cosine between a line and the normal of a point that votes along it.
PARALLEL = 0.8
BESIDE = 2.0  # In voxels: how far from a voter's own line its partner may lie.
PEAKS, APART = 8, 3  # Of a line; in voxels.
FARTHEST = 512  # In voxels, either way.
TRIALS = 8


class ByLines:
    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        pose, (source, target) = brief.leader.pose, pair.surfaces
        rows, theirs = source.sample(1500).rows, target.sample(1500).rows
        voted = parallel_map(
            lambda turn: shifted(pair, turn @ pose, (evenly(rows, 3 * VOTERS), theirs), SHIFTS),
            square_turns(pair, target),
        )
        starts = np.concatenate([pose[None], *(each[:THROUGH] for each in voted)])
        axes = square_axes(target, pair.motion.turning)
        axes = axes[np.linalg.norm(axes[:, : pair.dim], axis=1) > 0.5]
        along = parallel_map(lambda axis: _along(pair, starts, rows, axis), list(axes))
        poses = clearest(pair, np.concatenate([*voted, *along]))
        return [Proposal(poses, TRIALS, 2.0, 2.5 * pair.voxel)]


def _along(pair: ScanPair, starts: np.ndarray, rows: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Each of `starts`, shifted along `axis` to where most of those rows find a partner."""
    frame = np.linalg.svd(axis[None])[2].T
    frame[:, 0] = axis

    def facing(oriented: np.ndarray) -> np.ndarray:
        local = (oriented.reshape(-1, 3) @ frame).reshape(-1, 6)
        return local[np.abs(local[:, 3]) > FACING]

    partners = facing(pair.surfaces[1].oriented)
    partners, found = partners[np.argsort(partners[:, 1], kind="stable")], []
    for start in starts:
        votes = np.zeros(2 * FARTHEST)
        _vote(evenly(facing(oriented_under(pair, start, rows)), 2 * VOTERS), partners, votes)
        steps = (_peaks(votes) - FARTHEST) * pair.voxel
        found.append(np.repeat(start[None], len(steps), axis=0))
        found[-1][:, :-1, -1] += np.outer(steps, axis[: pair.dim])
    return np.concatenate(found)


def _peaks(votes: np.ndarray) -> np.ndarray:
    votes = np.convolve(votes, [1, 2, 1], "same")
    around = np.lib.stride_tricks.sliding_window_view(np.pad(votes, APART), 2 * APART + 1)
    peaks = np.flatnonzero((around.argmax(axis=1) == APART) & (votes > 0))
    return peaks[np.argsort(-votes[peaks], kind="stable")[:PEAKS]]


@kernel
def _vote(x: np.ndarray, y: np.ndarray, votes: np.ndarray) -> None:
    """Along the first axis, of (n, 6) oriented points. `y` is in order of its second."""
    last, across = np.full(len(votes), -1), y[:, 1].copy()
    for i in range(len(x)):
        for j in range(np.searchsorted(across, x[i, 1] - BESIDE), len(y)):
            if across[j] > x[i, 1] + BESIDE:
                break
            cos = x[i, 3] * y[j, 3] + x[i, 4] * y[j, 4] + x[i, 5] * y[j, 5]
            if abs(y[j, 2] - x[i, 2]) < BESIDE and abs(cos) > PARALLEL:
                step = int(y[j, 0] - x[i, 0] + FARTHEST + 0.5)
                if 0 <= step < len(votes) and last[step] != i:
                    votes[step], last[step] = votes[step] + 1, i
