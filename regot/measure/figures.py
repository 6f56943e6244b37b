"""The figures that a result reports, in the data's own unit. None of them decides a verdict."""

from dataclasses import dataclass

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.distances import distances_to
from regot.geometry.kdtree import nearest, order_of
from regot.geometry.mesh import closest_on, face_normals
from regot.geometry.normals import patches_of
from regot.geometry.poses import invert, move, scale_of
from regot.prepare.frames import Frames
from regot.prepare.level import NEIGHBOURS
from regot.prepare.scan import Scan

SAMPLE = 20_000  # Estimates a share to within a third of a percent.
DIVERGENCE_SAMPLE = 500
SHARED_SAMPLE = 200  # The two samples are paired, so few suffice; and every iteration is measured.
LEFT_OUT_SAMPLE = 8000
STEEP = 0.3  # A far point is over the target if its gap is this near its normal, as a tangent.
EXACT = 1e-6  # In the working frame: a smaller gap is rounding.


@dataclass(frozen=True)
class Figures:
    inlier_distance: float
    inliers: np.ndarray  # Their distances.
    sample_size: int

    @property
    def fitness(self) -> float:
        return len(self.inliers) / self.sample_size

    @property
    def inlier_rmse(self) -> float | None:
        return float(np.sqrt(np.mean(self.inliers**2))) if len(self.inliers) else None

    @property
    def residual_percentiles(self) -> tuple[float, ...] | None:
        if not len(self.inliers):
            return None
        return tuple(np.percentile(self.inliers, [16, 50, 84]).tolist())


def figures(source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int) -> Figures:
    """`pose` and the inliers' `reach` are in the working frame."""
    points, unit = source.drawn(SAMPLE, seed), target.frame.scale
    distances = distances_to(target.surface, move(points, pose), reach)
    return Figures(reach * unit, distances[distances <= reach] * unit, len(points))


def covered(source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int) -> float:
    """The share of the target's points within `reach` of the source."""
    return figures(target, source, invert(pose), reach / scale_of(pose), seed).fitness


def divergence(source: Scan, target: Scan, pose: np.ndarray, seed: int) -> float:
    """The default blur depends on the target's sample alone, so two poses can be compared."""
    from regot.transport import sinkhorn_divergence

    x, y = source.drawn(DIVERGENCE_SAMPLE, seed), target.drawn(DIVERGENCE_SAMPLE, seed)
    return float(sinkhorn_divergence(move(x, pose), y).value) * target.frame.scale**2


def left_out(source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int) -> float | None:
    """Of the source's points that lie over the target, the share that is off it by more than the
    noise. The noise is that of the best part, which a change elsewhere does not inflate."""
    sample = Cloud.adopt(move(source.drawn(LEFT_OUT_SAMPLE, seed), pose))
    if sample.dim > 3:
        return None
    order, surface = order_of(sample), target.surface
    points = sample.points.take(order, axis=0)
    if surface.faces is None:
        gaps = nearest(points, np.eye(sample.dim + 1), surface)[1]
        normals = patches_of(sample, NEIGHBOURS[sample.dim]).normals[order, : sample.dim]
    else:
        faces, spots = closest_on(surface, points)
        gaps, normals = points - spots, face_normals(surface)[faces]
    across = np.einsum("ij,ij->i", gaps, normals) ** 2
    along = np.einsum("ij,ij->i", gaps, gaps) - across
    squares = across[along < reach * reach + STEEP**2 * across]
    if not (squares < reach * reach).any():
        return None
    limit = 9 * np.quantile(squares[squares < reach * reach], 0.25) / 0.3186**2  # 3σ, if normal.
    for _ in range(5):
        limit = max(9 * squares[squares <= limit].mean() / 0.9733, EXACT**2)  # 3σ cuts the tails.
    return float(np.mean(squares > min(limit, reach * reach)))


class SharedSurface:
    """A sample of the source where a pose lays it on the target, and the spots that it lies on."""

    def __init__(
        self, source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int
    ) -> None:
        points = source.drawn(LEFT_OUT_SAMPLE, seed)
        points = np.random.default_rng(seed).permutation(points)
        moved = move(points, pose)
        spots = _spots_on(target.surface, moved, reach)
        near = np.flatnonzero(((moved - spots) ** 2).sum(axis=1) <= reach * reach)[:SHARED_SAMPLE]
        self._ours, self._theirs = points[near], spots[near]
        self._frames = Frames(source.frame, target.frame)

    def __len__(self) -> int:
        return len(self._ours)

    def divergence(self, transform: np.ndarray) -> float:
        from regot.transport import sinkhorn_divergence

        ours = move(self._ours, self._frames.inward(transform))
        return float(sinkhorn_divergence(ours, self._theirs).value) * self._frames.target.scale**2


def _spots_on(surface: Cloud, points: np.ndarray, reach: float) -> np.ndarray:
    if surface.dim > 3:
        from scipy.spatial import KDTree

        return surface.points[KDTree(surface.points).query(points)[1]]
    if surface.faces is None:
        return points - nearest(points, np.eye(surface.dim + 1), surface, reach)[1]
    return closest_on(surface, points, reach)[1]
