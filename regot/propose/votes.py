"""Poses in 2-D, where local shapes say too little: at each turn, points vote for the shift."""

from dataclasses import dataclass

import numpy as np

from regot.compute.jit import kernel, read_only
from regot.compute.threads import in_chunks
from regot.engine.motions import Motion
from regot.prepare.level import Level, evenly
from regot.prepare.pair import ScanPair
from regot.prepare.sight import FREE
from regot.propose.base import Brief, Proposal

PEAKS = 8  # Shifts kept at each turn: a corridor offers several.
PARALLEL = 0.85  # The least cosine between the normals of two points that vote together.
PROBES = 48
HOLLOW = 0.04  # This share in free space halves a pose's votes.
MOST_POSES = 400
SIDE = 512
WRAP = SIDE - 1  # The grid of votes wraps around, so that no extent has to be known.


@dataclass(frozen=True)
class ByVotes:
    offset: int  # Of its voxel above the judging one, in steps of the ladder.
    voters: int
    trials: int  # Of mirrored poses; proper ones get three times as many.

    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        scans, step = (pair.source, pair.target), pair.step + self.offset
        while scans[0].count(step) * scans[1].count(step) > self.voters**2:
            step += 1
        source, target = (
            fine.lend(scan.level(step, True)) for fine, scan in zip(pair.judged, scans, strict=True)
        )
        sides = [(False, 3 * self.trials), (True, self.trials)][: 1 + brief.mirrors]
        return [
            Proposal.of(pair, voted_poses(source, target, pair.motion, side), count, source.voxel)
            for side, count in sides
        ]


def voted_poses(source: Level, target: Level, motion: Motion, mirrored: bool) -> np.ndarray:
    """Poses, the most voted first."""
    flip = np.array([-1.0 if mirrored else 1.0, 1.0])
    x = np.hstack([source.points / source.voxel * flip, source.normals[:, :2] * flip])
    y = np.hstack([target.points / target.voxel, target.normals[:, :2]])
    # A turn may be off by half a step; that must move few points by more than a cell.
    reach = min(np.quantile(np.hypot(*points[:, :2].T), 0.8) for points in (x, y))
    turns = int(np.clip(2 * np.pi * reach / 1.5, 90, 720)) if motion.turning else 1
    # A wall fixes the shift across it alone, so points of a rare direction count for more.
    weights = ((x[:, 2:] @ x[:: -(-len(x) // 500), 2:].T) ** 8).mean(axis=1).clip(0.01) ** -0.5
    peaks = np.zeros((turns, PEAKS, 3))
    in_chunks(
        _vote,
        turns,
        32,
        read_only(x),
        read_only(y),
        weights,
        bool(source.sweep and target.sweep),
        peaks,
    )
    angles = np.repeat(2 * np.pi * np.arange(turns) / turns, PEAKS)
    poses, votes = np.zeros((len(angles), 3, 3)), peaks[:, :, 2].ravel()
    poses[:, 0, 0], poses[:, 0, 1] = flip[0] * np.cos(angles), -np.sin(angles)
    poses[:, 1, 0], poses[:, 1, 1] = flip[0] * np.sin(angles), np.cos(angles)
    poses[:, :2, 2], poses[:, 2, 2] = peaks[:, :, :2].reshape(-1, 2) * source.voxel, 1
    # Any long wall outvotes a short overlap, but it seldom leaves the free space clear.
    hollow = _hollow(source, target, poses) + _hollow(target, source, np.linalg.inv(poses))
    order = np.argsort(-votes / (1 + hollow / HOLLOW), kind="stable")
    return poses[order[votes[order] > 0][:MOST_POSES]]


def _hollow(own: Level, other: Level, poses: np.ndarray) -> np.ndarray:
    """Under each pose, the share of one scan that lies in the other's free space."""
    if not other.sweep:
        return np.zeros(len(poses))
    probes = evenly(own.points, PROBES)
    moved = (probes @ poses[:, :2, :2].mT + poses[:, None, :2, 2]).reshape(-1, 2)
    return (other.sweep.view(moved, 3 * own.voxel) == FREE).reshape(len(poses), -1).mean(axis=1)


@kernel
def _vote(
    start: int,
    stop: int,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    facing: bool,
    peaks: np.ndarray,
) -> None:
    """Fill `peaks` with each turn's best shifts and their votes. A vote covers 2×2 cells."""
    grid, cells = np.empty((SIDE, SIDE), np.float32), np.empty((len(x) * len(y), 2), np.int64)
    for a in range(SIDE):
        for b in range(SIDE):
            grid[a, b] = 0
    for turn in range(start, stop):
        cos, sin = np.cos(2 * np.pi * turn / len(peaks)), np.sin(2 * np.pi * turn / len(peaks))
        count = 0
        for i in range(len(x)):
            px, py = cos * x[i, 0] - sin * x[i, 1], sin * x[i, 0] + cos * x[i, 1]
            nx, ny = cos * x[i, 2] - sin * x[i, 3], sin * x[i, 2] + cos * x[i, 3]
            for j in range(len(y)):
                parallel = nx * y[j, 2] + ny * y[j, 3]
                if (parallel if facing else abs(parallel)) > PARALLEL:
                    a, b = int(np.floor(y[j, 0] - px)), int(np.floor(y[j, 1] - py))
                    cells[count, 0], cells[count, 1] = a, b
                    count += 1
                    for k in range(4):
                        grid[(a + (k & 1)) & WRAP, (b + (k >> 1)) & WRAP] += weights[i]
        for rank in range(PEAKS):
            best, best_a, best_b = 0.0, 0, 0
            for vote in range(count):
                a, b = cells[vote, 0], cells[vote, 1]
                if grid[a & WRAP, b & WRAP] > best:
                    best, best_a, best_b = grid[a & WRAP, b & WRAP], a, b
            peaks[turn, rank, 0], peaks[turn, rank, 1], peaks[turn, rank, 2] = best_a, best_b, best
            for a in range(best_a - 2, best_a + 3):
                for b in range(best_b - 2, best_b + 3):
                    grid[a & WRAP, b & WRAP] = 0
        for vote in range(count):
            for k in range(4):
                grid[(cells[vote, 0] + (k & 1)) & WRAP, (cells[vote, 1] + (k >> 1)) & WRAP] = 0
