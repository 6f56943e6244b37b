"""Sensor poses as files store them: a shift, and a quaternion w, x, y, z.

SciPy has these too, but importing it takes longer than reading most files.
"""

from collections.abc import Sequence

import numpy as np

from regot.geometry.poses import compose, scale_of


def pose_of(shift: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """Some writers leave the quaternion zero, which is taken as no turn."""
    w, x, y, z = np.array(quaternion, float) / (np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return compose(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(shift, float))


def quaternion_of(pose: np.ndarray) -> np.ndarray:
    """That of the rotation nearest to the pose's, by Bar-Itzhack's method."""
    r = pose[:3, :3] / scale_of(pose)
    if not (r != np.eye(3)).any():
        return np.array([1.0, 0, 0, 0])
    k = np.empty((4, 4))
    k[0, 0] = np.trace(r)
    k[0, 1:] = k[1:, 0] = (r - r.T)[[2, 0, 1], [1, 2, 0]]
    k[1:, 1:] = r + r.T - np.trace(r) * np.eye(3)
    quaternion = np.linalg.eigh(k)[1][:, -1]
    return quaternion * (-1 if quaternion[0] < 0 else 1) + 0.0


def in_space(pose: np.ndarray) -> np.ndarray:
    """A pose of the plane as one of space."""
    if len(pose) == 4:
        return pose
    spatial = np.eye(4)
    spatial[np.ix_([0, 1, 3], [0, 1, 3])] = pose
    return spatial
