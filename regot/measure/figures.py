"""The figures that a result reports, in the data's own unit. None of them decides a verdict."""

from dataclasses import dataclass

import numpy as np

from regot.compute.threads import both
from regot.geometry.distances import distances_to
from regot.geometry.poses import invert, move, scale_of
from regot.judge.overlap import Overlap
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


def figures(source: Scan, target: Scan, pose: np.ndarray, reach: float, seed: int) -> Figures:
    """`pose` and the inliers' `reach` are in the working frame."""
    x, y = source.drawn(SAMPLE, seed), target.drawn(SAMPLE, seed)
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


def divergence(source: Scan, target: Scan, pose: np.ndarray, seed: int) -> float:
    """The default blur depends on the target's sample alone, so two poses can be compared."""
    from regot.transport import sinkhorn_divergence

    x, y = source.drawn(DIVERGENCE_SAMPLE, seed), target.drawn(DIVERGENCE_SAMPLE, seed)
    return float(sinkhorn_divergence(move(x, pose), y).value) * target.frame.scale**2


def covariance(overlap: Overlap, free: int, frame: Frame) -> np.ndarray:
    """σ² (JᵀJ)⁻¹, each coinciding voxel one measurement. The `free` weakest motions, and any that
    nothing measures, get the size of the scene as their deviation."""
    information = overlap.voxels * overlap.firmness / max(overlap.residual, 1e-12) ** 2
    variances = 1 / information.clip(1.0)
    variances[:free] = 1.0
    twists = overlap.about_centroid()[:6]
    twists[3:] *= frame.scale
    rows = [2, 3, 4] if len(frame.centre) == 2 else slice(None)
    return twists[rows] * variances @ twists[rows].T
