"""The points of a cloud inside each of many cylinders: their count, mean and spread."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import kernel, read_only
from regot.compute.lanes import WIDTH, bits, load, pick, spread, store
from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import DEPTH, LEAF, clipped, next_leaf, tree_of

CHUNK = 2048


class Cylinders(NamedTuple):
    """In 2-D, rectangles. One with no axis is a ball."""

    centres: np.ndarray  # (n, d), neighbours next to one another
    axes: np.ndarray  # (n, 3) unit vectors
    radii: np.ndarray
    half_lengths: np.ndarray


class Contents(NamedTuple):
    counts: np.ndarray
    means: np.ndarray  # 0 with no point,
    variances: np.ndarray  # and with fewer than two.


def contents_of(cloud: Cloud, cylinders: Cylinders, values: np.ndarray | None = None) -> Contents:
    """Of the points' heights above each centre, along its axis; or of their `values`."""
    tree, count = tree_of(cloud), len(cylinders.centres)
    values = np.empty(0) if values is None else values[tree.order]
    found = Contents(*np.empty((3, count)))
    in_chunks(_gather, count, CHUNK, *map(read_only, cylinders), read_only(values), *tree, *found)
    return found


@kernel
def _gather(
    start: int,
    stop: int,
    centres: np.ndarray,
    axes: np.ndarray,
    radii: np.ndarray,
    half_lengths: np.ndarray,
    values: np.ndarray,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    packet, stack = np.empty((8, WIDTH), np.float32), np.empty(DEPTH, np.int32)
    for first in range(start, stop, WIDTH):
        size = WIDTH if first + WIDTH < stop else stop - first
        for lane in range(WIDTH):
            i = first + (lane if lane < size else 0)
            for axis in range(3):
                packet[axis, lane] = clipped(centres[i, axis]) if axis < centres.shape[1] else 0.0
                packet[3 + axis, lane] = axes[i, axis]
            packet[6, lane], packet[7, lane] = radii[i], half_lengths[i]
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        a, b, c = load(packet, 3, 0), load(packet, 4, 0), load(packet, 5, 0)
        wide, long = load(packet, 6, 0), load(packet, 7, 0)
        wide, long = wide * wide, long * long
        count = total = squares = base = spread(0)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, wide + long)
            for j in range(np.uint64(low), np.uint64(high if high - low <= LEAF else low + 1)):
                dx, dy, dz = points[j, 0] - x, points[j, 1] - y, points[j, 2] - z
                height = dx * a + dy * b + dz * c
                square = height * height
                inside = (dx * dx + dy * dy + dz * dz - square < wide) & (square < long + 1e-30)
                if bits(inside):
                    value = spread(values[j]) if len(values) else height
                    base = pick(count < 0.5, value, base)  # Sums about it keep their digits.
                    value = pick(inside, value - base, 0)
                    count = count + pick(inside, 1, 0)
                    total, squares = total + value, squares + value * value
        store(packet, 0, 0, count)
        store(packet, 1, 0, total)
        store(packet, 2, 0, squares)
        store(packet, 3, 0, base)
        for lane in range(size):
            n, sums = float(packet[0, lane]), float(packet[1, lane])
            counts[first + lane] = n
            means[first + lane] = packet[3, lane] + sums / n if n > 0 else 0.0
            excess = abs(packet[2, lane] - sums * sums / n)
            variances[first + lane] = excess / (n - 1) if n > 1 else 0.0
