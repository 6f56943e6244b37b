"""The families of motion that a registration may be held to."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from regot.errors import RegotError
from regot.geometry.poses import scale_of

NAMES = "rigid", "yaw", "translation", "similarity"
TWIST = 7  # A small motion: rotation about x, y, z; shift along x, y, z; the log of the scale.


@dataclass(frozen=True)
class Motion:
    name: str
    dim: int

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in NAMES:
            raise RegotError(f"motion: {self.name!r} is unknown; choose from {', '.join(NAMES)}")

    @property
    def scales(self) -> bool:
        return self.name == "similarity"

    @property
    def turning(self) -> int:
        """How many of the leading axes may turn into one another."""
        return {"translation": 0, "yaw": 2}.get(self.name, self.dim)

    @property
    def twists(self) -> np.ndarray:
        """The small motions allowed, as columns, in 2-D or 3-D."""
        return _twists(self.turning, self.dim, self.scales)

    def rotation(self, covariance: np.ndarray) -> np.ndarray:
        """The allowed rotation R that maximises trace(Rᵀ covariance). Takes a stack too."""
        size = self.turning
        if size < self.dim:
            rotation = np.zeros(covariance.shape) + np.eye(self.dim)
            if size:
                rotation[..., :size, :size] = _kabsch(covariance[..., :size, :size])
            return rotation
        return _kabsch(covariance)

    def nearest(self, pose: np.ndarray) -> np.ndarray:
        """The pose of this family that is closest to `pose`, with the same shift."""
        held = pose.copy()
        held[:-1, :-1] = self.rotation(pose[:-1, :-1]) * (scale_of(pose) if self.scales else 1)
        return held


@cache
def _twists(turning: int, dim: int, scales: bool) -> np.ndarray:
    turns = {0: [], 2: [2], 3: [0, 1, 2]}[turning]
    return np.ascontiguousarray(np.eye(TWIST)[:, [*turns, *range(3, 3 + dim), *[6] * scales]])


def _kabsch(covariance: np.ndarray) -> np.ndarray:
    u, _, vt = np.linalg.svd(covariance)
    rotation = u @ vt
    if (mirrored := np.linalg.det(rotation) < 0).any():
        u[..., -1] *= np.where(mirrored, -1, 1)[..., None]
        rotation = u @ vt
    return rotation
