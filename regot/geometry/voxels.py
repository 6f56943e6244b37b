"""Thinning: one point, the centroid, for each occupied cell of a grid."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel, read_only

OFFSETS = (
    0.41,
    0.47,
    0.53,
)  # Keep a plane through the centre, which is common, off the cells' walls.
FIRST_GUESS = 1 << 14  # Cells; a table this size stays in the processor's cache.
WEIGHT, COUNT, KEY, FIRST = 3, 4, 5, 6  # A cell's row, after its sums of x, y and z.
GROWTH = 4  # Of a full table, at most. More wastes memory; less copies more often.


class Voxels(NamedTuple):
    """The occupied cells, in order of first sight."""

    points: np.ndarray  # Centroids
    weights: np.ndarray | None  # Means
    rows: np.ndarray  # Of each one's first point
    counts: np.ndarray


def thin(points: np.ndarray, voxel: float, weights: np.ndarray | None = None) -> Voxels:
    """Of finite 2-D or 3-D points."""
    inputs = read_only(points), read_only(np.empty(0) if weights is None else weights), 1 / voxel
    sums, capacity, cells, done = np.empty((0, 7)), min(FIRST_GUESS, len(points)), 0, 0
    while done < len(points):
        table, sums = np.zeros(1 << (2 * capacity).bit_length(), np.int32), _grown(sums, capacity)
        cells, done = _accumulate(*inputs, cells, done, table, sums, sums.view(np.int64))
        # At the rate so far, and a margin. In a shuffled cloud, that rate soon falls.
        capacity = min(len(points), capacity * min(GROWTH, len(points) // done + 1))
    counts, rows = sums[:cells, COUNT].copy(), sums[:cells, FIRST].view(np.int64).copy()
    weights = None if weights is None else sums[:cells, WEIGHT] / counts
    return Voxels(sums[:cells, : points.shape[1]] / counts[:, None], weights, rows, counts)


def _grown(array: np.ndarray, count: int) -> np.ndarray:
    grown = np.zeros((count, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@inline
def _slot(table: np.ndarray, integers: np.ndarray, key: np.uint64) -> np.uint64:
    """Where the cell of `key` is, or else belongs. The table counts cells from 1."""
    mask = np.uint64(len(table) - 1)
    slot = (key >> np.uint64(37)) & mask
    while table[slot] and integers[np.uint32(table[slot] - 1), KEY] != np.int64(key):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _accumulate(
    points: np.ndarray,
    weights: np.ndarray,
    per_voxel: float,
    cells: int,
    done: int,
    table: np.ndarray,
    sums: np.ndarray,
    integers: np.ndarray,
) -> tuple[int, int]:
    """Go on summing by cell, until `sums` is full. Returns the cells and the points done.

    `integers` is `sums`, seen as that type."""
    for k in range(cells):
        table[_slot(table, integers, np.uint64(integers[k, KEY]))] = k + 1
    for i in range(np.uint64(done), np.uint64(len(points))):
        x, y, z = points[i, 0], points[i, 1], points[i, 2] if points.shape[1] == 3 else 0.0
        key = (
            np.uint64(np.int64(np.floor(x * per_voxel + OFFSETS[0])))
            * np.uint64(0x9E3779B97F4A7C15)
            + np.uint64(np.int64(np.floor(y * per_voxel + OFFSETS[1])))
            * np.uint64(0xC2B2AE3D27D4EB4F)
            + np.uint64(np.int64(np.floor(z * per_voxel + OFFSETS[2])))
            * np.uint64(0xD6E8FEB86659FD93)
        )
        slot = _slot(table, integers, key)
        if not table[slot]:
            if cells == len(sums):
                return cells, int(np.int64(i))
            integers[cells, KEY], integers[cells, FIRST] = np.int64(key), np.int64(i)
            cells += 1
            table[slot] = cells
        cell = np.uint32(table[slot] - 1)
        sums[cell, 0] += x
        sums[cell, 1] += y
        sums[cell, 2] += z
        sums[cell, WEIGHT] += weights[i] if len(weights) else 0.0
        sums[cell, COUNT] += 1
    return cells, len(points)
