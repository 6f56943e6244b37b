"""What the two surfaces say for and against a pose, in each direction that it could move."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regot.engine.motions import TWIST
from regot.geometry.kdtree import nearest
from regot.geometry.poses import invert, move, scale_of
from regot.geometry.scan import Level, evenly
from regot.jit import kernel, read_only
from regot.problem import Problem

# Lengths are in voxels. Surfaces coincide where they are near, level with each other and parallel.
NEAR, LEVEL, PARALLEL = 1.5, 0.4, 0.8
# They clash where one lies over the other and apart from it: no scanner sees both.
REACH, APART, OVER = 3.0, 0.5, 0.75
CLASH_WEIGHT = 0.5
LOOSE = 0.003  # The firmness below which plain shares decide the agreement.
PLAIN_WEIGHT = 0.03  # Of plain overlap in the score. It ranks poses where no direction is firm.

FOR, AGAINST, SHARED, MOVEMENT = range(4)


class Contact(NamedTuple):
    """One scan's sample, seen from the other scan."""

    sums: np.ndarray  # (4, TWIST, TWIST), indexed by FOR, AGAINST, SHARED and MOVEMENT
    totals: np.ndarray  # The weight that coincides, clashes and is near, then Σ residual²


@dataclass(frozen=True)
class Evidence:
    """Shares are of the smaller scan. A motion's *firmness* is the part of its squared movement
    that is across the surface: 0 for a plane sliding, and at most 1/3 for the weakest motion."""

    support: (
        float  # Coinciding less clashing surface, weighted by firmness, for the weakest motion.
    )
    coinciding: float
    clashing: float
    near: float
    hollow: float  # The part of `clashing` that lies in the other's free space.
    agreement: float  # The least share, over motions, of for in for + against.
    residual: float  # RMS, where the surfaces coincide.
    firmness: np.ndarray  # Of each of `motions`, rising.
    motions: np.ndarray  # (TWIST, m) twists that move the contact by 1, independently.
    centroid: np.ndarray  # (3,) of the contact
    spread: float  # Its RMS radius.
    voxels: float  # How many coincide.

    def about_centroid(self) -> np.ndarray:
        """`motions`, each shift being that of the centroid and not of the origin."""
        twists = self.motions.copy()
        twists[3:6] += np.cross(twists[:3].T, self.centroid).T + np.outer(self.centroid, twists[6])
        return twists

    @property
    def score(self) -> float:
        """The one number that ranks poses."""
        plain = self.coinciding - CLASH_WEIGHT * self.clashing + self.near
        return (max(self.support, 0) + PLAIN_WEIGHT * max(plain, 0) / 2) * self.agreement


def gather(problem: Problem, pose: np.ndarray, count: int) -> Evidence:
    """Weigh `pose` on up to `count` points of each scan."""
    source, target = problem.judged
    identity = np.eye(len(pose))
    forward = _contact(source, target, pose, identity, count)
    backward = _contact(target, source, identity, pose, count)
    smaller = min(len(source), len(target)) * (
        1 if source.weights is None else source.weights.mean()
    )
    sums = (forward.sums + backward.sums) / (2 * smaller)
    coinciding, clashing, near, squares, hollow = (forward.totals + backward.totals) / (2 * smaller)
    twists, mass = problem.motion.twists, max(coinciding, 1e-12)
    held = twists.T @ sums @ twists
    touching = max(coinciding + clashing, 1e-12)
    values, vectors = np.linalg.eigh(held[MOVEMENT] / touching)
    # A turn about a line of points moves none of them: count a voxel's lever at least.
    unit = vectors / np.sqrt(np.maximum(values, 0) + min(problem.voxel**2, 0.01))
    held = unit.T @ held @ unit
    support = np.linalg.eigvalsh(held[FOR] - CLASH_WEIGHT * held[AGAINST])[0]
    firmness, directions = np.linalg.eigh(held[SHARED] / mass)
    for kind, share in ((FOR, coinciding), (AGAINST, clashing)):  # Decides where nothing is firm.
        held[kind] += LOOSE * share * np.eye(len(values))
    whole = np.linalg.cholesky(held[FOR] + held[AGAINST] + 1e-9 * np.eye(len(values)))
    agreement = np.linalg.eigvalsh(np.linalg.solve(whole, np.linalg.solve(whole, held[FOR]).T))[0]
    centroid = sums[MOVEMENT, 6, 3:6] / touching
    return Evidence(
        *map(float, (support, coinciding, clashing, near, hollow, agreement)),
        float(np.sqrt(squares / mass)) * problem.voxel,
        firmness,
        twists @ unit @ directions,
        centroid,
        float(abs(sums[MOVEMENT, 6, 6] / touching - centroid @ centroid)) ** 0.5,
        float(coinciding * smaller),
    )


def _contact(
    own: Level,
    other: Level,
    own_pose: np.ndarray,
    other_pose: np.ndarray,
    count: int,
) -> Contact:
    pose = invert(other_pose) @ own_pose
    total, sample = len(own), own.sample(count)
    if len(own) > max(3 * len(other), count):  # Of a whole scene, spend the sample near the part.
        whole, reach = own.sample(len(own)), REACH * own.voxel
        inside = move(whole.points, pose)
        low, high = other.points.min(axis=0) - reach, other.points.max(axis=0) + reach
        rows = np.flatnonzero(((inside > low) & (inside < high)).all(axis=1))
        total, sample = len(rows), whole.take(evenly(rows, count))
    rows, gaps = nearest(sample.points, pose, other.cloud, 2 * REACH * own.voxel)
    weights = np.full(len(sample), total / max(len(sample), 1))
    if sample.weights is not None:
        weights *= sample.weights
    if other.weights is not None:
        weights *= other.weights[rows]
    dim, other_turn = own.cloud.dim, other_pose[:-1, :-1]
    vectors = np.zeros((4, len(sample), 3))
    vectors[0, :, :dim] = move(sample.points, own_pose)
    vectors[1, :, :dim] = gaps @ (other_turn.T / own.voxel)
    vectors[2, :, :dim] = sample.normals[:, :dim] @ (own_pose[:-1, :-1].T / scale_of(own_pose))
    vectors[3, :, :dim] = other.normals[rows, :dim] @ (other_turn.T / scale_of(other_pose))
    hollow = np.zeros(len(sample), bool)
    if other.sight:
        hollow = other.sight.passes_through(move(sample.points, pose), 2 * own.voxel)
        vectors[3, hollow] = vectors[2, hollow]
    contact = Contact(np.zeros((4, TWIST, TWIST)), np.zeros(5))
    _tally(
        vectors,
        read_only(other.patches.radius[rows] / own.voxel),
        hollow,
        other.sound[rows] | hollow,
        bool(own.sight and other.sight),
        weights,
        np.empty((2, TWIST)),
        *contact,
    )
    return contact


@kernel
def _tally(
    vectors: np.ndarray,
    radii: np.ndarray,
    hollow: np.ndarray,
    sound: np.ndarray,
    facing: bool,
    weights: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`vectors` holds each point, its gap to the other scan, its normal and the other's."""
    for i in range(len(weights)):
        square = across = own = cos = 0.0
        for axis in range(3):
            square += vectors[1, i, axis] * vectors[1, i, axis]
            across += vectors[1, i, axis] * vectors[3, i, axis]
            own += vectors[1, i, axis] * vectors[2, i, axis]
            cos += vectors[2, i, axis] * vectors[3, i, axis]
        shell = across < 0 < own  # Back to back, as the two sides of a thin part are.
        w, across = weights[i], across * across
        near = (
            NEAR if 0.4 * radii[i] < NEAR else 0.4 * radii[i]
        )  # Far from a sensor, points thin out.
        totals[2] += w * (square < NEAR * NEAR)
        near = near if near < 2 * REACH else 2 * REACH
        coincides = (
            square < near * near
            and across < LEVEL * LEVEL
            and (cos if facing else abs(cos)) > PARALLEL
        )
        clashes = (
            square < REACH * REACH and across > APART * APART and square - across < OVER * OVER
        )
        coincides, clashes = coincides and not hollow[i], clashes and not shell
        if not (coincides or clashes or hollow[i]):
            continue
        x, y, z = vectors[0, i, 0], vectors[0, i, 1], vectors[0, i, 2]
        for side in range(2):  # How fast each twist moves the point along each normal.
            a, b, c = vectors[2 + side, i, 0], vectors[2 + side, i, 1], vectors[2 + side, i, 2]
            rows[side, 0], rows[side, 1], rows[side, 2] = (
                y * c - z * b,
                z * a - x * c,
                x * b - y * a,
            )
            rows[side, 3], rows[side, 4], rows[side, 5] = a, b, c
            rows[side, 6] = x * a + y * b + z * c
        kind, half = FOR if coincides else AGAINST, 0.5 * w * coincides * (1 if cos > 0 else -1)
        totals[kind] += w
        for j in range(TWIST if sound[i] else 0):
            for k in range(TWIST):
                sums[kind, j, k] += w * rows[1, j] * rows[1, k]
                # Across two scans the normals' noise cancels; within one it would pass for shape.
                sums[SHARED, j, k] += half * (rows[0, j] * rows[1, k] + rows[1, j] * rows[0, k])
        if coincides:
            totals[3] += w * across
        totals[4] += w * hollow[i]
        for axis in range(3):
            a, b, c = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
            rows[0, 0], rows[0, 1], rows[0, 2] = y * c - z * b, z * a - x * c, x * b - y * a
            rows[0, 3], rows[0, 4], rows[0, 5], rows[0, 6] = a, b, c, x * a + y * b + z * c
            for j in range(TWIST):
                for k in range(TWIST):
                    sums[MOVEMENT, j, k] += w * rows[0, j] * rows[0, k]
