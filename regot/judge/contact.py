"""How each point of one scan meets the other under a pose."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel, read_only
from regot.geometry.kdtree import FAR, NearestTracker, order_of, place, rows_of
from regot.geometry.poses import move, scale_of
from regot.prepare import sight
from regot.prepare.surface import Sample, Surface

# Lengths are in voxels. Surfaces coincide where they are near, level with each other and parallel.
NEAR, LEVEL, PARALLEL = 1.5, 0.4, 0.8
# They clash where one lies over the other and apart from it: no scanner sees both.
REACH, APART, OVER = 3.0, 0.5, 0.75
SPREAD = 0.4  # Of a neighbourhood's radius: what is near, where the points have thinned out.
FREE_MARGIN = {2: 2.0, 3: 1.3}  # How far beams must go on past a point, to prove its place empty.
ONE_PLACE = 4.0  # Between two sensors, allowing for the error in finding them.
ALL_BUT = 0.97  # A share of a scan.
GRAZING = 0.15  # The cosine below which a beam may miss a surface, or tell nothing of its side.
ROUGH = 6.0  # How many times the other's roughness a height must be, to be no part of it.
FULL = 3.0  # The widest neighbourhood that is smooth: a ledge may lie between sparser scan lines.
UPRIGHT = 0.4  # A cosine between normals: with less, one surface runs into the other.
INNER = 0.3  # With more lopsided neighbours, a point has no normal to rely on.
BORDER = 0.22  # A point whose neighbours are more lopsided is at the edge of what was scanned.

# What a point can be. These are bits.
CLOSE = 1  # Near the other scan, whatever the normals.
COINCIDES = 2
CLASHES = 4
INTRUDES = 8  # In the other's free space.
HOVERS = 16  # Clashes with a smooth part of the other, away from its border, and not hidden by it.
MISSED = 32  # In the other's open view, where nothing came back.
TOUCHES = 64  # Within a voxel of it.
BACK_TO_BACK = 128  # Level with it, but seen from the other side.
# Intrudes, as seen from a proved sensor; or hovers, and is not the far side of a slot or thin wall.
IMPOSSIBLE = 256
SIDED = 512  # Both sensors look at it steeply enough to tell which side each saw.


class Contact(NamedTuple):
    """Of a sample of one scan."""

    sample: Sample
    partners: np.ndarray  # The nearest row of the other scan.
    kinds: np.ndarray
    across: np.ndarray  # The distance from the other's surface, in voxels.

    def has(self, kinds: int) -> np.ndarray:
        return (self.kinds & kinds) > 0


def contact(own: Surface, other: Surface, own_to_other: np.ndarray, count: int) -> Contact:
    """On about `count` points."""
    sample, level = _sample(own, other, own_to_other, count), other.level
    tracker = NearestTracker(sample.points, level.cloud, 2 * REACH * level.voxel)
    tracker.update(own_to_other)
    dim, size = level.cloud.dim, len(sample.rows)
    views, sensors = np.zeros(size, np.int8), np.full((2, 3), np.nan)
    if other.sight:
        views = other.sight.view(move(sample.points, own_to_other), FREE_MARGIN[dim] * level.voxel)
        sensors[:, 2], sensors[1, :dim] = 0, other.sight.sensor
        if own.sight:
            sensors[0, :dim] = move(own.sight.sensor, own_to_other)
    # From one place, what one scan saw the other should have seen, however sparse its beams.
    in_view = sight.UNSEEN if share_a_station(own, other, own_to_other) else sight.OPEN
    found = Contact(sample, tracker.rows, np.empty(size, np.uint16), np.empty(size))
    mine = (
        sample.rows,
        read_only(sample.points),
        own.level.normals,
        own.level.sound,
        own.level.patches.lopsided,
    )
    theirs = tracker.rows, tracker.points, level.normals, level.sound, *level.patches[1:]
    pose = own_to_other, 1 / scale_of(own_to_other), 1 / level.voxel
    _classify(
        *mine,
        *theirs,
        *pose,
        views,
        sensors,
        in_view,
        other.proved,
        other.closed,
        found.kinds,
        found.across,
    )
    if not other.sight and found.has(CLOSE) @ sample.weights > ALL_BUT * sample.weights.sum():
        # With no sensor to tell what was in view, scans that meet throughout saw the same things.
        found.kinds[found.kinds == 0] = MISSED
    if 2 * found.has(BACK_TO_BACK).sum() > found.has(COINCIDES).sum():
        found.kinds[:] &= ~np.uint16(
            INTRUDES | MISSED | IMPOSSIBLE
        )  # The pose is wrong, or a sensor.
    return found


def share_a_station(own: Surface, other: Surface, own_to_other: np.ndarray) -> bool:
    if own.sight is None or other.sight is None or not (own.proved and other.proved):
        return False
    gap = move(own.sight.sensor, own_to_other) - other.sight.sensor
    return bool(gap @ gap < (ONE_PLACE * own.level.voxel) ** 2)


def _sample(own: Surface, other: Surface, own_to_other: np.ndarray, count: int) -> Sample:
    """Of a whole scene, it is drawn near the part."""
    if len(own.level) <= max(3 * len(other.level), count):
        return own.sample(count)
    whole, reach = own.sample(len(own.level)), REACH * own.level.voxel
    moved, part = move(whole.points, own_to_other), other.level.points
    inside = ((moved > part.min(axis=0) - reach) & (moved < part.max(axis=0) + reach)).all(axis=1)
    return own.sample_of(order_of(own.level.cloud)[inside], count)


@inline
def _facing(sensors: np.ndarray, row: int, p: tuple[float, ...], n: tuple[float, ...]) -> float:
    """The cosine between a normal and the way to a sensor; NaN if that is not known."""
    x, y, z = sensors[row, 0] - p[0], sensors[row, 1] - p[1], sensors[row, 2] - p[2]
    return (x * n[0] + y * n[1] + z * n[2]) / np.sqrt(x * x + y * y + z * z)


@kernel
def _classify(
    rows: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    sound: np.ndarray,
    inner: np.ndarray,
    partners: np.ndarray,
    matched: np.ndarray,
    their_normals: np.ndarray,
    their_sound: np.ndarray,
    roughness: np.ndarray,
    radius: np.ndarray,
    lopsided: np.ndarray,
    pose: np.ndarray,
    unscale: float,
    per_voxel: float,
    views: np.ndarray,
    sensors: np.ndarray,
    in_view: int,
    proved: bool,
    closed: bool,
    kinds: np.ndarray,
    distances: np.ndarray,
) -> None:
    motion, solid = rows_of(pose), points.shape[1] == 3
    for i in range(len(rows)):
        if matched[i, 0] == FAR and views[i] < in_view:  # Most of a wrong pose.
            kinds[i], distances[i] = 0, FAR
            continue
        row, partner, p = rows[i], partners[i], place(points, i, motion)
        a, b, c = place(normals, row, motion)
        n = (a - motion[0][3]) * unscale, (b - motion[1][3]) * unscale, (c - motion[2][3]) * unscale
        m = their_normals[partner, 0], their_normals[partner, 1], their_normals[partner, 2]
        x, y = (p[0] - matched[i, 0]) * per_voxel, (p[1] - matched[i, 1]) * per_voxel
        z = (p[2] - matched[i, 2]) * per_voxel if solid else 0.0
        square, cos = x * x + y * y + z * z, n[0] * m[0] + n[1] * m[1] + n[2] * m[2]
        own, across = x * n[0] + y * n[1] + z * n[2], x * m[0] + y * m[1] + z * m[2]

        seen_by_own, seen_by_other = _facing(sensors, 0, p, n), _facing(sensors, 1, p, n)
        grazed = solid and sound[row] and abs(seen_by_other) < GRAZING
        steep = abs(seen_by_own) > GRAZING and not grazed
        from_behind = steep and seen_by_own * seen_by_other < 0
        in_free_space = views[i] == sight.FREE and not grazed and square > 1
        # A point on a far scan line may be of a surface that the other's beams graze.
        intrudes = in_free_space and (sound[row] or not solid)
        missed = views[i] >= in_view and not (grazed or intrudes) and square > REACH * REACH
        near = min(max(radius[partner] * SPREAD * per_voxel, NEAR), 2 * REACH)
        level = square < near * near and abs(across) < LEVEL and abs(cos) > PARALLEL
        # In a sweep, a chair's leg is a few points with no normal; and it tells more than a wall.
        speck = not solid and not sound[row] and square < OVER * OVER
        coincides = speck or (level and not intrudes and (solid or not from_behind))
        over = square < REACH * REACH and square - across * across < OVER * OVER
        shell = across < 0 < own  # Back to back, as the two sides of a thin part are.
        clashes = over and abs(across) > APART and not shell and not speck
        smooth = (
            their_sound[partner]
            and lopsided[partner] < BORDER
            and (radius[partner] * per_voxel < FULL or not solid)
            and abs(across) > ROUGH * roughness[partner] * per_voxel
        )
        hidden = from_behind or across * _facing(sensors, 1, p, m) < 0
        hovers = clashes and smooth and sound[row] and not hidden
        sided = closed or abs(seen_by_own) >= 0 or (abs(cos) < UPRIGHT and inner[row] < INNER)
        kinds[i] = (
            CLOSE * (square < NEAR * NEAR)
            + COINCIDES * coincides
            + CLASHES * clashes
            + INTRUDES * intrudes
            + HOVERS * hovers
            + IMPOSSIBLE * ((intrudes and proved) or (hovers and sided))
            + MISSED * missed
            + TOUCHES * (square < 1 and abs(across) < LEVEL)
            + BACK_TO_BACK * (level and from_behind and solid)
            + SIDED * steep
        )
        distances[i] = abs(across)
