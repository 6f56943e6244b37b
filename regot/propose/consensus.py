"""Poses from feature matches of which nearly all are wrong.

Two right matches keep their distance and their normals' angles, so right ones form a clique in the
graph of compatible matches. Cliques are grown by second-order consensus (Chen et al., SC²-PCR).
"""

import numpy as np

from regot.compute.jit import inline, kernel
from regot.compute.lanes import WIDTH, Lanes, bits, count_bits, load, lowest_bit, root, spread
from regot.compute.threads import in_chunks
from regot.engine.fitting import add_pair, fit_moments
from regot.engine.motions import Motion

# Lengths are in voxels.
LENGTH_SLACK = 1.0
SCALE_SLACK = 0.08  # Of the length, where the scale is known to half a step of the ladder.
ANGLE_SLACK = 0.28  # On cosines.
TOO_CLOSE = 2.0  # Neighbours have like descriptors, so their agreeing says nothing.
INLIER = 2.0
SCALES = 0.7, 1.4
CHUNKS = 4  # Each skips the seeds that its own cliques hold; more would repeat more work.


def consensus_poses(
    source: np.ndarray, target: np.ndarray, voxel: float, motion: Motion, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` poses from matched (n, 6) oriented points, and the matches each explains."""
    n, words = len(source), -(-len(source) // 64)
    matches = np.full((12, 64 * words), np.nan, np.float32)  # NaN is compatible with nothing.
    matches[:6, :n], matches[6:, :n] = source.T, target.T
    matches[[0, 1, 2, 6, 7, 8]] /= voxel
    graph = np.zeros((n, words), np.int64)
    in_chunks(_compatible, n, 256, matches, motion.turning, SCALE_SLACK * motion.scales, graph)
    moments = np.zeros((n, 4, 5))
    in_chunks(_cliques, n, -(-n // CHUNKS), graph, source, target, moments)
    moments = moments[np.argsort(-moments[:, 3, 3], kind="stable")[:count]]
    moments = moments[moments[:, 3, 3] >= 3]
    for _ in range(2):
        poses = (fit_moments(moments, motion, SCALES)[0] / [1, 1, 1, voxel]).astype(np.float32)
        moments = np.zeros(moments.shape)
        in_chunks(_inliers, len(poses), 64, poses, matches, source, target, moments)
        moments = moments[moments[:, 3, 3] >= 3]
    return fit_moments(moments, motion, SCALES)[0], moments[:, 3, 3]


@inline
def _segment(matches: np.ndarray, row: int, i: int, j: int) -> tuple[Lanes, ...]:
    """From match i to the WIDTH matches from j, in one scan: x, y, z, length and three cosines."""
    x = load(matches, row, j) - matches[row, i]
    y = load(matches, row + 1, j) - matches[row + 1, i]
    z = load(matches, row + 2, j) - matches[row + 2, i]
    a, b, c = matches[row + 3, i], matches[row + 4, i], matches[row + 5, i]
    u, v, w = load(matches, row + 3, j), load(matches, row + 4, j), load(matches, row + 5, j)
    length = root(x * x + y * y + z * z)
    return (
        x,
        y,
        z,
        length,
        abs(a * x + b * y + c * z),
        abs(u * x + v * y + w * z),
        abs(a * u + b * v + c * w),
    )


@kernel
def _compatible(
    start: int, stop: int, matches: np.ndarray, turning: int, scale_slack: float, graph: np.ndarray
) -> None:
    for i in range(start, stop):
        for j in range(0, matches.shape[1], WIDTH):
            p, q = _segment(matches, 0, i, j), _segment(matches, 6, i, j)
            slack, lean = LENGTH_SLACK + scale_slack * p[3], ANGLE_SLACK * p[3]
            fits = (abs(p[3] - q[3]) < slack) & (p[3] > TOO_CLOSE) & (q[3] > TOO_CLOSE)
            fits = fits & (abs(p[4] - q[4]) < lean) & (abs(p[5] - q[5]) < lean)
            fits = fits & (abs(p[6] - q[6]) < ANGLE_SLACK)
            if turning < 3:
                fits = fits & (abs(p[2] - q[2]) < slack)
            if turning < 2:
                fits = fits & (abs(p[0] - q[0]) < slack) & (abs(p[1] - q[1]) < slack)
            graph[i, j >> 6] |= bits(fits) << (j & 63)


@kernel
def _cliques(
    start: int,
    stop: int,
    graph: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    moments: np.ndarray,
) -> None:
    words = graph.shape[1]
    sets, members = np.empty((2, words), np.int64), np.empty((2, len(graph)), np.int64)
    for w in range(words):
        sets[1, w] = 0  # Explained already. The other row is what could still join the clique.
    for seed in range(start, stop):
        if sets[1, seed >> 6] >> (seed & 63) & 1:
            continue
        count = 0
        for w in range(words):
            sets[0, w] = word = graph[seed, w]
            while word:
                members[0, count] = 64 * w + lowest_bit(word)
                word &= word - 1
                count += 1
        add_pair(moments[seed], source, target, seed, 1.0, 3)
        size = 1
        while count:
            if (
                size <= 2
            ):  # Later the survivors are nearly all right, and their order hardly matters.
                for k in range(count):
                    j, shared = np.uint64(members[0, k]), 0
                    for w in range(np.uint64(words)):
                        shared += count_bits(sets[0, w] & graph[j, w])
                    members[1, k] = shared
            best = 0
            for k in range(count):
                best = k if members[1, k] > members[1, best] else best
            chosen = members[0, best]
            add_pair(moments[seed], source, target, chosen, 1.0, 3)
            size += 1
            for w in range(words):
                sets[0, w] &= graph[chosen, w]
            left = 0
            for k in range(count):
                j = members[0, k]
                members[0, left], members[1, left] = j, members[1, k]
                left += sets[0, j >> 6] >> (j & 63) & 1
            count = left
            if size == 8:  # Whatever agrees with this many is of the same pose.
                for w in range(words):
                    sets[1, w] |= sets[0, w]


@kernel
def _inliers(
    start: int,
    stop: int,
    poses: np.ndarray,
    matches: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    moments: np.ndarray,
) -> None:
    for k in range(np.uint64(start), np.uint64(stop)):
        for j in range(0, matches.shape[1], WIDTH):
            x, y, z = load(matches, 0, j), load(matches, 1, j), load(matches, 2, j)
            square = spread(0)
            for a in range(3):
                gap = x * poses[k, a, 0] + y * poses[k, a, 1] + z * poses[k, a, 2] + poses[k, a, 3]
                gap -= load(matches, 6 + a, j)
                square += gap * gap
            near = bits(square < INLIER * INLIER)
            while near:
                add_pair(moments[k], source, target, j + lowest_bit(near), 1.0, 3)
                near &= near - 1
