"""Poses in 2-D, where local shapes say too little: at each turn, points vote for the shift."""

from dataclasses import dataclass, replace

import numpy as np

from regot.compute.jit import inline, kernel, read_only
from regot.compute.threads import in_chunks
from regot.engine.motions import Motion
from regot.judge.contact import COINCIDES, HOVERS, INTRUDES, TOUCHES, Contact
from regot.judge.fits import OWN_BODY
from regot.prepare.level import Level, evenly
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal

PEAKS = 8  # Shifts kept at each turn: a corridor offers several.
PARALLEL = 0.85  # The least cosine between the normals of two points that vote together.
PROBES = 48
HOLLOW = 0.04  # This share in free space halves a pose's votes.
MOST_POSES = 400
FINELY = 1024  # Votes are compared as whole numbers, which the vector units can do.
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


@dataclass(frozen=True)
class ByLeftovers:
    """Where something contradicts the leader, the leader may be the pose of what has moved."""

    voters: int = 100
    trials: int = 10

    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        assert brief.leader is not None
        if pair.dim != 2 or brief.leader.overlap.fit.contradicted < OWN_BODY / 2:
            return []
        voters = [self._voters(each) for each in brief.leader.contacts]
        if not min(map(len, voters)):
            return []
        source, target = (
            replace(level.take(rows), voxel=2 * pair.voxel)
            for level, rows in zip(pair.judged, voters, strict=True)
        )
        poses = voted_poses(source, target, pair.motion, False, still=False)
        return [Proposal.of(pair, poses, self.trials, source.voxel)]

    def _voters(self, contact: Contact) -> np.ndarray:
        """What the leader leaves unexplained; and, several times, what contradicts it."""
        rows, left = contact.sample.rows, ~contact.has(COINCIDES | TOUCHES)
        odd = np.repeat(rows[contact.has(INTRUDES | HOVERS)], 4)
        return np.append(evenly(rows[left], self.voters), evenly(odd, self.voters // 2))


def voted_poses(
    source: Level, target: Level, motion: Motion, mirrored: bool, still: bool = True
) -> np.ndarray:
    """Poses, the most voted first. If the scene stood `still`, free space counts against them."""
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
        read_only(y.T),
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
    back = poses.mT.copy()
    back[:, :2, 2] = -np.einsum("kji,kj->ki", poses[:, :2, :2], poses[:, :2, 2])
    hollow = _hollow(source, target, poses) + _hollow(target, source, back)
    order = np.argsort(-votes / (1 + still * hollow / HOLLOW), kind="stable")
    return poses[order[votes[order] > 0][:MOST_POSES]]


def _hollow(own: Level, other: Level, poses: np.ndarray) -> np.ndarray:
    """Under each pose, the share of one scan that lies in the other's free space."""
    if not other.sweep:
        return np.zeros(len(poses))
    return other.sweep.free_shares(evenly(own.points, PROBES), poses, 3 * own.voxel)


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
    grid, size = np.zeros(SIDE * SIDE, np.float32), len(x) * y.shape[1] + 1
    cells, sums = np.empty((2, size), np.int32), np.empty(size, np.int32)
    for turn in range(start, stop):
        cos, sin = np.cos(2 * np.pi * turn / len(peaks)), np.sin(2 * np.pi * turn / len(peaks))
        count = np.uint64(0)
        for i in range(len(x)):
            px, py = cos * x[i, 0] - sin * x[i, 1], sin * x[i, 0] + cos * x[i, 1]
            nx, ny = cos * x[i, 2] - sin * x[i, 3], sin * x[i, 2] + cos * x[i, 3]
            first = count
            for j in range(np.uint64(y.shape[1])):
                parallel = nx * y[2, j] + ny * y[3, j]
                sums[count] = j
                count += np.uint64((parallel if facing else abs(parallel)) > PARALLEL)
            for vote in range(first, count):
                k = np.uint64(sums[vote])
                cells[0, vote], cells[1, vote] = np.floor(y[0, k] - px), np.floor(y[1, k] - py)
                grid[_cell(cells[0, vote], cells[1, vote])] += weights[i]
        for vote in range(count):
            a, b = cells[0, vote], cells[1, vote]
            around = grid[_cell(a, b)] + grid[_cell(a - 1, b)]
            around += grid[_cell(a, b - 1)] + grid[_cell(a - 1, b - 1)]
            sums[vote] = around * FINELY
        for vote in range(count):
            grid[_cell(cells[0, vote], cells[1, vote])] = 0
        _take_peaks(cells, sums, count, peaks[turn])


@inline
def _cell(a: int, b: int) -> np.uint64:
    return np.uint64((a & WRAP) * SIDE + (b & WRAP))


@inline
def _take_peaks(cells: np.ndarray, sums: np.ndarray, count: np.uint64, peaks: np.ndarray) -> None:
    """The fullest cells in turn, each clearing those around it."""
    a = b = np.int32(1 << 30)
    for rank in range(PEAKS):
        best = np.int32(0)
        for vote in range(count):
            near = (abs(cells[0, vote] - a) <= 2) & (abs(cells[1, vote] - b) <= 2)
            sums[vote] = np.int32(0) if near else sums[vote]
            best = max(best, sums[vote])
        if not best:
            return
        at = np.uint64(0)
        while sums[at] != best:
            at += np.uint64(1)
        a, b = cells[0, at], cells[1, at]
        peaks[rank, 0], peaks[rank, 1], peaks[rank, 2] = a, b, best / FINELY
