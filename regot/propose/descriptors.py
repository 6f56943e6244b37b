"""Local shape descriptors in 3-D, and the matches between two sets of them.

A descriptor is a relative of FPFH: histograms of the angles between a point, its neighbours and
their normals. It differs in two ways that matter at low overlap. Each normal faces away from its
own neighbourhood, so that no viewpoint is needed; and inner and outer neighbours are kept apart.
"""

from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel
from regot.compute.lanes import (
    WIDTH,
    Lanes,
    bits,
    label,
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
BLUR = 2.3  # In voxels: neighbours this near share their histograms.
OWN_WEIGHT = 2.0
INNER = 0.42  # The inner shell's share of the disc.
BINS = 9
SHELL = 3 * BINS + 5  # Elevation, the neighbour's tilt, its twist; then the angle between normals.
SIZE = 2 * SHELL
CHUNK = 512


class Features(NamedTuple):
    points: np.ndarray  # (n, 6): position, then normal
    descriptors: np.ndarray  # (n, SIZE) float32 unit vectors

    def flatness(self) -> np.ndarray:
        """Each descriptor's likeness to a plane's, whose angles are all 0."""
        level = np.array([BINS // 2, BINS + BINS // 2, 2 * BINS + BINS // 2, 3 * BINS])
        inner, outer = (self.descriptors[:, level + shell].sum(axis=1) for shell in (0, SHELL))
        return (INNER**0.5 * inner + (1 - INNER) ** 0.5 * outer) / 2

    def mirrored(self) -> "Features":
        """Of the scan with x negated: only the twist changes sign."""
        order = np.arange(SIZE).reshape(2, SHELL)
        order[:, 2 * BINS : 3 * BINS] = order[:, 2 * BINS : 3 * BINS][:, ::-1].copy()
        return Features(self.points * [-1, 1, 1, -1, 1, 1], self.descriptors.take(order.ravel(), 1))


@derived
def features_of(scan: Scan, step: int, normals_step: int) -> Features:
    level, fine = scan.level(step, True), scan.level(normals_step)
    tree = tree_of(level.cloud)
    points = level.points[tree.order]
    normals = fine.normals[nearest(points, np.eye(4), fine.cloud)[0]]
    own, blurred = np.zeros((2, len(points), SIZE), np.float32)
    inputs = level.voxel, *tree
    in_chunks(_histograms, len(points), CHUNK, *inputs, normals.astype(np.float32), own)
    in_chunks(_blur, len(points), CHUNK, *inputs, own, blurred)
    np.sqrt(blurred, out=blurred)  # So that a dot product is the Bhattacharyya coefficient.
    blurred /= np.sqrt(np.einsum("ij,ij->i", blurred, blurred)).clip(1e-9)[:, None]
    return Features(np.hstack([points, normals]), blurred)


def match_features(source: Features, target: Features, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of each, one the most alike to the other; at most `limit` pairs, the best first."""
    n, m = len(source.points), len(target.points)
    blocks = np.zeros((-(-m // WIDTH), WIDTH, SIZE), np.float32)
    blocks.reshape(-1, SIZE)[:m] = target.descriptors
    columns = np.ascontiguousarray(blocks.transpose(0, 2, 1)).reshape(-1, WIDTH)

    def search(start: int, stop: int) -> tuple[np.ndarray, ...]:
        shapes = (stop - start + 3, WIDTH), (len(columns) // SIZE, WIDTH)
        bests = [np.zeros(shape, kind) for shape in shapes for kind in (np.float32, np.int32)]
        _most_alike(start, stop, source.descriptors, columns, *bests)
        alike, block, back_alike, back = bests
        rows, lanes = np.arange(stop - start), alike[: stop - start].argmax(axis=1)
        return (
            alike[rows, lanes],
            block[rows, lanes] * WIDTH + lanes,
            back_alike.ravel()[:m],
            back.ravel()[:m],
        )

    alike, forward, back_alike, back = zip(*in_chunks(search, n, max(CHUNK, n // 16)), strict=True)
    ahead = np.concatenate(forward)
    behind = np.array(back)[np.argmax(back_alike, axis=0), np.arange(m)]
    others = np.flatnonzero(ahead[behind] != np.arange(m))
    rows, cols = np.append(np.arange(n), behind[others]), np.append(ahead, others)
    # Flat places are all alike, and pile their matches on a few points. So measure a difference
    # against how far the two are from flat, and prefer points that few others chose.
    crowd = np.bincount(rows)[rows] + np.bincount(cols)[cols]
    likeness = np.append(np.concatenate(alike), np.max(back_alike, axis=0)[others])
    flatness = np.maximum(source.flatness()[rows], target.flatness()[cols])
    rank = crowd * (1.0001 - likeness) / (1.0001 - flatness)
    best = np.argsort(rank, kind="stable")[:limit]
    return rows[best], cols[best]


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
    voxel: float,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    normals: np.ndarray,
    histograms: np.ndarray,
) -> None:
    packet, bins = np.empty((3, WIDTH), np.float32), np.empty((4, WIDTH), np.float32)
    stack, bound = np.empty(DEPTH, np.int32), spread((RADIUS * voxel) ** 2)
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


@kernel
def _blur(
    start: int,
    stop: int,
    voxel: float,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    histograms: np.ndarray,
    blurred: np.ndarray,
) -> None:
    packet, stack = np.empty((3, WIDTH), np.float32), np.empty(DEPTH, np.int32)
    bound = spread((BLUR * voxel) ** 2)
    for first in range(start, stop, WIDTH):
        live = _packet(points, first, stop, packet)
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, bound)
            for j in range(low, high):
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                lanes = bits(dx * dx + dy * dy + dz * dz < bound) & live
                while lanes:
                    i = first + lowest_bit(lanes)
                    lanes &= lanes - 1
                    for k in range(0, SIZE, WIDTH):
                        share = load(histograms, j, k) * (OWN_WEIGHT if i == j else 1.0)
                        store(blurred, i, k, load(blurred, i, k) + share)


@inline
def _keep_best(value: Lanes, index: int, values: np.ndarray, indices: np.ndarray, row: int) -> None:
    held = load(values, row, 0)
    store(indices, row, 0, pick(held < value, label(index), load(indices, row, 0)))
    store(values, row, 0, most(value, held))


@kernel
def _most_alike(
    start: int,
    stop: int,
    rows: np.ndarray,
    columns: np.ndarray,
    row_best: np.ndarray,
    row_block: np.ndarray,
    column_best: np.ndarray,
    column_row: np.ndarray,
) -> None:
    """A matrix product that keeps only its maxima, so that no n×m matrix is ever held."""
    for block in range(len(column_best)):
        for i in range(start, stop, 4):
            a, last = np.uint64(i), np.uint64(stop - 1)
            b = a + np.uint64(a < last)
            c = b + np.uint64(b < last)
            d = c + np.uint64(c < last)
            sum_a = sum_b = sum_c = sum_d = spread(0)
            for k in range(np.uint64(SIZE)):
                column = load(columns, np.uint64(block * SIZE) + k, 0)
                sum_a, sum_b = sum_a + column * rows[a, k], sum_b + column * rows[b, k]
                sum_c, sum_d = sum_c + column * rows[c, k], sum_d + column * rows[d, k]
            for offset in range(4):
                total = (
                    sum_a
                    if offset == 0
                    else sum_b
                    if offset == 1
                    else sum_c
                    if offset == 2
                    else sum_d
                )
                _keep_best(total, block, row_best, row_block, i - start + offset)
                _keep_best(total, i + offset, column_best, column_row, block)
