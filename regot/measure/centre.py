"""The centroid of the points that take part: where a shift is stated, and where a lock holds."""

import numpy as np

from regot.compute.threads import in_chunks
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
    if not real.any():
        return np.zeros(cloud.dim)
    origin = cloud.points[real.argmax()]  # Sums of map coordinates would lose digits.

    def total(start: int, stop: int) -> np.ndarray:
        points = cloud.points[start:stop]
        points = points if real[start:stop].all() else points.compress(real[start:stop], axis=0)
        return np.array([(points[:, axis] - at).sum() for axis, at in enumerate(origin)])

    return origin + np.sum(in_chunks(total, len(cloud), CHUNK), axis=0) / real.sum()
