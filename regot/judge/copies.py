"""Whether the source is a copy of the target's own points, which needs no surface to tell."""

import numpy as np

from regot.geometry.distances import distances_to, spacings
from regot.geometry.poses import move
from regot.prepare.scan import Scan


def same_points(source: Scan, target: Scan, pose: np.ndarray) -> bool:
    """Whether nine source points in ten land on target points, as no other pose could put them."""
    points = move(source.drawn(300, 0), pose)
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / len(points) ** 0.5
    if len(points) <= 2 * len(spread) or spread[-1] <= 1e-3 * spread[0] or target.mesh:
        return False
    gap = np.quantile(distances_to(target.cloud, points), 0.9)
    if gap > 0.01 * spread[0]:
        return False
    low, median, high = spacings(target.cloud)
    on_lattice = min(median - low, high - median) < 0.01 * median  # It meets itself at every cell.
    return bool(gap < 0.05 * median) and not on_lattice
