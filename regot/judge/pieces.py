"""How many separate pieces two outlines share. Chance fits one or two; it seldom fits five."""

import numpy as np

from regot.compute.jit import kernel
from regot.geometry.poses import move
from regot.judge.contact import COINCIDES, Contact

GAP = 4.0  # In voxels: the least between two pieces.


def shared_pieces(contacts: tuple[Contact, Contact], pose: np.ndarray, voxel: float) -> int:
    source, target = (each.sample.points[each.has(COINCIDES)] for each in contacts)
    return _count(np.vstack([move(source, pose), target]), GAP * voxel)


@kernel
def _count(points: np.ndarray, gap: float) -> int:
    """Of two points or more. Each grows at the front of `points`, which this reorders."""
    pieces = start = end = 0
    for i in range(len(points)):
        if i == end:
            start, end = i, i + 1
        for j in range(end, len(points)):
            x, y = points[j, 0], points[j, 1]
            if (x - points[i, 0]) ** 2 + (y - points[i, 1]) ** 2 < gap * gap:
                points[j, 0], points[j, 1] = points[end, 0], points[end, 1]
                points[end, 0], points[end, 1] = x, y
                end += 1
        pieces += i == start and end > i + 1
    return pieces
