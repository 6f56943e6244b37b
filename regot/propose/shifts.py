"""With the turn known, pairs of points whose normals are parallel vote for a shift."""

import numpy as np

from regot.compute.jit import kernel
from regot.compute.lanes import WIDTH, bits, load, lowest_bit
from regot.prepare.pair import ScanPair

CELL = 3.0  # In voxels.
PARALLEL = 0.9
APART = 1.6  # In cells: peaks that are nearer are one.
SLOTS = 1 << 13  # Cells are hashed, so that no extent has to be known.


def shifted(
    pair: ScanPair,
    pose: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray],
    count: int,
    alike: bool = False,
) -> np.ndarray:
    """`pose`, with each of the shifts that lay those rows of the source on those of the target."""
    source, target = pair.surfaces
    facets = source.facets[rows[0]], target.facets[rows[1]]
    if alike:
        facets = np.ones(len(rows[0])), np.ones(len(rows[1]))
    x, y = oriented_under(pair, pose, rows[0]), target.oriented[rows[1]]
    shifts = voted_shifts(x, y, *facets, count)
    poses = np.repeat(pose[None], len(shifts), axis=0)
    poses[:, :-1, -1] += shifts[:, : pair.dim] * pair.voxel
    return poses


def oriented_under(pair: ScanPair, pose: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those rows of the source's oriented points, moved by `pose`."""
    turn = np.eye(3)
    turn[: pair.dim, : pair.dim] = pose[:-1, :-1].T
    x = pair.surfaces[0].oriented[rows].astype(float).reshape(-1, 2, 3) @ turn
    x[:, 0, : pair.dim] += pose[:-1, -1] / pair.voxel
    return x.reshape(-1, 6)


def voted_shifts(
    x: np.ndarray, y: np.ndarray, x_facets: np.ndarray, y_facets: np.ndarray, most: int
) -> np.ndarray:
    """Up to `most` shifts of the (n, 6) oriented points `x` onto `y`, in voxels, the best first."""
    unit = np.repeat([1 / CELL, 1], 3)
    rows, columns = (
        (x * unit).astype(np.float32),
        np.zeros((6, len(y) + -len(y) % WIDTH), np.float32),
    )
    columns[:, : len(y)] = y.T * unit[:, None]
    votes, tally = np.empty((4, len(x) * len(y)), np.float32), np.zeros((SLOTS, 4), np.float32)
    count = _cast(rows, columns, x_facets, y_facets, votes, tally)
    shifts = np.empty((most, 3), np.float32)
    return shifts[: _peaks(votes, count, tally, shifts)].astype(float) * CELL


@kernel
def _cast(
    x: np.ndarray,
    y: np.ndarray,
    x_facets: np.ndarray,
    y_facets: np.ndarray,
    votes: np.ndarray,
    tally: np.ndarray,
) -> int:
    """List each vote's shift and weight. `tally` gets a slot's weight, and a vote that is in it."""
    count, parallel, chosen = 0, np.empty(y.shape[1] + 1, np.int32), tally.view(np.int32)
    for i in range(len(x)):
        size = np.uint64(0)
        for j in range(0, y.shape[1], WIDTH):
            cos = load(y, 3, j) * x[i, 3] + load(y, 4, j) * x[i, 4] + load(y, 5, j) * x[i, 5]
            lanes = bits(abs(cos) > PARALLEL)
            while lanes:
                parallel[size] = j + lowest_bit(lanes)
                size, lanes = size + np.uint64(1), lanes & (lanes - 1)
        for k in range(size):
            column, key = np.uint64(parallel[k]), 0x51ED27
            for axis in range(3):
                votes[axis, count] = shift = y[axis, column] - x[i, axis]
                key = (key + int(np.floor(shift + 0.5))) * 0x1E3779B97F4A7C15
            # Small facets say where; and a vote between a small and a large one is a mismatch.
            votes[3, count] = weight = min(x_facets[i], y_facets[column])
            slot = np.uint64((key >> 40) & (SLOTS - 1))
            tally[slot, 0] += weight
            # Cells share slots. The one that has most of a slot's weight ends up holding it.
            tally[slot, 2] += weight if chosen[slot, 3] == np.int32(key >> 8) else -weight
            if tally[slot, 2] < 0:
                chosen[slot, 1], tally[slot, 2], chosen[slot, 3] = count, weight, np.int32(key >> 8)
            count += 1
    return count


@kernel
def _peaks(votes: np.ndarray, count: int, tally: np.ndarray, shifts: np.ndarray) -> int:
    """From the fullest cells in turn, climb to the centre of the votes around; keep new places."""
    found, chosen, weights = 0, tally.view(np.int32), tally[:, 0].copy()
    for _ in range(4 * len(shifts)):
        slot = weights.argmax()
        if weights[slot] <= 0 or found == len(shifts):
            break
        weights[slot], vote = 0, chosen[slot, 1]
        x, y, z = np.rint(votes[0, vote]), np.rint(votes[1, vote]), np.rint(votes[2, vote])
        fresh = True
        for k in range(found):
            dx, dy, dz = shifts[k, 0] - x, shifts[k, 1] - y, shifts[k, 2] - z
            fresh &= dx * dx + dy * dy + dz * dz > APART * APART
        if not fresh:
            continue
        for reach in (np.float32(1.0), np.float32(0.5), np.float32(0.3)):
            a = b = c = total = np.float32(0)
            for i in range(np.uint64(count)):
                u, v, w = votes[0, i] - x, votes[1, i] - y, votes[2, i] - z
                pull = votes[3, i] * max(reach - (u * u + v * v + w * w), np.float32(0))
                a, b, c, total = a + pull * u, b + pull * v, c + pull * w, total + pull
            if total > 0:
                x, y, z = x + a / total, y + b / total, z + c / total
        shifts[found, 0], shifts[found, 1], shifts[found, 2] = x, y, z
        found += 1
    return found
