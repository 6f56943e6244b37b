"""Sums over the points of one scan that meet the other: how many, and what motions they resist."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel, read_only
from regot.engine.motions import TWIST
from regot.geometry.kdtree import place, rows_of
from regot.geometry.poses import scale_of
from regot.judge.contact import (
    BACK_TO_BACK,
    CLASHES,
    CLOSE,
    COINCIDES,
    HOVERS,
    INTRUDES,
    SIDED,
    Contact,
)
from regot.prepare.surface import Surface

# With J the rate at which each twist moves a point along a direction, Σ JJᵀ is taken along the
# normals that coincide, that conflict, and that are one of each scan's; and along every axis.
FOR, AGAINST, SHARED, MOVEMENT = range(4)

# What a facet of scan lines counts for: they fit best with the two sensors in one place.
GHOSTLY = 0.3
TIGHT = 0.05  # In voxels, across the surface.


class Totals(NamedTuple):
    """Each is a sum of the points' weights."""

    close: float
    coinciding: float
    conflicting: float
    behind: float
    facets: float  # Of the coinciding, each times its share of its facet.
    contradicted: float  # Likewise, of those that intrude or hover.
    squares: float  # Of the coinciding, each times its squared distance across the surface,
    roughness: float  # times the surface's squared roughness,
    alike: float  # and times 1 if the two normals point the same way, or else −1.
    tight: float  # Of the coinciding, those within `TIGHT`;
    sided: float  # and those of which it can be told whether they are `behind`.


def add_contact(
    surfaces: list[Surface],
    to_target: tuple[np.ndarray, np.ndarray],
    found: Contact,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Of the first surface with the second, each with its pose in the target's frame."""
    (own, other), (rows, points, weights) = (each.level for each in surfaces), found.sample
    if own.weights is not None:
        weights = weights * own.weights[rows]
    if other.weights is not None:
        weights = weights * other.weights[found.partners]
    own_turn, their_turn = (pose / scale_of(pose) for pose in to_target)
    own_turn[:-1, -1] = their_turn[:-1, -1] = 0
    mine = rows, read_only(points), weights, surfaces[0].facets, own.normals, own_turn
    theirs = found.partners, other.normals, their_turn, other.sound, other.patches.roughness
    _tally(*mine, *theirs, found.kinds, found.across, to_target[0], totals, sums)


@inline
def _rates(rates: np.ndarray, row: int, p: tuple[float, ...], n: tuple[float, ...]) -> None:
    """J, the rate at which each twist moves the point p along n."""
    (x, y, z), (a, b, c) = p, n
    rates[row, 0], rates[row, 1], rates[row, 2] = y * c - z * b, z * a - x * c, x * b - y * a
    rates[row, 3], rates[row, 4], rates[row, 5], rates[row, 6] = a, b, c, x * a + y * b + z * c


@inline
def _add(sums: np.ndarray, kind: int, weight: float, rates: np.ndarray, a: int, b: int) -> None:
    for j in range(TWIST):
        for k in range(TWIST):
            sums[kind, j, k] += weight * rates[a, j] * rates[b, k]


@kernel
def _tally(
    rows: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    facets: np.ndarray,
    normals: np.ndarray,
    own_turn: np.ndarray,
    partners: np.ndarray,
    their_normals: np.ndarray,
    their_turn: np.ndarray,
    their_sound: np.ndarray,
    roughness: np.ndarray,
    kinds: np.ndarray,
    across: np.ndarray,
    pose: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    rates, second = np.empty((2, TWIST)), np.zeros((4, 4))
    motion, own, theirs = rows_of(pose), rows_of(own_turn), rows_of(their_turn)
    for i in range(len(rows)):
        w, row, partner, kind = weights[i], rows[i], partners[i], kinds[i]
        totals[0] += w * (kind & CLOSE > 0)
        if not kind & (COINCIDES | CLASHES | INTRUDES):
            continue
        p, n = place(points, i, motion), place(normals, row, own)
        m = n if kind & INTRUDES else place(their_normals, partner, theirs)
        good = w * (kind & COINCIDES > 0)
        alike = good if n[0] * m[0] + n[1] * m[1] + n[2] * m[2] > 0 else -good
        totals[1] += good
        totals[2] += w - good
        totals[3] += good * (kind & BACK_TO_BACK > 0)
        totals[4] += (
            good * facets[row] * (1 if their_sound[partner] or points.shape[1] == 2 else GHOSTLY)
        )
        totals[5] += w * facets[row] * (kind & (INTRUDES | HOVERS) > 0)
        totals[6] += good * across[i] * across[i] if good else 0.0
        totals[7] += good * roughness[partner] * roughness[partner]
        totals[8] += alike
        totals[9] += good * (across[i] < TIGHT)
        totals[10] += good * (kind & SIDED > 0)
        for a in range(4):
            for b in range(4):
                second[a, b] += w * (p[0], p[1], p[2], 1.0)[a] * (p[0], p[1], p[2], 1.0)[b]
        if kind & INTRUDES or their_sound[partner]:
            _rates(rates, 0, p, n)
            _rates(rates, 1, p, m)
            _add(sums, FOR if kind & COINCIDES else AGAINST, w, rates, 1, 1)
            # Across two scans the normals' noise cancels; within one it would pass for shape.
            _add(sums, SHARED, alike, rates, 0, 1)
    # J is linear in [p, 1], so the points' second moments give its sum along every axis.
    for axis in range(3):
        n = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
        for a in range(4):
            for b in range(4):
                _basis_rates(rates, 0, a, n)
                _basis_rates(rates, 1, b, n)
                _add(sums, MOVEMENT, second[a, b], rates, 0, 1)


@inline
def _basis_rates(rates: np.ndarray, row: int, part: int, n: tuple[float, ...]) -> None:
    """The part of J that goes with x, y, z or 1."""
    _rates(rates, row, (1.0 * (part == 0), 1.0 * (part == 1), 1.0 * (part == 2)), n)
    for axis in range(3):
        rates[row, 3 + axis] *= part == 3
