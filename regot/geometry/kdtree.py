"""A k-d tree in 2-D and 3-D, searched by sixteen nearby points at a time.

Points are float32, so they must be centred. In 2-D, z is 0. Searches are fastest when queries that
follow one another lie close together, as they do in the order of a tree of their own.
"""

from typing import Any, NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel, read_only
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
    spread,
    store,
)
from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud

LEAF = 32  # Scanning a point costs a tenth of visiting a node.
DEPTH = 1024  # Halving float32's whole range along three axes takes fewer steps.
FAR = 1e18  # Farther than any point, with a finite float32 square.
CHUNK = 4096  # Queries per task: enough to pay for waking a thread.

Row = tuple[float, float, float, float]


class KdTree(NamedTuple):
    points: np.ndarray  # (n, 4) float32 in leaf order: x, y, z and the bits of `order`
    boxes: np.ndarray  # (nodes, 6) float32: the low corner, then the high one
    links: np.ndarray  # (nodes, 4) int32: start, stop, first child or 0, the axis split

    @property
    def order(self) -> np.ndarray:
        """The original row of each of `points`."""
        return self.points.view(np.int32)[:, 3].astype(np.int64)


def build_tree(points: np.ndarray) -> KdTree:
    count = len(points)
    records = np.empty((count, 4), np.float32)
    _fill(read_only(points), records, records.view(np.int32))
    boxes, links = np.empty((2 * count, 6), np.float32), np.empty((2 * count, 4), np.int32)
    nodes = _build(records, records.view(np.int64), boxes, links, np.empty(DEPTH, np.int32))
    return KdTree(records, boxes[:nodes].copy(), links[:nodes].copy())


@derived
def tree_of(cloud: Cloud) -> KdTree:
    return build_tree(cloud.points)


@derived
def order_of(cloud: Cloud) -> np.ndarray:
    """The cloud's rows in an order that keeps neighbours together."""
    return tree_of(cloud).order


class NearestTracker:
    """The nearest target point of each source point, kept up to date as the source moves.

    A point is searched again only once it has moved far enough for the runner-up to overtake.
    Where nothing lies within `reach`, the answer is some point beyond it.
    """

    def __init__(self, source: np.ndarray, target: Cloud, reach: float = FAR) -> None:
        self.rows = np.zeros(len(source), np.int64)
        self.points = np.full(source.shape, FAR)
        self._source, self._reach = read_only(source), min(reach, FAR)
        self._fixed = target.points, *tree_of(target)
        self._anchors = np.zeros((len(source), 4))  # Where last searched, and the clearance².

    def update(self, pose: np.ndarray) -> None:
        state = self._anchors, self.rows, self.points
        in_chunks(
            _track, len(self.rows), CHUNK, self._source, pose, self._reach, *self._fixed, *state
        )


def nearest(
    points: np.ndarray, pose: np.ndarray, target: Cloud, reach: float = FAR
) -> tuple[np.ndarray, np.ndarray]:
    """For each moved point, its nearest row of `target` and the vector from there to it."""
    tracker = NearestTracker(points, target, reach)
    tracker.update(pose)
    return tracker.rows, points @ pose[:-1, :-1].T + pose[:-1, -1] - tracker.points


@kernel
def _fill(points: np.ndarray, records: np.ndarray, integers: np.ndarray) -> None:
    for i in range(len(points)):
        for axis in range(3):
            records[i, axis] = clipped(points[i, axis]) if axis < points.shape[1] else 0.0
        integers[i, 3] = i


@inline
def clipped(value: float) -> float:
    value = value if value < FAR / 4 else FAR / 4
    return value if value > -FAR / 4 else -FAR / 4


@kernel
def _build(
    points: np.ndarray, words: np.ndarray, boxes: np.ndarray, links: np.ndarray, stack: np.ndarray
) -> int:
    """Halve each box along its longest side. `words` is `points`, seen as two integers a row."""
    links[0, 0], links[0, 1], stack[0] = 0, len(points), 0
    nodes, top = 1, 1
    while top:
        top -= 1
        node = stack[top]
        start, stop = np.uint64(links[node, 0]), np.uint64(links[node, 1])
        x0 = x1 = points[start, 0]
        y0 = y1 = points[start, 1]
        z0 = z1 = points[start, 2]
        for i in range(start, stop):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
            x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
        boxes[node, 0], boxes[node, 1], boxes[node, 2] = x0, y0, z0
        boxes[node, 3], boxes[node, 4], boxes[node, 5] = x1, y1, z1
        axis = 0 if x1 - x0 >= y1 - y0 and x1 - x0 >= z1 - z0 else 1 if y1 - y0 >= z1 - z0 else 2
        low, high = boxes[node, axis], boxes[node, axis + 3]
        links[node, 2], links[node, 3] = 0, axis
        if stop - start <= LEAF or low == high:  # So a leaf of more than LEAF is one point, piled.
            continue
        middle = np.float32(0.5) * (low + high)
        middle = middle if middle > low else high
        split = start
        for i in range(start, stop):  # Lomuto's partition, with no branch to mispredict.
            below = np.uint64(points[i, axis] < middle)
            first, second = words[i, 0], words[i, 1]
            words[i, 0], words[i, 1] = words[split, 0], words[split, 1]
            words[split, 0], words[split, 1] = first, second
            split += below
        links[node, 2] = nodes
        links[nodes, 0], links[nodes, 1] = start, split
        links[nodes + 1, 0], links[nodes + 1, 1] = split, stop
        stack[top], stack[top + 1] = nodes + 1, nodes
        nodes, top = nodes + 2, top + 2
    return nodes


@inline
def next_leaf(
    boxes: np.ndarray,
    links: np.ndarray,
    stack: np.ndarray,
    top: int,
    packet: np.ndarray,
    bound: Lanes,
) -> tuple[Any, Any, int]:
    """Walk to the next leaf within a lane's squared `bound` of that lane's point in `packet`.

    Start with `stack[0] = 0` and `top = 1`. Returns the leaf's start and stop and the new top;
    the stop is 0 when no leaf is left.
    """
    x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
    while top:
        top -= 1
        node = np.uint32(stack[np.uint64(top)])
        dx = most(most(boxes[node, 0] - x, x - boxes[node, 3]), 0)
        dy = most(most(boxes[node, 1] - y, y - boxes[node, 4]), 0)
        dz = most(most(boxes[node, 2] - z, z - boxes[node, 5]), 0)
        wanted = bits(dx * dx + dy * dy + dz * dz < bound)
        if wanted:
            child, axis = np.uint32(links[node, 2]), np.uint32(links[node, 3])
            if child == 0:
                return np.int64(links[node, 0]), np.int64(links[node, 1]), top
            value = packet[axis, np.uint64(lowest_bit(wanted))]
            high = value + value > boxes[node, axis] + boxes[node, axis + np.uint32(3)]
            stack[np.uint64(top)], stack[np.uint64(top + 1)] = child + 1 - high, child + high
            top += 2
    return 0, 0, 0


@inline
def rows_of(pose: np.ndarray) -> tuple[Row, Row, Row]:
    """A 2-D or 3-D pose as 3-D values, which a loop need not load again for every point."""
    if len(pose) == 3:
        first = pose[0, 0], pose[0, 1], 0.0, pose[0, 2]
        return first, (pose[1, 0], pose[1, 1], 0.0, pose[1, 2]), (0.0, 0.0, 0.0, 0.0)
    return (
        (pose[0, 0], pose[0, 1], pose[0, 2], pose[0, 3]),
        (pose[1, 0], pose[1, 1], pose[1, 2], pose[1, 3]),
        (pose[2, 0], pose[2, 1], pose[2, 2], pose[2, 3]),
    )


@inline
def place(points: np.ndarray, row: Any, pose: tuple[Row, Row, Row]) -> tuple[float, float, float]:
    x, y, z = points[row, 0], points[row, 1], points[row, 2] if points.shape[1] == 3 else 0.0
    a, b, c = pose
    return (
        a[0] * x + a[1] * y + a[2] * z + a[3],
        b[0] * x + b[1] * y + b[2] * z + b[3],
        c[0] * x + c[1] * y + c[2] * z + c[3],
    )


@kernel
def _track(
    start: int,
    stop: int,
    source: np.ndarray,
    pose: np.ndarray,
    reach: float,
    target: np.ndarray,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    anchors: np.ndarray,
    rows: np.ndarray,
    matched: np.ndarray,
) -> None:
    packet, found = np.empty((4, WIDTH), np.float32), np.empty((2, WIDTH), np.int32)
    stack, stale = np.empty(DEPTH, np.int32), np.empty(stop - start + 1, np.int32)
    i: Any  # Unsigned, which spares the test for a negative index.
    solid, motion, count = source.shape[1] == 3, rows_of(pose), np.uint64(0)
    for i in range(np.uint64(start), np.uint64(stop)):
        x, y, z = place(source, i, motion)
        dx, dy, dz = x - matched[i, 0], y - matched[i, 1], z - matched[i, 2] if solid else 0.0
        gap = dx * dx + dy * dy + dz * dz
        dx, dy, dz = x - anchors[i, 0], y - anchors[i, 1], z - anchors[i, 2]
        drift, gap = dx * dx + dy * dy + dz * dz, gap if gap < reach * reach else reach * reach
        spare = anchors[i, 3] - gap - drift  # √gap + √drift < the clearance, squared twice.
        stale[count] = i
        count += np.uint64(spare * abs(spare) <= 4 * gap * drift)
    horizon = np.float32(2 * reach * reach)  # Beyond the reach, so that unmatched points rest too.
    for first in range(0, np.int64(count), WIDTH):
        size = WIDTH if first + WIDTH < np.int64(count) else np.int64(count) - first
        for lane in range(WIDTH):
            i = np.uint32(stale[first + (lane if lane < size else 0)])
            x, y, z = place(source, i, motion)
            anchors[i, 0], anchors[i, 1], anchors[i, 2] = x, y, z
            packet[0, lane], packet[1, lane], packet[2, lane] = clipped(x), clipped(y), clipped(z)
        xs, ys, zs = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        best, second, index = spread(horizon), spread(horizon), label(-1)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, second)
            for j in range(np.uint64(low), np.uint64(high if high - low <= LEAF else low + 1)):
                ex, ey, ez = xs - points[j, 0], ys - points[j, 1], zs - points[j, 2]
                distance = ex * ex + ey * ey + ez * ez
                second = least(second, most(best, distance))
                index = pick(distance < best, label(j), index)
                best = least(distance, best)
        store(packet, 3, 0, second)
        store(found, 0, 0, index)
        for lane in range(size):
            i, j = np.uint32(stale[first + lane]), found[0, lane]
            anchors[i, 3] = packet[3, lane]
            if j >= 0:
                rows[i] = row = np.float32(points[j, 3]).view(np.int32)
                for axis in range(source.shape[1]):
                    matched[i, axis] = target[row, axis]
