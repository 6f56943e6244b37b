"""Roll, pitch and yaw: turns about the fixed x, y and z, in that order. In radians."""

import math

import numpy as np

UPRIGHT = 1e-9  # The cosine of a pitch at which roll and yaw are one turn, and roll is taken as 0.


def turn_about(axis: np.ndarray, angle: float) -> np.ndarray:
    """The rotation about a unit vector (Rodrigues)."""
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


def rotation_from(angles: np.ndarray) -> np.ndarray:
    roll, pitch, yaw = map(turn_about, np.eye(3), angles)
    return yaw @ pitch @ roll


def angles_of(linear: np.ndarray) -> np.ndarray:
    """Of a 3×3 rotation, which may be scaled."""
    level = math.hypot(linear[0, 0], linear[1, 0])
    pitch = math.atan2(-linear[2, 0], level)
    if level < UPRIGHT * abs(linear[2, 0]):
        return np.array([0.0, pitch, math.atan2(-linear[0, 1], linear[1, 1])])
    roll, yaw = math.atan2(linear[2, 1], linear[2, 2]), math.atan2(linear[1, 0], linear[0, 0])
    return np.array([roll, pitch, yaw])


def axes_of(angles: np.ndarray) -> np.ndarray:
    """As columns, the axes about which a small change of roll, of pitch and of yaw turns."""
    _, pitch, yaw = angles
    level, cos, sin = math.cos(pitch), math.cos(yaw), math.sin(yaw)
    return np.array([[cos * level, -sin, 0], [sin * level, cos, 0], [-math.sin(pitch), 0, 1]])
