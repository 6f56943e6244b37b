"""What ICP minimises, and the step that does it: point to point, point to plane, generalised."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from regot.compute.jit import read_only
from regot.compute.threads import in_chunks, parallel_map
from regot.engine import surface_kernels as kernels
from regot.engine.correspondences import CHUNK, Correspondences, checked_rows
from regot.engine.fitting import add_moments, fit_moments
from regot.engine.motions import TWIST, Motion
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.normals import normals_of
from regot.geometry.poses import scale_of

NAMES = "point", "plane", "gicp"
NO_NORMALS = np.empty((0, 3))
SUMS = TWIST + 1, TWIST + 1
TABLE = 4000  # Pairs per task: their table stays in the processor's cache.


class Step(NamedTuple):
    transform: np.ndarray
    size: float  # How far it moves the matched points, RMS.


class Residual(Protocol):
    def squares(self, pairs: Correspondences) -> np.ndarray:
        """Each pair's squared residual."""

    def solve(self, pairs: Correspondences, least_scale: float) -> Step:
        """The motion that lowers the weighted sum, and shrinks to no less than `least_scale`."""


@dataclass(frozen=True)
class PointToPoint:
    motion: Motion

    def squares(self, pairs: Correspondences) -> np.ndarray:
        return pairs.squares

    def solve(self, pairs: Correspondences, least_scale: float = 0.0) -> Step:
        return fit_points(pairs.moved, pairs.matched, pairs.weights, self.motion, least_scale)


def fit_points(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, motion: Motion, least_scale: float = 0.0
) -> Step:
    """The least-squares motion of the rows of `x` onto those of `y`."""
    y = read_only(y)

    def chunk(start: int, stop: int) -> np.ndarray:
        moments = np.zeros((motion.dim + 1, motion.dim + 2))
        add_moments(start, stop, x, y, weights, moments)
        return moments

    moments = _added(in_chunks(chunk, len(x), CHUNK))
    poses, sizes = fit_moments(moments[None], motion, (least_scale, np.inf))
    return Step(poses[0], sizes[0])


@dataclass(frozen=True)
class ToSurface:
    """Distances across the target's surface or, given the source's normals too, across both."""

    twists: np.ndarray  # (TWIST, m) the small motions allowed, about the target's origin
    target: Cloud
    target_normals: np.ndarray  # (n, 3)
    source_normals: np.ndarray  # (n, 3), or no rows for point to plane
    flatness: float = 1e-3  # A surface's variance across itself over that along it (Segal et al.).

    def squares(self, pairs: Correspondences) -> np.ndarray:
        return np.concatenate(self._over(pairs, kernels.squares))

    def solve(self, pairs: Correspondences, least_scale: float) -> Step:
        sums = _added(self._over(pairs, kernels.normal_equations, SUMS))
        step = np.zeros(pairs.pose.shape)
        return Step(
            step, kernels.gauss_newton(sums, self.twists, least_scale, np.zeros(SUMS), step)
        )

    def _over(
        self,
        pairs: Correspondences,
        kernel: Callable[..., None],
        shape: tuple[int, int] | None = None,
    ) -> list[np.ndarray]:
        """What `kernel` makes of each chunk of pairs: an array of `shape`, or a value a pair."""
        if pairs.target is None:  # A match between the target's points takes the nearest normal.
            pairs.target = nearest(pairs.matched, np.eye(len(pairs.pose)), self.target)[0]
        rows = checked_rows(pairs.target, len(self.target_normals), "target")
        if len(rows) != len(pairs.source):
            raise RegotError("matcher: returned too few or too many target rows; give one a match")
        generalised = len(self.source_normals) > 0
        turn = pairs.pose / scale_of(pairs.pose) if generalised else pairs.pose
        geometry = pairs.moved, pairs.matched, pairs.weights, turn
        normals = self.source_normals, pairs.source, self.target_normals, rows

        def chunk(start: int, stop: int) -> np.ndarray:
            table, out = np.empty((kernels.ROWS, stop - start)), np.zeros(shape or stop - start)
            kernels.gather(start, stop, *geometry, *normals, table)
            kernel(table, self.flatness if generalised else 0.0, out)
            return out

        return in_chunks(chunk, len(rows), TABLE)


def residual_for(
    name: str, source: Cloud, target: Cloud, motion: Motion, neighbours: int
) -> Residual:
    if name == "point":
        return PointToPoint(motion)
    clouds = [target, source] if name == "gicp" else [target]
    normals = parallel_map(lambda cloud: normals_of(cloud, neighbours), clouds)
    return ToSurface(
        motion.twists, target, normals[0], normals[1] if name == "gicp" else NO_NORMALS
    )


def _added(parts: list[np.ndarray]) -> np.ndarray:
    """The chunks' sums, added in an order that no thread count changes."""
    return sum(parts[1:], parts[0])
