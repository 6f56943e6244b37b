"""A value that points carry, smoothed: the linear ramp that best fits it around each place."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import kernel
from regot.compute.lanes import WIDTH, load, most, spread, store
from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import DEPTH, next_leaf, order_of, tree_of
from regot.geometry.packets import pack

CHUNK = 1024
RIDGE = 0.004  # Of the squared radius. It levels the ramp across a surface, and along a lone line.


class Ramps(NamedTuple):
    means: np.ndarray  # (n,)
    values: np.ndarray  # (n,) Unlike a mean, it is not biased at a border.
    slopes: np.ndarray  # (n, 3)


def ramps_at(
    places: Cloud, cloud: Cloud, values: np.ndarray, radius: float, level: bool = False
) -> Ramps:
    """Least squares with weights (1 − d²/radius²)². All is 0 where no point is within `radius`.

    `level` ramps, which are their means, take half the time.
    """
    out, ordered = np.empty((5, len(places))), values[order_of(cloud)].astype(np.float32)
    inputs = tree_of(places).points, radius, level, ordered, *tree_of(cloud)
    in_chunks(_fit_ramps, len(places), CHUNK, *inputs, out)
    return Ramps(out[0], out[1], out[2:].T)


@kernel
def _fit_ramps(
    start: int,
    stop: int,
    places: np.ndarray,
    radius: float,
    level: bool,
    values: np.ndarray,
    points: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    out: np.ndarray,
) -> None:
    packet, stack = np.empty((5, WIDTH), np.float32), np.empty(DEPTH, np.int32)
    bound, unit = spread(radius * radius), spread(1 / radius)
    for first in range(start, stop, WIDTH):
        size = pack(packet, places, first, stop)
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        n = spread(1e-12)
        sx = sy = sz = xx = xy = xz = yy = yz = zz = v = vx = vy = vz = spread(0)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, bound)
            for j in range(np.uint64(low), np.uint64(high)):
                dx, dy = (points[j, 0] - x) * unit, (points[j, 1] - y) * unit
                dz = (points[j, 2] - z) * unit
                square = dx * dx + dy * dy + dz * dz
                w = most(1 - square, 0)
                w, value = w * w, values[j]
                n, v = n + w, v + w * value
                if not level:
                    wx, wy, wz = w * dx, w * dy, w * dz
                    sx, sy, sz = sx + wx, sy + wy, sz + wz
                    xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
                    yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
                    vx, vy, vz = vx + wx * value, vy + wy * value, vz + wz * value
        sx, sy, sz, v = sx / n, sy / n, sz / n, v / n
        xx, xy, xz = xx / n - sx * sx + RIDGE, xy / n - sx * sy, xz / n - sx * sz
        yy, yz, zz = yy / n - sy * sy + RIDGE, yz / n - sy * sz, zz / n - sz * sz + RIDGE
        vx, vy, vz = vx / n - v * sx, vy / n - v * sy, vz / n - v * sz
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy  # The adjugate.
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        over = 1 / (xx * a + xy * b + xz * c)
        x, y = (a * vx + b * vy + c * vz) * over, (b * vx + d * vy + e * vz) * over
        z = (c * vx + e * vy + f * vz) * over
        store(packet, 0, 0, v)
        store(packet, 1, 0, v - x * sx - y * sy - z * sz)
        store(packet, 2, 0, x * unit)
        store(packet, 3, 0, y * unit)
        store(packet, 4, 0, z * unit)
        for lane in range(size):
            row = np.float32(places[first + lane, 3]).view(np.int32)
            for part in range(5):
                out[part, row] = packet[part, lane]
