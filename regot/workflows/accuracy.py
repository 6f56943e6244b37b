"""How far a pose is from the truth."""

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.missing import missing_rows
from regot.geometry.poses import move, scale_of
from regot.running.jobs import Record

DEFAULT_TOLERANCE = 0.1  # Of the source's RMS radius.


def finite(points: np.ndarray) -> np.ndarray:
    kept = np.isfinite(points).all(axis=1)
    return points if kept.all() else points[kept]


def real_points(cloud: Cloud) -> np.ndarray:
    missing = missing_rows(cloud)
    return cloud.points[~missing] if missing.any() else cloud.points


def rms(vectors: np.ndarray) -> float:
    return float(np.sqrt(np.einsum("ij,ij->", vectors, vectors) / len(vectors)))


def radius_of(points: np.ndarray) -> float:
    return rms(points - points.mean(axis=0))


def degrees_between(pose: np.ndarray, other: np.ndarray) -> float:
    """The angle of the turn from one pose to the other: |R₁ − R₂| = 2√2 sin(θ/2)."""
    gap = np.linalg.norm(pose[:-1, :-1] / scale_of(pose) - other[:-1, :-1] / scale_of(other))
    return float(np.degrees(2 * np.arcsin(min(1.0, gap / 8**0.5))))


def against_truth(
    points: np.ndarray, pose: np.ndarray, truth: np.ndarray, tolerance: float | None
) -> Record:
    """The errors of `pose` on the source's `points`, in the target's unit."""
    points = finite(points)
    gaps = move(points, pose - truth)
    error, radius = rms(gaps), radius_of(points) * scale_of(truth)
    tolerance = tolerance or DEFAULT_TOLERANCE * radius
    return {
        "right": error <= tolerance,
        "pose_error": error,
        "rotation_error": degrees_between(pose, truth),
        # At the centroid: about a distant origin, the slightest turn is a long shift.
        "translation_error": float(np.linalg.norm(gaps.mean(axis=0))),
        "tolerance": tolerance,
        "radius": radius,
    }
