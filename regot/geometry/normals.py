"""Normals, from the covariance of each point's nearest neighbours."""

from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel
from regot.compute.lanes import WIDTH, Lanes, bits, least, load, most, pick, root, spread, store
from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import DEPTH, FAR, LEAF, next_leaf, tree_of
from regot.geometry.mesh import face_normals
from regot.geometry.packets import pack

CHUNK = 1024
SQUARINGS = 7  # Power iteration to the 128th: separates variances that differ by a tenth.


class Patches(NamedTuple):
    """The plane that fits each point's neighbourhood."""

    # (n, 3) unit vectors, to the side that the surface bulges. In 2-D, z is 0. A pile of copies of
    # one point is no surface, and gets 0.
    normals: np.ndarray
    roughness: np.ndarray  # (n,) the neighbours' RMS distance from the plane
    radius: np.ndarray  # (n,) the distance of the farthest neighbour
    lopsided: np.ndarray  # (n,) how far off the neighbours' centre is, in radii: 0.4 at a border


@derived
def patches_of(cloud: Cloud, neighbours: int) -> Patches:
    """Fit a plane to each point's `neighbours` nearest points, itself among them."""
    count = len(cloud)
    patches = Patches(np.empty((count, 3)), *np.empty((3, count)))
    in_chunks(_fit, count, CHUNK, min(neighbours, count), cloud.dim, *tree_of(cloud), *patches)
    return patches


def normals_of(cloud: Cloud, neighbours: int) -> np.ndarray:
    """(n, 3) normals of a cloud's points, or of a mesh's faces."""
    if cloud.faces is not None:
        return face_normals(cloud)
    return patches_of(cloud, neighbours).normals


@kernel
def _fit(
    start: int,
    stop: int,
    neighbours: int,
    dim: int,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    normals: np.ndarray,
    roughness: np.ndarray,
    radius: np.ndarray,
    lopsided: np.ndarray,
) -> None:
    packet, ranks = np.empty((6, WIDTH), np.float32), np.empty((neighbours, WIDTH), np.float32)
    stack = np.empty(DEPTH, np.int32)
    enough = neighbours if neighbours > LEAF else LEAF  # Of a pile of copies of one point.
    for first in range(start, stop, WIDTH):
        size = pack(packet, points, first, stop)
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)

        # First find the distance of the last neighbour, by sorted insertion in every lane.
        bound = spread(FAR * FAR)
        for rank in range(neighbours):
            store(ranks, rank, 0, bound)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, bound)
            for j in range(
                np.uint64(low), np.uint64(high if high - low < enough else low + enough)
            ):
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                distance = dx * dx + dy * dy + dz * dz
                if bits(distance < bound):
                    for rank in range(neighbours):
                        held = load(ranks, rank, 0)
                        bound = least(held, distance)
                        store(ranks, rank, 0, bound)
                        distance = most(held, distance)

        # Then sum the moments of all within it: no lane needs a list of its neighbours.
        bound = bound * 1.000001 + 1e-30
        unit = 1 / root(bound)
        n = sx = sy = sz = xx = xy = xz = yy = yz = zz = spread(0)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, bound)
            for j in range(
                np.uint64(low), np.uint64(high if high - low < enough else low + enough)
            ):
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                inside = dx * dx + dy * dy + dz * dz < bound
                if bits(inside):
                    weight = pick(inside, unit, 0)
                    dx, dy, dz = dx * weight, dy * weight, dz * weight
                    n, sx, sy, sz = n + pick(inside, 1, 0), sx + dx, sy + dy, sz + dz
                    xx, xy, xz = xx + dx * dx, xy + dx * dy, xz + dx * dz
                    yy, yz, zz = yy + dy * dy, yz + dy * dz, zz + dz * dz
        xx, xy, xz = xx - sx * sx / n, xy - sx * sy / n, xz - sx * sz / n
        yy, yz, zz = yy - sy * sy / n, yz - sy * sz / n, zz - sz * sz / n
        x, y, z = _thinnest(xx, xy, xz, yy, yz, xx + yy + 1 if dim == 2 else zz)
        side = pick(x * sx + y * sy + z * sz < 0, 1, -1)
        side = pick(bound < 1e-29, 0, side)
        x, y, z = x * side, y * side, z * side
        across = x * (xx * x + 2 * (xy * y + xz * z)) + y * (yy * y + 2 * yz * z) + zz * z * z
        store(packet, 0, 0, x)
        store(packet, 1, 0, y)
        store(packet, 2, 0, z)
        store(packet, 3, 0, root(most(across, 0) / n * bound))
        store(packet, 4, 0, root(bound))
        store(packet, 5, 0, root(sx * sx + sy * sy + sz * sz) / n)
        for lane in range(size):
            row = np.float32(points[first + lane, 3]).view(np.int32)
            for axis in range(3):
                normals[row, axis] = packet[axis, lane] if axis < dim else 0.0
            roughness[row], radius[row] = packet[3, lane], packet[4, lane]
            lopsided[row] = packet[5, lane]


@inline
def _thinnest(
    xx: Lanes, xy: Lanes, xz: Lanes, yy: Lanes, yz: Lanes, zz: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The least eigenvector of a covariance, which is the greatest of its adjugate."""
    ridge = 1e-6 * (xx + yy + zz) + 1e-9  # A line or a single point still gets some normal.
    xx, yy, zz = xx + ridge, yy + ridge, zz + ridge
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    for _ in range(SQUARINGS):
        unit = 1 / (abs(a) + abs(d) + abs(f))
        # The nudge keeps products clear of denormal numbers, which are slow.
        a, d, f = a * unit + 1e-12, d * unit + 1e-12, f * unit + 1e-12
        b, c, e = b * unit + 1e-12, c * unit + 1e-12, e * unit + 1e-12
        a, b, c, d, e, f = (
            a * a + b * b + c * c,
            a * b + b * d + c * e,
            a * c + b * e + c * f,
            b * b + d * d + e * e,
            b * c + d * e + e * f,
            c * c + e * e + f * f,
        )
    x, y, z = pick(a < d, b, a), pick(a < d, d, b), pick(a < d, e, c)
    last = most(a, d) < f
    x, y, z = pick(last, c, x), pick(last, e, y), pick(last, f, z)
    unit = 1 / root(x * x + y * y + z * z)
    return x * unit, y * unit, z * unit
