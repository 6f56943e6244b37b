"""Local shape descriptors in 3-D.

A descriptor is a relative of FPFH: histograms of the angles between a point, its neighbours and
their normals. It differs in three ways that matter at low overlap. Each normal faces away from its
own neighbourhood, so that no viewpoint is needed. Inner and outer neighbours are kept apart. And
neighbours do not share their histograms: that would make their wrong matches agree with each other.
"""

from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel
from regot.compute.lanes import (
    WIDTH,
    Lanes,
    bits,
    least,
    load,
    lowest_bit,
    most,
    pick,
    root,
    spread,
    store,
)
from regot.compute.threads import in_chunks
from regot.geometry.kdtree import DEPTH, nearest, next_leaf, tree_of
from regot.prepare.scan import Scan

RADIUS = 5.5  # In voxels. Larger tells more places apart, but more of it falls outside an overlap.
INNER = 0.42  # The inner shell's share of the disc.
BINS = 9
SHELL = 3 * BINS + 5  # Elevation, the neighbour's tilt, its twist; then the angle between normals.
SIZE = 2 * SHELL
CHUNK = 512


class Features(NamedTuple):
    points: np.ndarray  # (n, 6): position, then normal
    descriptors: np.ndarray  # (n, SIZE) float32 unit vectors

    def mirrored(self) -> "Features":
        """Of the scan with x negated: only the twist changes sign."""
        order = np.arange(SIZE).reshape(2, SHELL)
        order[:, 2 * BINS : 3 * BINS] = order[:, 2 * BINS : 3 * BINS][:, ::-1].copy()
        return Features(self.points * [-1, 1, 1, -1, 1, 1], self.descriptors.take(order.ravel(), 1))


@derived
def features_of(scan: Scan, step: int, normals_step: int, radius: float = RADIUS) -> Features:
    level, fine = scan.level(step, True), scan.level(normals_step)
    tree = tree_of(level.cloud)
    points = level.points[tree.order]
    normals = fine.normals[nearest(points, np.eye(4), fine.cloud)[0]]
    counts = np.zeros((len(points), SIZE), np.float32)
    in_chunks(
        _histograms,
        len(points),
        CHUNK,
        radius * level.voxel,
        *tree,
        normals.astype(np.float32),
        counts,
    )
    counts /= counts.sum(axis=1, keepdims=True).clip(1)
    # With roots, a dot product is the Bhattacharyya coefficient.
    return Features(np.hstack([points, normals]), np.sqrt(counts, out=counts))


@inline
def _packet(points: np.ndarray, first: int, stop: int, packet: np.ndarray) -> int:
    """Load up to WIDTH points, and return a bit for each lane that holds one."""
    for lane in range(WIDTH):
        for axis in range(3):
            packet[axis, lane] = points[first + lane if first + lane < stop else first, axis]
    return (1 << (stop - first if stop - first < WIDTH else WIDTH)) - 1


@inline
def _bin(value: Lanes, count: int) -> Lanes:
    """From −1…1 to 0…count, exclusive."""
    return least(most((value + 1) * (count / 2), 0), count - 0.5)


@kernel
def _histograms(
    start: int,
    stop: int,
    radius: float,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    normals: np.ndarray,
    histograms: np.ndarray,
) -> None:
    packet, bins = np.empty((3, WIDTH), np.float32), np.empty((4, WIDTH), np.float32)
    stack, bound = np.empty(DEPTH, np.int32), spread(radius * radius)
    for first in range(start, stop, WIDTH):
        _packet(normals, first, stop, packet)
        nx, ny, nz = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        live = _packet(points, first, stop, packet)
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        height = spread(0)
        for sweep in range(2):  # The first finds which way each normal faces.
            stack[0], top = 0, 1
            while top:
                low, high, top = next_leaf(boxes, links, stack, top, packet, bound)
                for j in range(np.uint64(low), np.uint64(high)):
                    dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                    square = dx * dx + dy * dy + dz * dz
                    inside = (square < bound) & (square > 0)
                    lanes = bits(inside) & live
                    if not lanes:
                        continue
                    unit = 1 / root(square)
                    elevation = (nx * dx + ny * dy + nz * dz) * unit
                    if sweep == 0:
                        height += pick(inside, elevation, 0)
                        continue
                    mx, my, mz = normals[j, 0], normals[j, 1], normals[j, 2]
                    cos = nx * mx + ny * my + nz * mz
                    unit = pick(cos < 0, 0 - unit, unit)
                    twist = (
                        mx * (ny * dz - nz * dy)
                        + my * (nz * dx - nx * dz)
                        + mz * (nx * dy - ny * dx)
                    )
                    shell = pick(square < bound * INNER, 0, SHELL)
                    store(bins, 0, 0, shell + _bin(elevation, BINS))
                    store(
                        bins, 1, 0, shell + BINS + _bin((mx * dx + my * dy + mz * dz) * unit, BINS)
                    )
                    store(bins, 2, 0, shell + 2 * BINS + _bin(twist * unit, BINS))
                    store(bins, 3, 0, shell + 3 * BINS + _bin(2 * root(abs(1 - abs(cos))) - 1, 5))
                    while lanes:
                        lane = np.uint64(lowest_bit(lanes))
                        lanes &= lanes - 1
                        for kind in range(4):
                            histograms[np.uint64(first) + lane, np.uint32(bins[kind, lane])] += 1
            sign = pick(height < 0, 1, -1)
            nx, ny, nz = nx * sign, ny * sign, nz * sign
