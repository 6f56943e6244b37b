"""The figures that a result reports, in the data's own unit. None of them decides a verdict."""

from dataclasses import dataclass

import numpy as np

from regot.compute.threads import both
from regot.evidence import Evidence
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import build_tree, nearest
from regot.geometry.mesh import closest_on
from regot.geometry.normals import patches_of
from regot.geometry.poses import invert, move, scale_of
from regot.prepare.frames import Frame
from regot.prepare.scan import Scan

SAMPLE = 20_000  # Estimates a share to within a third of a percent.
DIVERGENCE_SAMPLE = 500


@dataclass(frozen=True)
class Figures:
    inlier_distance: float
    inlier_rmse: float | None
    overlap: tuple[float, float]
    residual_percentiles: tuple[float, ...] | None
    sample_size: int


def distances_to(surface: Cloud, points: np.ndarray, reach: float = np.inf) -> np.ndarray:
    """From each point to a cloud or mesh in its working frame. Beyond `reach`, merely more."""
    if surface.dim > 3:
        from scipy.spatial import KDTree

        return KDTree(surface.points).query(points)[0]
    order, distances = build_tree(points).order, np.empty(len(points))
    points = points.take(order, axis=0)
    if surface.faces is None:
        gaps = nearest(points, np.eye(surface.dim + 1), surface, reach)[1]
    else:
        gaps = points - closest_on(surface, points, reach)[1]
    distances[order] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    return distances


def figures(source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int) -> Figures:
    """`pose` and the inliers' `reach` are in the working frame."""
    x, y = _samples(source, target, SAMPLE, seed)
    back, unit = reach / scale_of(pose), target.frame.scale
    forward, backward = both(
        lambda: distances_to(target.surface, move(x, pose), reach),
        lambda: distances_to(source.surface, move(y, invert(pose)), back),
    )
    inliers = forward[forward <= reach] * unit
    return Figures(
        reach * unit,
        float(np.sqrt(np.mean(inliers**2))) if len(inliers) else None,
        (len(inliers) / len(x), float(np.mean(backward <= back))),
        tuple(np.percentile(inliers, [16, 50, 84]).tolist()) if len(inliers) else None,
        len(x),
    )


def spacings(cloud: Cloud) -> list[float]:
    """The quartiles of the distance from a point to its nearest neighbour."""
    if cloud.dim <= 3:
        gaps = patches_of(cloud, 2).radius
    else:
        from scipy.spatial import KDTree

        gaps = KDTree(cloud.points).query(cloud.points[:: -(-len(cloud) // 1000)], 2)[0][:, 1]
    return np.quantile(gaps, [0.25, 0.5, 0.75]).tolist()


def same_points(source: Scan, target: Scan, pose: np.ndarray) -> bool:
    """Whether nine source points in ten land on target points, as no other pose could put them."""
    points = move(_samples(source, target, 300, 0)[0], pose)
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / len(points) ** 0.5
    if len(points) <= 2 * len(spread) or spread[-1] <= 1e-3 * spread[0] or target.mesh:
        return False
    gap = np.quantile(distances_to(target.cloud, points), 0.9)
    if gap > 0.01 * spread[0]:
        return False
    low, median, high = spacings(target.cloud)
    on_lattice = min(median - low, high - median) < 0.01 * median  # It meets itself at every cell.
    return bool(gap < 0.05 * median) and not on_lattice


def divergence(source: Scan, target: Scan, pose: np.ndarray, seed: int) -> float:
    """The default blur depends on the target's sample alone, so two poses can be compared."""
    from regot.transport import sinkhorn_divergence

    x, y = _samples(source, target, DIVERGENCE_SAMPLE, seed)
    return float(sinkhorn_divergence(move(x, pose), y).value) * target.frame.scale**2


def _samples(source: Scan, target: Scan, count: int, seed: int) -> list[np.ndarray]:
    return [
        points[np.random.default_rng(seed).choice(len(points), count, replace=False)]
        if len(points) > count
        else points
        for points in (source.cloud.points, target.cloud.points)
    ]


def covariance(evidence: Evidence, free: int, frame: Frame) -> np.ndarray:
    """σ² (JᵀJ)⁻¹, each coinciding voxel one measurement. The `free` weakest motions, and any that
    nothing measures, get the size of the scene as their deviation."""
    information = evidence.voxels * evidence.firmness / max(evidence.residual, 1e-12) ** 2
    variances = 1 / information.clip(1.0)
    variances[:free] = 1.0
    twists = evidence.about_centroid()[:6]
    twists[3:] *= frame.scale
    rows = [2, 3, 4] if len(frame.centre) == 2 else slice(None)
    return twists[rows] * variances @ twists[rows].T
