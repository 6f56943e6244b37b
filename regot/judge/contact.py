"""Where two posed scans touch: which points coincide, which clash, and how motions move them."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel
from regot.engine.motions import TWIST
from regot.geometry.kdtree import nearest
from regot.geometry.poses import invert, move, scale_of
from regot.prepare.level import Level, evenly

# Lengths are in voxels. Surfaces coincide where they are near, level with each other and parallel.
NEAR, LEVEL, PARALLEL = 1.5, 0.4, 0.8
# They clash where one lies over the other and apart from it: no scanner sees both.
REACH, APART, OVER = 3.0, 0.5, 0.75
SPREAD = 0.4  # Of a neighbourhood's radius: what is near, where the points have thinned out.
FREE_MARGIN = 2.0

COINCIDING, CLASHING, CLOSE, HOLLOW, SQUARES, ALIKE = range(6)
FOR, AGAINST, SHARED, MOVEMENT = range(4)


class Contact(NamedTuple):
    """With J the rate at which each twist moves a point along a direction."""

    totals: np.ndarray  # The weight of each kind of point; of those that coincide, Σ r² and Σ ±1.
    sums: (
        np.ndarray
    )  # Σ JJᵀ along normals that coincide, clash, or are one of each scan; and along all.


def contact(own: Level, other: Level, poses: tuple[np.ndarray, np.ndarray], count: int) -> Contact:
    """Of `own` with `other`, each under its pose, scaled up from at most `count` points."""
    relative, dim = invert(poses[1]) @ poses[0], own.cloud.dim
    sample, total = _sample(own, other, relative, count)
    rows, gaps = nearest(sample.points, relative, other.cloud, 2 * REACH * own.voxel)
    weights = np.full(len(sample), total / max(len(sample), 1))
    if sample.weights is not None:
        weights *= sample.weights
    if other.weights is not None:
        weights *= other.weights[rows]

    own_turn, other_turn = (pose[:-1, :-1].T / scale_of(pose) for pose in poses)
    vectors = np.zeros((4, len(sample), 3))
    vectors[0, :, :dim] = move(sample.points, poses[0])
    vectors[1, :, :dim] = gaps @ (poses[1][:-1, :-1].T / own.voxel)
    vectors[2, :, :dim] = sample.normals[:, :dim] @ own_turn
    vectors[3, :, :dim] = other.normals.take(rows, axis=0)[:, :dim] @ other_turn
    hollow = np.zeros(len(sample), bool)
    if other.sight:
        hollow = other.sight.passes_through(move(sample.points, relative), FREE_MARGIN * own.voxel)
        vectors[3, hollow] = vectors[2, hollow]
    near = (other.patches.radius[rows] * (SPREAD / own.voxel)).clip(NEAR, 2 * REACH)
    flags = hollow, other.sound[rows] | hollow, bool(own.sight and other.sight)
    found = Contact(np.zeros(6), np.zeros((4, TWIST, TWIST)))
    _tally(vectors, weights, near, *flags, np.empty((2, TWIST)), *found)
    return found


def _sample(own: Level, other: Level, pose: np.ndarray, count: int) -> tuple[Level, int]:
    """A sample, and how many points it stands for. Of a whole scene, it is drawn near the part."""
    if len(own) <= max(3 * len(other), count):
        return own.sample(count), len(own)
    whole, reach = own.sample(len(own)), REACH * own.voxel
    moved = move(whole.points, pose)
    low, high = other.points.min(axis=0) - reach, other.points.max(axis=0) + reach
    rows = np.flatnonzero(((moved > low) & (moved < high)).all(axis=1))
    return whole.take(evenly(rows, count)), len(rows)


@inline
def _rates(rates: np.ndarray, row: int, p: tuple[float, ...], a: float, b: float, c: float) -> None:
    """J for the point p and the direction (a, b, c)."""
    x, y, z = p
    rates[row, 0], rates[row, 1], rates[row, 2] = y * c - z * b, z * a - x * c, x * b - y * a
    rates[row, 3], rates[row, 4], rates[row, 5], rates[row, 6] = a, b, c, x * a + y * b + z * c


@inline
def _add(sums: np.ndarray, kind: int, weight: float, rates: np.ndarray, a: int, b: int) -> None:
    for j in range(TWIST):
        for k in range(TWIST):
            sums[kind, j, k] += weight * rates[a, j] * rates[b, k]


@kernel
def _tally(
    vectors: np.ndarray,
    weights: np.ndarray,
    near: np.ndarray,
    hollow: np.ndarray,
    sound: np.ndarray,
    facing: bool,
    rates: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`vectors` holds each point, its gap from the other scan, its normal and the other's."""
    for i in range(len(weights)):
        square = own = across = cos = 0.0
        for axis in range(3):
            square += vectors[1, i, axis] * vectors[1, i, axis]
            own += vectors[1, i, axis] * vectors[2, i, axis]
            across += vectors[1, i, axis] * vectors[3, i, axis]
            cos += vectors[2, i, axis] * vectors[3, i, axis]
        parallel = (cos if facing else abs(cos)) > PARALLEL
        coincides = (
            square < near[i] * near[i] and abs(across) < LEVEL and parallel and not hollow[i]
        )
        over = square < REACH * REACH and square - across * across < OVER * OVER
        shell = across < 0 < own  # Back to back, as the two sides of a thin part are.
        clashes = hollow[i] or (over and abs(across) > APART and not shell)
        w = weights[i]
        totals[COINCIDING] += w * coincides
        totals[CLASHING] += w * clashes
        totals[CLOSE] += w * (square < NEAR * NEAR)
        totals[HOLLOW] += w * hollow[i]
        totals[SQUARES] += w * across * across if coincides else 0.0
        totals[ALIKE] += w * coincides * (1 if cos > 0 else -1)
        if not (coincides or clashes):
            continue
        p = vectors[0, i, 0], vectors[0, i, 1], vectors[0, i, 2]
        for axis in range(3):
            _rates(rates, 0, p, 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2))
            _add(sums, MOVEMENT, w, rates, 0, 0)
        if sound[i]:
            _rates(rates, 0, p, vectors[2, i, 0], vectors[2, i, 1], vectors[2, i, 2])
            _rates(rates, 1, p, vectors[3, i, 0], vectors[3, i, 1], vectors[3, i, 2])
            _add(sums, FOR if coincides else AGAINST, w, rates, 1, 1)
            # Across two scans the normals' noise cancels; within one it would pass for shape.
            _add(sums, SHARED, w * coincides * (1 if cos > 0 else -1), rates, 0, 1)
