"""Gradient flows: particles that slide towards a target cloud, down a sliced transport cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.plan import checked_measures
from regot.transport.sliced_descent import descend, turned
from regot.transport.slicing import DIRECTIONS, Slicer, along, checked_directions, partner_means

DESCENT_STEPS = 10  # Few suffice: each step of the flow goes on from the last one's direction.
ASCENT_STEPS = np.geomspace(1.0, 0.1, 10)  # Max-sliced's, in tangents of the angle turned.


def gradient_flow(
    x: Any,
    y: Any,
    a: Any = None,
    b: Any = None,
    *,
    loss: str = "swgg",
    steps: int = 200,
    rate: float = 0.2,
    directions: Any = DIRECTIONS,
    seed: int | np.random.Generator = 0,
) -> Iterator[np.ndarray]:
    """Yield the positions of the particles `x` after each of `steps` steps towards `y`.

    `loss` is "swgg" (min-SWGG by random search), "swgg-gradient" (by descent), "sliced",
    "max-sliced" or "pwd" (SWGG averaged over the directions). A count of `directions` is drawn
    afresh at each step. One step closes at most the share `rate` of a plain translation.
    """
    x, y, a, b = checked_measures(x, y, a, b)
    if loss not in LOSSES:
        raise RegotError(f"loss: {loss!r} is unknown; give one of {', '.join(LOSSES)}")
    if not isinstance(steps, Integral) or steps < 0:
        raise RegotError(f"steps: {steps!r} is not a count; give a whole number")
    if not isinstance(rate, Real) or not 0 < rate <= 1:
        raise RegotError(f"rate: is {rate!r}; give a share above 0 and at most 1")
    rng = np.random.default_rng(seed)
    pulls = _Pulls(checked_directions(directions, x.shape[1], rng)[0], rng)

    def flow(x: np.ndarray, y: np.ndarray) -> Iterator[np.ndarray]:
        for _ in range(steps):
            slicer, drawn = Slicer(x, y, a, b), checked_directions(directions, x.shape[1], rng)
            x[slicer.x.index] += rate * LOSSES[loss](pulls, slicer, drawn)
            yield x.copy()

    return flow(x.copy(), y.copy())


@dataclass
class _Pulls:
    """Minus each loss's gradient, with the sorts frozen, over twice the particle's weight."""

    direction: np.ndarray  # Where the last descent ended.
    rng: np.random.Generator

    def swgg(self, slicer: Slicer, drawn: np.ndarray) -> np.ndarray:
        self.direction, _ = slicer.best(drawn)
        return _displacement(slicer, self.direction)

    def swgg_gradient(self, slicer: Slicer, drawn: np.ndarray) -> np.ndarray:
        return self.swgg(slicer, descend(slicer, self.direction, DESCENT_STEPS, self.rng))

    def pwd(self, slicer: Slicer, drawn: np.ndarray) -> np.ndarray:
        return reduce(np.add, (_displacement(slicer, line) for line in drawn)) / len(drawn)

    def sliced(self, slicer: Slicer, drawn: np.ndarray) -> np.ndarray:
        # A line sees about 1/d of a translation, so the mean would crawl. This is the largest
        # multiple of it that overshoots along no direction.
        pulls = (np.outer(along(_displacement(slicer, line), line), line) for line in drawn)
        return reduce(np.add, pulls) / np.linalg.norm(drawn, 2) ** 2

    def max_sliced(self, slicer: Slicer, drawn: np.ndarray) -> np.ndarray:
        line, visited = drawn[0], []
        for step in ASCENT_STEPS:
            gaps = _displacement(slicer, line)
            projected = along(gaps, line)
            weighted = slicer.x.weights * projected
            visited.append(((weighted * projected).sum(), projected, line))
            line = turned(line, along(gaps.T, weighted), step)
        _, projected, line = max(visited, key=lambda visit: visit[0])
        return np.outer(projected, line)


LOSSES = {
    "swgg": _Pulls.swgg,
    "swgg-gradient": _Pulls.swgg_gradient,
    "sliced": _Pulls.sliced,
    "max-sliced": _Pulls.max_sliced,
    "pwd": _Pulls.pwd,
}


def _displacement(slicer: Slicer, direction: np.ndarray) -> np.ndarray:
    """From each particle to the mean of its partners along `direction`."""
    partners = partner_means(*slicer.couple(direction), slicer.y.points, len(slicer.x))
    return partners - slicer.x.points + slicer.shift
