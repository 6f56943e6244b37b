"""A 2-D laser scan's sensor, and how far its beams went."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel, read_only
from regot.geometry.kdtree import place, rows_of
from regot.prepare.sight import FREE, OUTSIDE

BEAMS = 30, 20_000  # Fewer or more points are not one sweep.
GUESSES, PAIRS = 48, 8
SLOTS = 4096  # Directions, each under an eighth of a degree wide.
EVEN = 0.2  # An angular step within this share of the usual one is even.
MOSTLY = 0.7  # The share of even steps in a sweep; the rest are missing returns.


class Sweep(NamedTuple):
    sensor: np.ndarray
    free: np.ndarray  # The range that is empty in each of `SLOTS` directions.
    noise: float  # The deviation of a range.

    def facing(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(n, 3) `normals`, turned to the side from which the points were seen."""
        away = ((points - self.sensor) * normals[:, :2]).sum(axis=1, keepdims=True) > 0
        return np.where(away, -normals, normals)

    def view(self, points: np.ndarray, margin: float) -> np.ndarray:
        views = np.empty(len(points), np.int8)
        _look(read_only(points), margin, self.sensor, self.free, views)
        return views

    def free_shares(self, points: np.ndarray, poses: np.ndarray, margin: float) -> np.ndarray:
        """Under each of a stack of poses, the share of the points that lie in free space."""
        shares = np.empty(len(poses))
        _look_under(read_only(points), poses, margin, self.sensor, self.free, shares)
        return shares


@inline
def _is_free(x: float, y: float, margin: float, sensor: np.ndarray, free: np.ndarray) -> bool:
    x, y = x - sensor[0], y - sensor[1]
    turn = y / (abs(x) + abs(y) + 1e-30)  # It follows the bearing, and needs no arctangent.
    slot = int((turn + 1 if x >= 0 else 3 - turn) * (SLOTS / 4)) & (SLOTS - 1)
    return 1.03 * np.sqrt(x * x + y * y) + margin < free[slot]


@kernel
def _look(
    points: np.ndarray, margin: float, sensor: np.ndarray, free: np.ndarray, views: np.ndarray
) -> None:
    for i in range(len(points)):
        views[i] = FREE if _is_free(points[i, 0], points[i, 1], margin, sensor, free) else OUTSIDE


@kernel
def _look_under(
    points: np.ndarray,
    poses: np.ndarray,
    margin: float,
    sensor: np.ndarray,
    free: np.ndarray,
    shares: np.ndarray,
) -> None:
    for k in range(len(poses)):
        pose, count = rows_of(poses[k]), 0
        for i in range(len(points)):
            x, y, _ = place(points, i, pose)
            count += _is_free(x, y, margin, sensor, free)
        shares[k] = count / len(points)


def _slot_bearings() -> np.ndarray:
    """Of the middle of each slot."""
    quarters = (np.arange(SLOTS) + 0.5) * (4 / SLOTS)
    y = np.where(quarters < 2, quarters - 1, 3 - quarters)
    return np.arctan2(y, np.where(quarters < 2, 1, -1) * (1 - np.abs(y)))


def sweep_of(points: np.ndarray) -> Sweep | None:
    """Find the sensor of a sweep stored in beam order, in any frame. `None` if it is not one."""
    if points.shape[1] != 2 or not BEAMS[0] <= len(points) <= BEAMS[1]:
        return None
    # Successive points a, b subtend one angle δ at the sensor v: (a−v)×(b−v) = tan δ (a−v)·(b−v),
    # which is linear in v, tan δ, v tan δ and |v|² tan δ.
    a, b = points[:-1], points[1:]
    cross, step = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0], b - a
    terms = np.column_stack([step[:, 1], -step[:, 0], (a * b).sum(axis=1), a + b, np.ones(len(a))])
    picks = np.random.default_rng(0).integers(len(a), size=(GUESSES, PAIRS))
    guesses = (np.linalg.pinv(terms[picks]) @ cross[picks, None])[:, :2, 0]
    errors, steps = _unevenness(points, guesses)
    best = errors.clip(max=EVEN).mean(axis=1).argmin()
    if (errors[best] < EVEN).mean() < MOSTLY or steps[best] * len(points) < 0.5:
        return None
    x, y = (points - guesses[best]).T
    bearings, ranges = np.arctan2(y, x), np.hypot(x, y)
    order = np.argsort(bearings)
    bearings = np.concatenate(
        [bearings[order[-1:]] - 2 * np.pi, bearings[order], bearings[order[:1]] + 2 * np.pi]
    )
    ranges = ranges[order].take(np.arange(-2, len(points) + 2), mode="wrap")
    free = np.lib.stride_tricks.sliding_window_view(ranges, 4).min(
        axis=1
    )  # Grazing beams blur edges.
    free = np.where(np.diff(bearings) < 2.5 * steps[best], free, 0)
    free = free[np.searchsorted(bearings, _slot_bearings()) - 1]
    # A second difference has √6 times the noise, and the median of its size is 0.674 of that.
    return Sweep(guesses[best], free, float(np.median(np.abs(np.diff(ranges, 2)))) / 1.65)


def _unevenness(points: np.ndarray, sensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each sensor, every angular step's relative error, and the size of the usual step."""
    rays = (points - sensors[:, None]) @ [1, 1j]
    angles = np.angle(rays[:, 1:] * rays[:, :-1].conj())
    usual = np.median(angles, axis=1, keepdims=True)
    return np.abs(angles - usual) / np.abs(usual).clip(1e-12), np.abs(usual[:, 0])
