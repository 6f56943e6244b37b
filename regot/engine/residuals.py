"""What ICP minimises, and the step that does it: point to point, point to plane, generalised."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from regot.engine import kernels
from regot.engine.motions import TWIST, Motion
from regot.engine.pairs import CHUNK, Pairs, checked_rows
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.normals import normals_of
from regot.geometry.poses import compose, scale_of
from regot.jit import read_only
from regot.threads import in_chunks, parallel_map

NAMES = "point", "plane", "gicp"


class Step(NamedTuple):
    transform: np.ndarray
    size: float  # How far it moves the matched points, RMS.


class Residual(Protocol):
    def squares(self, pairs: Pairs) -> np.ndarray:
        """Each pair's squared residual."""

    def solve(self, pairs: Pairs, least_scale: float) -> Step:
        """The motion that lowers the weighted sum, and shrinks to no less than `least_scale`."""


@dataclass(frozen=True)
class PointToPoint:
    motion: Motion

    def squares(self, pairs: Pairs) -> np.ndarray:
        return pairs.squares

    def solve(self, pairs: Pairs, least_scale: float = 0.0) -> Step:
        return fit_points(pairs.moved, pairs.matched, pairs.weights, self.motion, least_scale)


def fit_points(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, motion: Motion, least_scale: float = 0.0
) -> Step:
    """The least-squares motion of the rows of `x` onto those of `y` (Kabsch, Umeyama)."""
    dim = motion.dim
    sums = _total(kernels.moments, (dim + 1, 2 * dim + 1), x, read_only(y), weights)
    sums /= sums[dim, dim]
    mean_x, mean_y = sums[dim, :dim], sums[dim, dim + 1 :]
    covariance = sums[:dim, dim + 1 :].T - mean_y[:, None] * mean_x
    variance = max(sums[0, 0] - mean_x @ mean_x, 1e-30)
    # The nudge picks no turn at all where the matches leave one free.
    covariance.flat[:: dim + 1] += 1e-14 * sums[0, 0]
    linear = motion.rotation(covariance)
    if motion.scales:
        linear *= max((linear * covariance).sum() / variance, least_scale)
    step = compose(linear, mean_y - linear @ mean_x)
    linear.flat[:: dim + 1] -= 1
    shift, turn = mean_y - mean_x, linear.ravel()
    return Step(step, float(shift @ shift + variance * (turn @ turn) / dim) ** 0.5)


@dataclass(frozen=True)
class ToSurface:
    """Distances across the target's surface or, given the source's normals too, across both."""

    twists: np.ndarray  # (TWIST, m) the small motions allowed, about the target's origin
    target: Cloud
    target_normals: np.ndarray  # (n, 3)
    source_normals: np.ndarray  # (n, 3), or no rows for point to plane

    def squares(self, pairs: Pairs) -> np.ndarray:
        squares = np.empty(len(pairs.weights))
        in_chunks(kernels.surface_squares, len(squares), CHUNK, *self._inputs(pairs), squares)
        return squares

    def solve(self, pairs: Pairs, least_scale: float) -> Step:
        sums = _total(kernels.normal_equations, (TWIST + 1, TWIST + 1), *self._inputs(pairs))
        step = np.zeros(pairs.pose.shape)
        work = np.zeros((TWIST + 1, TWIST + 1))
        return Step(step, kernels.gauss_newton(sums, self.twists, least_scale, work, step))

    def _inputs(self, pairs: Pairs) -> tuple[np.ndarray, ...]:
        if pairs.target is None:  # A match between the target's points takes the nearest normal.
            pairs.target = nearest(pairs.matched, np.eye(len(pairs.pose)), self.target)[0]
        rows = checked_rows(pairs.target, len(self.target_normals), "target")
        if len(rows) != len(pairs.source):
            raise RegotError("matcher: returned too few or too many target rows; give one a match")
        normals = self.source_normals, pairs.source, self.target_normals, rows
        return (
            pairs.moved,
            pairs.matched,
            pairs.weights,
            pairs.pose / scale_of(pairs.pose),
            *normals,
        )


def residual_for(
    name: str, source: Cloud, target: Cloud, motion: Motion, neighbours: int
) -> Residual:
    if name == "point":
        return PointToPoint(motion)
    clouds = [target, source] if name == "gicp" else [target]
    normals = parallel_map(lambda cloud: normals_of(cloud, neighbours), clouds)
    return ToSurface(motion.twists, target, *[*normals, np.empty((0, 3))][:2])


def _total(kernel: object, shape: tuple[int, int], *inputs: np.ndarray) -> np.ndarray:
    """Add up a kernel's sums chunk by chunk, in an order that no thread count changes."""

    def partial(start: int, stop: int) -> np.ndarray:
        sums = np.zeros(shape)
        kernel(start, stop, *inputs, sums)  # type: ignore[operator]
        return sums

    first, *others = in_chunks(partial, len(inputs[0]), CHUNK)
    return sum(others, first)
