"""What tells two poses apart: the points that one explains and the other contradicts.

Surface that both explain says nothing, however large. Nor does what came or went between the
scans, which neither explains; nor what one scan could not have seen.
"""

import numpy as np

from regot.compute.jit import kernel
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.poses import move
from regot.judge.contact import COINCIDES, IMPOSSIBLE, INTRUDES, MISSED, TOUCHES, Contact
from regot.judge.evidence import Witnesses
from regot.prepare.surface import Surface

EXPLAINED, CONTRADICTED = COINCIDES | TOUCHES, IMPOSSIBLE | INTRUDES

# A real difference is a patch, and a false one a few points on an edge. So a witness needs so many
# others, by dimension, within this many spacings of the sample, among those next to it in order.
COMPANY, NEARBY, NEXT = {2: 1, 3: 3}, 2.2, 8
THICKEST = 3.0  # In voxels, between the two sides of one thing.


def witnesses(
    surfaces: list[Surface], first: tuple[Contact, Contact], second: tuple[Contact, Contact]
) -> tuple[Witnesses, Witnesses]:
    """For the first pose against the second, and the reverse; in both scans."""
    sums = np.zeros((2, 4))
    for surface, own, other in zip(surfaces, first, second, strict=True):
        rows, points, weights = min(own.sample, other.sample, key=lambda sample: len(sample.rows))
        kinds = _kinds_at(own, rows, surface), _kinds_at(other, rows, surface)
        company = COMPANY[points.shape[1]]
        _count(rows, points, weights, surface.facets, *kinds, surface.level.voxel, company, sums)
    against, backing = (Witnesses(int(points), *facets) for points, *facets in sums.tolist())
    return against, backing


def out_of_place(surfaces: list[Surface], contacts: tuple[Contact, Contact]) -> Witnesses:
    """The points of the two scans that contradict a pose, and lie in patches that do."""
    explained = [each._replace(kinds=np.full_like(each.kinds, COINCIDES)) for each in contacts]
    return witnesses(surfaces, (explained[0], explained[1]), contacts)[0]


def from_both_sides(
    own: tuple[Contact, Contact], other: tuple[Contact, Contact], pose: np.ndarray, voxel: float
) -> tuple[Contact, Contact]:
    """The contacts of `pose`, which also explains a thing if the two scans saw its two sides.

    A bin between two stations has no surface in common with itself. But where another pose finds
    something out of place in each scan, and this one brings the two together, they are one thing.
    """
    if any(a.sample.rows is not b.sample.rows for a, b in zip(own, other, strict=True)):
        return own
    odd = [
        np.flatnonzero(b.has(IMPOSSIBLE) & ~a.has(CONTRADICTED))
        for a, b in zip(own, other, strict=True)
    ]
    if not min(map(len, odd)):
        return own
    places = move(own[0].sample.points[odd[0]], pose), own[1].sample.points[odd[1]]
    kinds, same = [each.kinds.copy() for each in own], np.eye(len(pose))
    for side in range(2):
        gaps = nearest(places[side], same, Cloud.adopt(places[1 - side]))[1]
        kinds[side][odd[side][np.linalg.norm(gaps, axis=1) < THICKEST * voxel]] |= TOUCHES
    return own[0]._replace(kinds=kinds[0]), own[1]._replace(kinds=kinds[1])


def witness_rows(surface: Surface, own: Contact, other: Contact) -> np.ndarray:
    """Of one scan, for the first contact's pose against the second's."""
    theirs = _kinds_at(other, own.sample.rows, surface)
    return own.sample.rows[own.has(EXPLAINED) & (theirs & CONTRADICTED > 0)]


def _kinds_at(contact: Contact, rows: np.ndarray, surface: Surface) -> np.ndarray:
    if contact.sample.rows is rows:  # Most poses are measured on one sample.
        return contact.kinds
    kinds = np.zeros(len(surface.facets), np.uint16)
    kinds[contact.sample.rows] = contact.kinds
    return kinds[rows]


@kernel
def _count(
    rows: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    facets: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    voxel: float,
    company: int,
    sums: np.ndarray,
) -> None:
    found = np.empty(len(rows), np.int64)
    for side in range(2):
        own, other = (second, first) if side else (first, second)
        count = 0
        for i in range(len(rows)):
            if own[i] & EXPLAINED and not other[i] & EXPLAINED:
                sums[side, 2] += weights[i] * facets[rows[i]] * (other[i] & MISSED > 0)
                found[count] = i
                count += other[i] & CONTRADICTED > 0
        for k in range(count):
            i, near = found[k], -1
            for j in found[max(k - NEXT, 0) : min(k + NEXT + 1, count)]:
                square = 0.0
                for axis in range(points.shape[1]):
                    square += (points[i, axis] - points[j, axis]) ** 2
                near += square < (NEARBY * voxel) ** 2 * weights[i] ** (2 / (points.shape[1] - 1))
            if near >= company:
                sums[side, 0] += 1
                sums[side, 1] += weights[i] * facets[rows[i]]
                sums[side, 3] += weights[i] * facets[rows[i]] * (other[i] & IMPOSSIBLE > 0)
