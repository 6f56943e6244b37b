"""Quick looks at many poses, by where they put a few points of the source."""

from collections.abc import Sequence

import numpy as np

from regot.geometry.kdtree import nearest, order_of
from regot.judge.contact import FREE_MARGIN
from regot.prepare.level import Level, evenly
from regot.prepare.pair import ScanPair
from regot.prepare.sight import FREE
from regot.propose.symmetries import square_axes

VOTERS = 128  # Source points that vote for a shift, and that screen a pose.
ROUGHLY = 2.0, 1.0, 0.8  # A screened point's most distance and offset, in voxels; its least cosine.
FAR_SIDE = 0.45  # Of the leader's share: a fair part.
ENOUGH, INTRUDING = 0.5, 3.0  # A share beyond which more is no merit; what free space costs.
SAME_SIDE = 0.25  # Of the source: what even scans from opposite sides have, on a floor or a top.
ROUGH_MARGIN, HALVING = 2.5, 0.008  # In voxels; the share in free space that halves a merit.


def eased(
    pair: ScanPair, poses: np.ndarray, steps: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The poses slid along the main plane, by up to those steps in voxels; and their merits."""
    axes = square_axes(pair.surfaces[1], pair.motion.turning)[1:, : pair.dim]
    moves = np.zeros((9, *poses.shape[1:]))
    moves[:, :-1, -1] = (np.indices((3, 3)).reshape(2, -1).T - 1) @ axes * pair.voxel
    for step in steps:
        near = poses[:, None] + step * moves
        merits = _merits(pair, near.reshape(-1, *moves.shape[1:])).reshape(len(poses), -1)
        poses = near[np.arange(len(poses)), merits.argmax(axis=1)]
    return poses, merits.max(axis=1)


def _merits(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """The share of the source that each pose lays on the target, less what lies in free space."""
    return _shares(pair, poses) - INTRUDING * _intruding(pair, poses, FREE_MARGIN[pair.dim])


def clearest(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """Rough poses, with those first that share something and leave free space clear."""
    poses = poses[_same_side(pair, poses) >= SAME_SIDE]
    merits = _shares(pair, poses) / (1 + _intruding(pair, poses, ROUGH_MARGIN) / HALVING)
    return poses[np.argsort(-merits, kind="stable")]


def _same_side(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    """The share of the source that faces both sensors. Upside down, any floor is clear of beams."""
    source, target = pair.surfaces
    if not (source.sight and target.sight and source.proved and target.proved):
        return np.ones(len(poses))
    sample, back = source.level.sample(VOTERS // 2), np.linalg.inv(poses)
    sensors = np.vstack(
        [source.sight.sensor, back[:, :-1, :-1] @ target.sight.sensor + back[:, :-1, -1]]
    )
    normals = sample.normals[:, : pair.dim]
    sides = sensors @ normals.T > np.einsum("ij,ij->i", sample.points, normals)
    return (sides[1:] == sides[0]).mean(axis=1)


def _shares(pair: ScanPair, poses: np.ndarray) -> np.ndarray:
    rows = evenly(order_of(pair.judged[0].cloud), VOTERS // 2)
    return (screened(pair, poses, rows) / len(rows)).clip(max=ENOUGH)


def _intruding(pair: ScanPair, poses: np.ndarray, margin: float) -> np.ndarray:
    """The sum of the shares of each scan that lie in the other's free space."""
    surfaces, shares = pair.surfaces, np.zeros(len(poses))
    for own, other, there in zip(
        surfaces, surfaces[::-1], (poses, np.linalg.inv(poses)), strict=True
    ):
        if other.sight is not None:
            rows = own.sample(2 * VOTERS).rows
            places = _placed(own.level, there, rows)
            free = other.sight.view(places, margin * pair.voxel) == FREE
            shares += free.reshape(len(poses), len(rows)).mean(axis=1)
    return shares


def sharing_most(pair: ScanPair, poses: np.ndarray, least: float = FAR_SIDE) -> np.ndarray:
    """The poses that lay a fair part of what the last one does on the target, the best first."""
    scores = screened(pair, poses, evenly(order_of(pair.judged[0].cloud), VOTERS // 2))
    order = np.argsort(-scores, kind="stable")
    return order[scores[order] >= least * scores[-1]]


def screened(pair: ScanPair, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each pose, how many of those rows of the source it lays roughly on the target."""
    (source, target), dim = pair.judged, pair.dim
    level, partners = _level_with(pair, _placed(source, poses, rows))
    own = (source.normals[rows, :dim] @ poses[:, :-1, :-1].mT).reshape(-1, dim)[level]
    parallel = np.abs(np.einsum("ij,ij->i", own, target.normals[partners, :dim])) > ROUGHLY[2]
    return np.bincount(level[parallel] // max(len(rows), 1), minlength=len(poses))


def most_tolerant(pair: ScanPair, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The poses, by how many of those rows each lays on the target, less those in its free space.
    From another side, a feature may have no normal in common with itself."""
    rows = evenly(rows, 32)
    places, sight = _placed(pair.judged[0], poses, rows), pair.surfaces[1].sight
    marks = -1.0 * (sight.view(places, pair.voxel) == FREE) if sight else np.zeros(len(places))
    marks[_level_with(pair, places)[0]] += 1
    return poses[np.argsort(-marks.reshape(len(poses), len(rows)).sum(axis=1), kind="stable")]


def _placed(level: Level, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    moved = level.points[rows] @ poses[:, :-1, :-1].mT + poses[:, None, :-1, -1]
    return moved.reshape(-1, level.cloud.dim)


def _level_with(pair: ScanPair, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which places lie roughly on the target's surface, and the nearest row of it for each."""
    target, reach = pair.judged[1], ROUGHLY[0] * pair.voxel
    partners, gaps = nearest(places, np.eye(pair.dim + 1), target.cloud, reach)
    near = np.flatnonzero(np.einsum("ij,ij->i", gaps, gaps) < reach * reach)
    across = np.einsum("ij,ij->i", gaps[near], target.normals[partners[near], : pair.dim])
    level = near[np.abs(across) < ROUGHLY[1] * pair.voxel]
    return level, partners[level]
