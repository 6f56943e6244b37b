"""What ICP minimises, and the step that does it: in closed form, or as a sum of terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from regot.compute.jit import read_only
from regot.compute.threads import in_chunks
from regot.engine.correspondences import CHUNK, Correspondences
from regot.engine.fitting import add_moments, fit_moments
from regot.engine.motions import TWIST, Motion
from regot.engine.surface_kernels import gauss_newton
from regot.geometry.poses import invert, move

SUMS = TWIST + 1, TWIST + 1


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
        step = fit_points(pairs.moved, pairs.matched, pairs.weights, self.motion, least_scale)
        return _locked(step, pairs, self.motion)


def _locked(step: Step, pairs: Correspondences, motion: Motion | None) -> Step:
    """The step, less whatever it would change that is locked."""
    if motion is None or not motion.lock:
        return step
    transform = motion.nearest(step.transform @ pairs.pose, pairs.pose) @ invert(pairs.pose)
    some = pairs.moved[:: len(pairs.moved) // 64 + 1]
    return Step(transform, float(np.linalg.norm(move(some, transform) - some)) / len(some) ** 0.5)


def fit_points(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, motion: Motion, least_scale: float = 0.0
) -> Step:
    """The least-squares motion of the rows of `x` onto those of `y`."""
    y = read_only(y)

    def chunk(start: int, stop: int) -> np.ndarray:
        moments = np.zeros((motion.dim + 1, motion.dim + 2))
        add_moments(start, stop, x, y, weights, moments)
        return moments

    moments = added(in_chunks(chunk, len(x), CHUNK))
    poses, sizes = fit_moments(moments[None], motion, (least_scale, np.inf))
    return Step(poses[0], sizes[0])


class Term(Protocol):
    """One kind of residual r, with its rate of change J under each of the `TWIST` small motions."""

    def squares(self, pairs: Correspondences) -> np.ndarray:
        """Each pair's squared residual."""

    def normal_equations(self, pairs: Correspondences) -> np.ndarray:
        """The weighted sums of JᵀJ and Jᵀr, laid out as `surface_kernels.normal_equations` does."""


@dataclass(frozen=True)
class GaussNewton:
    """The sum of any terms, lowered by one linearised step."""

    twists: np.ndarray  # (TWIST, m) the small motions allowed, about the target's origin
    terms: Sequence[Term]
    motion: Motion | None = None  # Whose lock to hold.

    def squares(self, pairs: Correspondences) -> np.ndarray:
        return added([term.squares(pairs) for term in self.terms])

    def solve(self, pairs: Correspondences, least_scale: float) -> Step:
        sums = added([term.normal_equations(pairs) for term in self.terms])
        step = np.zeros(pairs.pose.shape)
        twists = self.motion.twists_at(pairs.pose, self.twists) if self.motion else self.twists
        size = gauss_newton(sums, twists, least_scale, np.zeros(SUMS), step)
        return _locked(Step(step, size), pairs, self.motion)


def added(parts: list[np.ndarray]) -> np.ndarray:
    """Their sum, in an order that no thread count changes."""
    return sum(parts[1:], parts[0])
