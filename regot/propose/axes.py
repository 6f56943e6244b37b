"""The clouds as wholes: their principal axes, as starts for a matcher."""

from itertools import permutations, product

import numpy as np

from regot.compute.derived import derived
from regot.geometry.kdtree import nearest
from regot.geometry.poses import compose
from regot.prepare.level import Level
from regot.prepare.pair import ScanPair

AXIS_ERROR = 3  # In voxels: how far off a pose from whole shapes is taken to be.
AXIS_POINTS = 3000
SCREEN_POINTS = 64


@derived
def _axis_poses(pair: ScanPair) -> list[np.ndarray]:
    """Each way to lay the source's principal axes on the target's, the closest fit first."""
    source, target = pair.judged
    size, dim = pair.motion.turning, pair.dim
    (mean_x, axes_x, radius_x), (mean_y, axes_y, radius_y) = (
        _principal(level, size) for level in (source, target)
    )
    scale = radius_y / radius_x if pair.motion.scales else 1.0
    poses = []
    for order, signs in product(permutations(range(size)), product((1, -1), repeat=size)):
        linear = np.eye(dim)
        linear[:size, :size] = axes_y[:, order] * signs @ axes_x.T
        linear *= scale if 0.7 < scale < 1.4 else 1
        if np.linalg.det(linear) > 0:
            poses.append(compose(linear, mean_y - linear @ mean_x))
    probes = source.sample(SCREEN_POINTS).points
    stack = np.array(poses)
    moved = (probes @ stack[:, :-1, :-1].mT + stack[:, None, :-1, -1]).reshape(-1, dim)
    reach = 0.15 * radius_y
    gaps = nearest(moved, np.eye(dim + 1), target.cloud, reach)[1]
    costs = np.linalg.norm(gaps, axis=1).clip(max=reach).reshape(len(poses), -1).mean(axis=1)
    return [poses[index] for index in np.argsort(costs, kind="stable")]


def axis_starts(pair: ScanPair, count: int) -> list[np.ndarray]:
    return _axis_poses(pair)[:count]


def _principal(level: Level, size: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean, the axes within the first `size` coordinates, and the RMS radius, less strays."""
    points = level.sample(AXIS_POINTS).points
    points = points[core_rows(points)]
    mean = points.mean(axis=0)
    covariance = np.einsum("ni,nj->ij", points - mean, points - mean) / len(points)
    return (
        mean,
        np.linalg.eigh(covariance[:size, :size])[1],
        max(np.trace(covariance), 1e-24) ** 0.5,
    )


def core_rows(points: np.ndarray) -> np.ndarray:
    """Which points are not strays, far from all the rest."""
    offsets = points - np.median(points[:: -(-len(points) // 500)], axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    return np.flatnonzero(squares <= 9 * np.quantile(squares[:: -(-len(points) // 500)], 0.9))
