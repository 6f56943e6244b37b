"""The families of motion that a registration may be held to."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from regot.errors import RegotError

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


@cache
def _twists(turning: int, dim: int, scales: bool) -> np.ndarray:
    turns = {0: [], 2: [2], 3: [0, 1, 2]}[turning]
    return np.ascontiguousarray(np.eye(TWIST)[:, [*turns, *range(3, 3 + dim), *[6] * scales]])
