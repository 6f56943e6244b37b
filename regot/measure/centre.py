"""The centroid of the points that take part: where a shift is stated, and where a lock holds."""

import numpy as np

from regot.compute.threads import parallel_map
from regot.geometry.cloud import Cloud
from regot.geometry.missing import CHUNK, missing_rows
from regot.prepare.points import usable


def centre_of(cloud: Cloud, weights: np.ndarray | None) -> np.ndarray:
    """Of a mesh, the centroid of its surface."""
    if cloud.faces is not None:
        return usable(cloud, weights)[0].mean(axis=0)
    real = ~missing_rows(cloud)
    if weights is not None:
        real &= weights > 0
    return Centroid(cloud.dim).add(cloud.points, real).value()


class Centroid:
    """Of points that come in parts. Parts of whole chunks give the same bits as one."""

    def __init__(self, dim: int) -> None:
        self.origin, self.count = np.zeros(dim), 0
        self._sums = np.zeros(dim)

    def add(self, points: np.ndarray, real: np.ndarray) -> "Centroid":
        if not self.count and real.any():  # Sums of map coordinates would lose digits.
            self.origin = points[real.argmax()].copy()

        def total(start: int) -> np.ndarray:
            some, kept = points[start : start + CHUNK], real[start : start + CHUNK]
            some = some if kept.all() else some.compress(kept, axis=0)
            return np.array([(some[:, axis] - at).sum() for axis, at in enumerate(self.origin)])

        self._sums = sum(parallel_map(total, range(0, len(points), CHUNK)), self._sums)
        self.count += int(np.count_nonzero(real))
        return self

    def value(self) -> np.ndarray:
        return self.origin + self._sums / max(self.count, 1)
