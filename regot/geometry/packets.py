"""Points laid out one to a lane, for kernels that walk a tree with several at once."""

import numpy as np

from regot.compute.jit import inline
from regot.compute.lanes import WIDTH


@inline
def pack(packet: np.ndarray, points: np.ndarray, first: int, stop: int) -> int:
    """Fill three rows with the points from `first`, and count them. Spare lanes repeat one."""
    size = WIDTH if first + WIDTH < stop else stop - first
    for lane in range(WIDTH):
        for axis in range(3):
            packet[axis, lane] = points[first + (lane if lane < size else 0), axis]
    return size
