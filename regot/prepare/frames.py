"""The working frame: a cloud about its own centre and near unit size, whatever the file's were."""

from typing import NamedTuple

import numpy as np

from regot.geometry.poses import compose, scale_of

PROBES = 128  # Points that place the frame.


class Frame(NamedTuple):
    centre: np.ndarray
    scale: float
    flat: bool = False  # The file's points have a z, the same for all, and the working ones none.

    @classmethod
    def around(cls, points: np.ndarray) -> "Frame":
        """From quantiles of distinct points, which strays and piles do not move."""
        for probes in (PROBES, len(points)):
            some = points[:: max(1, len(points) // probes) | 1]
            some = some[np.argsort(some[:, 0] + 0.618 * some[:, 1])]
            some = some[np.append(True, (some[1:] != some[:-1]).any(axis=1))]
            if len(some) > 16:
                break
        centre = np.sort(some, axis=0)[len(some) // 2]
        squares = np.sort(np.einsum("ij,ij->i", some - centre, some - centre))
        return cls(centre, float(squares[3 * len(some) // 4] or squares[-1] or 1.0) ** 0.5)

    def inward(self, points: np.ndarray) -> np.ndarray:
        inner = np.empty(points.shape)
        for axis, centre in enumerate(
            self.centre
        ):  # Thrice as fast as broadcasting over 3 columns.
            np.subtract(points[:, axis], centre, out=inner[:, axis])
        inner *= 1 / self.scale
        return inner


class Frames(NamedTuple):
    """Between a `transform`, which is in the files' coordinates, and a `pose`, in working ones."""

    source: Frame
    target: Frame

    def inward(self, transform: np.ndarray) -> np.ndarray:
        linear, (source, target) = transform[:-1, :-1], self
        shift = (linear @ source.centre - target.centre + transform[:-1, -1]) / target.scale
        dim = len(shift) - target.flat
        return compose(linear[:dim, :dim] * (source.scale / target.scale), shift[:dim])

    def outward(self, pose: np.ndarray) -> np.ndarray:
        source, target = self
        if target.flat:
            pose = np.insert(np.insert(pose, 2, 0, axis=0), 2, [0, 0, scale_of(pose), 0], axis=1)
        linear = pose[:-1, :-1] * (target.scale / source.scale)
        return compose(
            linear, target.centre - linear @ source.centre + pose[:-1, -1] * target.scale
        )
