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
    table, sums, rows = np.empty((0, 2), np.int64), np.empty((0, 5)), np.empty(0, np.int64)
    capacity, cells, done = min(FIRST_GUESS, len(points)), 0, 0
    while done < len(points):
        full, table = table, np.zeros((1 << (2 * capacity).bit_length(), 2), np.int64)
        sums, rows = _grown(sums, capacity), _grown(rows, capacity)
        cells, done = _accumulate(*inputs, cells, done, full, table, sums, rows)
        # At the rate so far, and a margin. In a shuffled cloud, that rate soon falls.
        capacity = min(len(points), capacity * min(GROWTH, len(points) // done + 1))
    means = sums[:cells, :4] / sums[:cells, 4:]
    weights = None if weights is None else means[:, 3].copy()
    return Voxels(means[:, : points.shape[1]], weights, rows[:cells].copy(), sums[:cells, 4].copy())


def _grown(array: np.ndarray, count: int) -> np.ndarray:
    grown = np.zeros((count, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@inline
def _slot(table: np.ndarray, key: np.uint64) -> np.uint64:
    """Where `key` is, or else belongs. A row of the table is a key and its cell, counted from 1."""
    mask = np.uint64(len(table) - 1)
    slot = (key >> np.uint64(37)) & mask
    while table[slot, 1] and table[slot, 0] != np.int64(key):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _accumulate(
    points: np.ndarray,
    weights: np.ndarray,
    per_voxel: float,
    cells: int,
    done: int,
    full: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int]:
    """Sum x, y, z, weight and 1 by cell, until `sums` is full. Returns cells and points done, from
    which it can go on, with the table that is `full`."""
    for k in range(len(full)):
        if full[k, 1]:
            slot = _slot(table, np.uint64(full[k, 0]))
            table[slot, 0], table[slot, 1] = full[k, 0], full[k, 1]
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
        slot = _slot(table, key)
        if not table[slot, 1]:
            if cells == len(sums):
                return cells, int(np.int64(i))
            rows[cells] = i
            cells += 1
            table[slot, 0], table[slot, 1] = np.int64(key), cells
        cell = np.uint64(table[slot, 1] - 1)
        sums[cell, 0] += x
        sums[cell, 1] += y
        sums[cell, 2] += z
        sums[cell, 3] += weights[i] if len(weights) else 0.0
        sums[cell, 4] += 1
    return cells, len(points)
