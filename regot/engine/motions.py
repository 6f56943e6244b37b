"""The families of motion that a registration may be held to, and locks on single axes."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from regot.errors import RegotError
from regot.geometry.angles import angles_of, axes_of, rotation_from, turn_about
from regot.geometry.poses import compose, scale_of

NAMES = "rigid", "yaw", "translation", "similarity"
TWIST = 7  # A small motion: rotation about x, y, z; shift along x, y, z; the log of the scale.
AXES = "roll", "pitch", "yaw", "x", "y", "z"  # What can be locked, in a twist's order.


@dataclass(frozen=True)
class Motion:
    """A locked shift is that of the source's origin, which `ScanPair` puts at its centroid."""

    name: str
    dim: int
    lock: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in NAMES:
            raise RegotError(f"motion: {self.name!r} is unknown; choose from {', '.join(NAMES)}")

    @property
    def scales(self) -> bool:
        return self.name == "similarity"

    @property
    def turning(self) -> int:
        """How many of the leading axes may turn into one another."""
        if self.lock and (turns := [each for each in self.allowed if each < 3]) in ([], [2]):
            return 2 * len(turns)
        return {"translation": 0, "yaw": 2}.get(self.name, self.dim)

    @property
    def allowed(self) -> tuple[int, ...]:
        """The entries of a twist that may change, in 2-D or 3-D."""
        return _allowed(self)

    @property
    def twists(self) -> np.ndarray:
        """The small motions allowed, as columns. Under a lock, `twists_at` is the exact form."""
        return _twists(self.allowed)

    def twists_at(self, pose: np.ndarray, twists: np.ndarray | None = None) -> np.ndarray:
        """The small motions of `pose` that keep the lock: all, or those nearest `twists`."""
        if not self.lock:
            return self.twists if twists is None else twists
        if twists is None or twists.shape == self.twists.shape:
            return np.ascontiguousarray(_rates(pose)[:, self.allowed])
        return self.holding(pose, twists)

    def holding(self, pose: np.ndarray, twists: np.ndarray) -> np.ndarray:
        """Each of `twists`, less what it would change of `pose` that is locked."""
        if not self.lock:
            return twists
        rates = _rates(pose)
        return rates[:, self.allowed] @ (np.linalg.pinv(rates) @ twists)[self.allowed, :]

    def nearest(self, pose: np.ndarray, given: np.ndarray) -> np.ndarray:
        """`pose`, with whatever is locked put back as it is in `given`."""
        if not self.lock:
            return pose
        turns = [each for each in self.allowed if each < 3]
        turn = _nearest_turn(_rotation(pose), _rotation(given), turns)[: self.dim, : self.dim]
        turn[:, 1] *= _handedness(pose)
        free = [3 + axis in self.allowed for axis in range(self.dim)]
        return compose(scale_of(pose) * turn, np.where(free, pose[:-1, -1], given[:-1, -1]))


@cache
def _allowed(motion: Motion) -> tuple[int, ...]:
    flat = motion.name == "yaw" or motion.dim == 2
    turns = [] if motion.name == "translation" else [2] if flat else [0, 1, 2]
    moves = [each for each in (*turns, 3, 4, 5) if each < 3 + motion.dim]
    return (*(each for each in moves if AXES[each] not in motion.lock), *[6] * motion.scales)


@cache
def _twists(allowed: tuple[int, ...]) -> np.ndarray:
    return np.ascontiguousarray(np.eye(TWIST)[:, allowed])


def _rates(pose: np.ndarray) -> np.ndarray:
    """As columns, the twists that change one each of a pose's angles, shifts and scale."""
    place, rates = np.zeros(3), np.eye(TWIST)
    place[: len(pose) - 1] = pose[:-1, -1]
    rates[:3, :3] = axes_of(angles_of(_rotation(pose)))
    rates[3:6, :3], rates[3:6, 6] = np.cross(place, rates[:3, :3].T).T, -place
    return rates


def _handedness(pose: np.ndarray) -> float:
    return math.copysign(1, np.linalg.det(pose))


def _rotation(pose: np.ndarray) -> np.ndarray:
    """3×3. The search tries mirrored poses too: theirs is what follows a flip of y."""
    rotation, dim = np.eye(3), len(pose) - 1
    rotation[:dim, :dim] = pose[:-1, :-1] / scale_of(pose)
    rotation[:, 1] *= _handedness(pose)
    return rotation


def _nearest_turn(wanted: np.ndarray, given: np.ndarray, free: list[int]) -> np.ndarray:
    """A rotation near `wanted` that differs from `given` in the `free` angles alone."""
    if len(free) in (0, 3):
        return wanted if free else given
    held = angles_of(given)
    if len(free) == 1:  # A turn about one fixed axis, which is sound at any pitch.
        axis, rest = axes_of(held)[:, free[0]], wanted @ given.T
        sine = axis @ (rest - rest.T)[(2, 0, 1), (1, 2, 0)]
        return turn_about(axis, math.atan2(sine, np.trace(rest) - axis @ rest @ axis)) @ given
    angles, is_free = angles_of(wanted), np.isin(range(3), free)
    twins = angles, np.pi + angles * [1, -1, 1]  # Both name the same rotation.
    options = (rotation_from(np.where(is_free, each, held)) for each in twins)
    return max(options, key=lambda rotation: float(np.vdot(rotation, wanted)))
