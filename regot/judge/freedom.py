"""The motions that a surface leaves free, in words."""

import numpy as np

from regot.judge.overlap import Overlap


def free_motions(overlap: Overlap, free: int, dim: int) -> tuple[str, ...]:
    """The free motions in words: as many pure translations as they hold, and then the rest."""
    twists = overlap.about_centroid()[:, :free]
    turns, sizes, mixes = np.linalg.svd(twists[[0, 1, 2, 6]] * overlap.spread)
    turning = int((sizes > 0.3).sum())
    shifts = np.linalg.qr(twists[3:6] @ mixes[turning:].T)[0]
    names = [f"translation along {_direction(axis[:dim])}" for axis in _tidy(shifts)]
    for axis in _tidy(turns[:, :turning]):
        rotation = "rotation" if dim == 2 else f"rotation about {_direction(axis[:3])}"
        names.append("scale" if abs(axis[3]) > 0.7 else rotation)
    return tuple(names)


def _tidy(basis: np.ndarray) -> list[np.ndarray]:
    """Another orthonormal basis of the same space, as near the coordinate axes as it can be."""
    projector, axes = basis @ basis.T, []
    for _ in range(basis.shape[1]):
        column = projector[:, np.diag(projector).round(2).argmax()]
        axes.append(column / np.linalg.norm(column))
        projector = projector - np.outer(axes[-1], axes[-1])
    return axes


def _direction(vector: np.ndarray) -> str:
    if np.abs(vector).max() > 0.9998:
        return "xyz"[np.abs(vector).argmax()]
    return f"({', '.join(f'{value:.2f}' for value in vector.round(2) + 0.0)})"
