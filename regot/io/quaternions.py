"""Sensor poses as files store them: a shift, and a quaternion w, x, y, z.

SciPy is imported only for a real turn, since that takes longer than reading most files.
"""

from collections.abc import Sequence

import numpy as np

from regot.geometry.poses import compose, scale_of

PLANE = np.ix_([0, 1, 3], [0, 1, 3])  # Where a pose of the plane lies in one of space.


def rigid_pose(shift: Sequence[float], quaternion: Sequence[float]) -> np.ndarray:
    """Some writers leave the quaternion zero, which is taken as no turn."""
    turn = np.eye(3)
    if any(quaternion[1:]):
        from scipy.spatial.transform import Rotation

        turn = Rotation.from_quat(quaternion, scalar_first=True).as_matrix()
    return compose(turn, np.array(shift, float))


def quaternion_of(pose: np.ndarray) -> np.ndarray:
    """That of the rotation nearest to the pose's."""
    if np.array_equal(turn := pose[:3, :3] / scale_of(pose), np.eye(3)):
        return np.array([1.0, 0, 0, 0])
    from scipy.spatial.transform import Rotation

    return Rotation.from_matrix(turn).as_quat(canonical=True, scalar_first=True) + 0.0


def in_space(pose: np.ndarray) -> np.ndarray:
    spatial = np.eye(4)
    spatial[PLANE if len(pose) == 3 else ...] = pose
    return spatial
