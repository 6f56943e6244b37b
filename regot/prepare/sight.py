"""What a scan's sensor could see. What its beams crossed is empty, whatever a pose claims."""

from typing import Protocol

import numpy as np

OUTSIDE = 0  # Out of view, or of range.
UNSEEN = 1  # About where a beam ended.
BEHIND = 2  # Hidden by something nearer.
OPEN = 3  # In view, but nothing came back from that way: sky, glass or a crop.
FREE = 4  # Beams passed on every side, and ended well beyond.


class Sight(Protocol):
    @property
    def sensor(self) -> np.ndarray:
        """Its place in the working frame."""

    def view(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Which of the five each point is, with `margin` for the error of a range."""
