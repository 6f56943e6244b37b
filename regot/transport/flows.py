"""Gradient flows: particles that slide towards a target cloud, down a sliced transport cost."""

from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.plan import checked_measures
from regot.transport.sliced_descent import descend
from regot.transport.slicing import DIRECTIONS, Slicer, checked_directions

# The search for a direction starts from the last one at each step of the flow, so few suffice.
DESCENT_STEPS = 10
ASCENT_STEPS = 5

# From the clouds, fresh directions and the last direction: each particle's pull, and a direction.
Pull = tuple[np.ndarray, np.ndarray]
Loss = Callable[[Slicer, np.ndarray, np.ndarray, np.random.Generator], Pull]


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
    afresh at each step. `rate` is the share of a plain translation that one step closes.
    """
    x, y, a, b = checked_measures(x, y, a, b)
    if loss not in LOSSES:
        raise RegotError(f"loss: {loss!r} is unknown; give one of {', '.join(LOSSES)}")
    if not isinstance(steps, Integral) or steps < 0:
        raise RegotError(f"steps: {steps!r} is not a count; give a whole number")
    if not isinstance(rate, Real) or not 0 < rate <= 1:
        raise RegotError(f"rate: is {rate!r}; give a share above 0 and at most 1")
    rng = np.random.default_rng(seed)

    def flow(x: np.ndarray, y: np.ndarray, direction: np.ndarray) -> Iterator[np.ndarray]:
        for _ in range(steps):
            slicer = Slicer(x, y, a, b)
            drawn = checked_directions(directions, x.shape[1], rng)
            pull, direction = LOSSES[loss](slicer, drawn, direction, rng)
            x[slicer.x.index] += rate * pull
            yield x.copy()

    return flow(x.copy(), y.copy(), checked_directions(directions, x.shape[1], rng)[0])


def _displacement(slicer: Slicer, direction: np.ndarray) -> np.ndarray:
    """From each particle to its partners: minus the gradient of SWGG, over twice its weight."""
    rows, cols, mass = slicer.couple(direction)
    partners = np.zeros_like(slicer.x.points)
    if slicer.one_to_one:
        partners[rows] = slicer.y.points.take(cols, axis=0)
    else:
        np.add.at(partners, rows, slicer.y.points[cols] * (mass / slicer.x.weights[rows])[:, None])
    return partners - slicer.x.points + slicer.shift


def _projected(slicer: Slicer, direction: np.ndarray) -> np.ndarray:
    """The same for the Wasserstein cost of the projections, which sees along the line alone."""
    return np.outer(np.einsum("ij,j->i", _displacement(slicer, direction), direction), direction)


def _swgg(slicer: Slicer, drawn: np.ndarray, last: np.ndarray, rng: np.random.Generator) -> Pull:
    direction, _ = slicer.best(drawn)
    return _displacement(slicer, direction), direction


def _swgg_gradient(
    slicer: Slicer, drawn: np.ndarray, last: np.ndarray, rng: np.random.Generator
) -> Pull:
    return _swgg(slicer, descend(slicer, last, DESCENT_STEPS, rng), last, rng)


def _pwd(slicer: Slicer, drawn: np.ndarray, last: np.ndarray, rng: np.random.Generator) -> Pull:
    return sum(_displacement(slicer, direction) for direction in drawn) / len(drawn), last


def _sliced(slicer: Slicer, drawn: np.ndarray, last: np.ndarray, rng: np.random.Generator) -> Pull:
    # A random line sees 1/d of a translation. The d directions of a basis see all of it, and so
    # does this; with fewer directions than d, a larger step would overshoot along those drawn.
    stiffness = np.linalg.norm(drawn, 2) ** 2
    return sum(_projected(slicer, direction) for direction in drawn) / stiffness, last


def _max_sliced(
    slicer: Slicer, drawn: np.ndarray, last: np.ndarray, rng: np.random.Generator
) -> Pull:
    """With the sorts frozen the projected cost is a quadratic form, so ascent is a power step."""
    direction = drawn[0]
    for _ in range(ASCENT_STEPS):
        gaps = _displacement(slicer, direction)
        along = np.einsum("ij,j->i", gaps, direction)
        ascent = np.einsum("i,ij->j", slicer.x.weights * along, gaps)
        if ascent.any():
            direction = checked_directions([ascent], len(ascent), rng)[0]
    return _projected(slicer, direction), direction


LOSSES: dict[str, Loss] = {
    "swgg": _swgg,
    "swgg-gradient": _swgg_gradient,
    "sliced": _sliced,
    "max-sliced": _max_sliced,
    "pwd": _pwd,
}
