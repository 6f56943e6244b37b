"""Poses: (d+1)×(d+1) matrices that turn, shift and may scale."""

import math
from typing import Any

import numpy as np

from regot.errors import RegotError

RIGIDITY_TOLERANCE = 1e-3  # Admits a matrix printed with four digits, and no real shear.


def compose(linear: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
    """The pose x → linear @ x + shift."""
    pose = np.zeros((len(linear) + 1, len(linear) + 1))
    pose[-1, -1] = 1
    pose[:-1, :-1] = linear
    pose[:-1, -1] = shift
    return pose


def move(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    moved = points @ np.ascontiguousarray(pose[:-1, :-1].T)
    moved += pose[:-1, -1]
    return moved


def invert(pose: np.ndarray) -> np.ndarray:
    linear = np.linalg.inv(pose[:-1, :-1])
    return compose(linear, -linear @ pose[:-1, -1])


def scale_of(pose: np.ndarray) -> float:
    return math.hypot(*pose[0, :-1].tolist())


def checked_pose(matrix: Any, name: str, dim: int | None = None) -> np.ndarray:
    """A float64 copy of `matrix`, refused unless it is a rigid motion or a similarity."""
    try:
        pose = np.array(matrix, dtype=float)
    except (TypeError, ValueError):
        raise RegotError(f"{name}: not a matrix of numbers; give a transform or its file") from None
    side = dim + 1 if dim else max(len(pose) if pose.ndim else 0, 3)
    if pose.shape != (side, side):
        shape = "×".join(map(str, pose.shape)) or "one number"
        raise RegotError(f"{name}: is {shape}; give a {side}×{side} matrix for {side - 1}-D points")
    if not np.isfinite(pose).all():
        raise RegotError(f"{name}: holds NaN or infinity; give a finite matrix")
    if np.abs(pose[-1] - np.eye(side)[-1]).max() > 1e-9:
        raise RegotError(f"{name}: the last row is not 0 … 0 1; if it holds the shift, transpose")
    pose[-1] = np.eye(side)[-1]
    if np.linalg.slogdet(pose[:-1, :-1])[0] <= 0:
        raise RegotError(f"{name}: mirrors or flattens space; give a rigid motion or a similarity")
    stretch = np.linalg.svd(pose[:-1, :-1], compute_uv=False)
    if (gap := np.abs(stretch / stretch.mean() - 1).max()) > RIGIDITY_TOLERANCE:
        raise RegotError(
            f"{name}: shears or stretches by {gap:.2g}, more than {RIGIDITY_TOLERANCE:g}; "
            "give a rigid motion or a similarity, with all its digits"
        )
    return pose
