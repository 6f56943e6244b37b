"""A quick look at hundreds of poses, to choose the few that are worth a fit.

The number of matches behind a pose says little at low overlap. So each pose lays the source on a
grid of the target, and every point that lands near the other surface has a say.
"""

import numpy as np

from regot.compute.jit import inline, kernel
from regot.compute.threads import in_chunks

# Lengths are in voxels.
ON_SURFACE, OFF_SURFACE = 0.7, 1.0  # Across the surface. Between the two, a point has no say.
PARALLEL, CROSSING = 0.8, 0.6  # Likewise, for the cosine between normals.
NEAR, REACH = 1.5, 2.0  # From a target point: to be on its surface, and to have a say at all.
CLEAN = 3  # The power of the share that agrees. More would punish a right pose for being rough.
LOOSE = 0.003  # Of the contact, credited to every direction: this ranks poses where none is firm.
POINTS = 1000  # Of the smaller scan. More cost time, and rank no better.
FARTHEST = 20_000  # Strays are drawn in to this, or they would use up single precision.
CELLS = 64  # At most, for each target point. A larger grid wraps around, and loses a few points.


def promise(
    poses: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    codes: tuple[np.ndarray, np.ndarray],
    voxel: float,
) -> np.ndarray:
    """A score for each pose between (n, 6) oriented points, whose descriptors are `codes`.

    It is high where like places meet, the contact faces every way, and few points cut through.
    """
    stride = max(1, min(len(source), len(target)) // POINTS)
    middle = np.median(target[:: -(-len(target) // 64), :3], axis=0)
    places = ((target[:, :3] - middle) / voxel).clip(-FARTHEST, FARTHEST)
    low = places.min(axis=0) - 2
    corner = middle + low * voxel
    target = np.hstack([places - low, target[:, 3:]]).astype(np.float32)
    source = (source[::stride] / [voxel, voxel, voxel, 1, 1, 1]).astype(np.float32)
    poses = poses[:, :3].copy()
    poses[:, :, 3] = (poses[:, :, 3] - corner) / voxel
    shape = target[:, :3].max(axis=0).astype(np.int64) + 3 | 1
    cells = 1 << min(int(shape.prod()), CELLS * len(target)).bit_length()
    grid, gaps = np.full(cells, -1, np.int32), np.full(cells, np.inf, np.float32)
    _fill(target, shape, grid, gaps)
    facing, counts = np.zeros((len(poses), 3, 3)), np.zeros((len(poses), 2))
    inputs = poses.astype(np.float32), source, target, codes[0][::stride].copy(), codes[1]
    in_chunks(_lay, len(poses), 64, *inputs, shape, grid, facing, counts)
    firmness = np.linalg.eigvalsh(facing).clip(0)
    firmness += LOOSE * firmness.sum(axis=1, keepdims=True)
    return np.cbrt(firmness.prod(axis=1)) * (counts[:, 0] / (counts.sum(axis=1) + 1)) ** CLEAN


@inline
def _cell(a: int, b: int, c: int, shape: np.ndarray, grid: np.ndarray) -> np.uint64:
    return np.uint64(((a * shape[1] + b) * shape[2] + c) & (len(grid) - 1))


@kernel
def _fill(points: np.ndarray, shape: np.ndarray, grid: np.ndarray, gaps: np.ndarray) -> None:
    """Give each cell at or next to a point the one that is nearest to its middle."""
    for j in range(len(points)):
        x, y, z = points[j, 0], points[j, 1], points[j, 2]
        for a in range(int(x) - 1, int(x) + 2):
            for b in range(int(y) - 1, int(y) + 2):
                for c in range(int(z) - 1, int(z) + 2):
                    dx, dy, dz = a + 0.5 - x, b + 0.5 - y, c + 0.5 - z
                    cell, gap = _cell(a, b, c, shape, grid), dx * dx + dy * dy + dz * dz
                    grid[cell] = j if gap < gaps[cell] else grid[cell]
                    gaps[cell] = gap if gap < gaps[cell] else gaps[cell]


@inline
def _turned(pose: np.ndarray, axis: int, points: np.ndarray, i: int, at: int) -> float:
    x, y, z = points[i, at], points[i, at + 1], points[i, at + 2]
    return pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z


@kernel
def _lay(
    start: int,
    stop: int,
    poses: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    source_codes: np.ndarray,
    target_codes: np.ndarray,
    shape: np.ndarray,
    grid: np.ndarray,
    facing: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each pose: how many points agree and clash, and Σ likeness · n nᵀ over the former."""
    for k in range(start, stop):
        pose = poses[k]
        for i in range(np.uint64(len(source))):
            x = _turned(pose, 0, source, i, 0) + pose[0, 3]
            y = _turned(pose, 1, source, i, 0) + pose[1, 3]
            z = _turned(pose, 2, source, i, 0) + pose[2, 3]
            if not (0 < x < shape[0] and 0 < y < shape[1] and 0 < z < shape[2]):
                continue
            found = grid[_cell(int(x), int(y), int(z), shape, grid)]
            if found < 0:
                continue
            j = np.uint64(found)
            x, y, z = x - target[j, 0], y - target[j, 1], z - target[j, 2]
            square = x * x + y * y + z * z
            if square > REACH * REACH:
                continue
            u, v, w = target[j, 3], target[j, 4], target[j, 5]
            across = abs(x * u + y * v + z * w)
            cos = abs(
                u * _turned(pose, 0, source, i, 3)
                + v * _turned(pose, 1, source, i, 3)
                + w * _turned(pose, 2, source, i, 3)
            )
            counts[k, 1] += (across > OFF_SURFACE) | (cos < CROSSING)
            if (square < NEAR * NEAR) & (across < ON_SURFACE) & (cos > PARALLEL):
                likeness = np.float32(0)
                for each in range(np.uint64(source_codes.shape[1])):
                    likeness += source_codes[i, each] * target_codes[j, each]
                likeness = likeness if likeness > 0 else np.float32(0)
                counts[k, 0] += 1
                for a in range(3):
                    for b in range(3):
                        facing[k, a, b] += likeness * target[j, 3 + a] * target[j, 3 + b]
