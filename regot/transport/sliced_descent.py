"""Descent of SWGG on the sphere of directions.

SWGG is piecewise constant in the direction θ, so it has no gradient to follow. Its geodesic form,
2 W²(x, ν) + 2 W²(ν, y) − 4 W²(μ, ν), gains one when the middle measure μ is smoothed: repeat each
projection, add noise, sort, and average the midpoints in blocks.
"""

import numpy as np

from regot.transport.slicing import Slicer, SortedMeasure, along

COPIES = 4  # Of each projection. More give a steadier gradient, for a longer sort.
NOISE = 0.7  # Against the projections' spread. More smooths away more local minima, and detail.
MOST_POINTS = 2048  # Drawn afresh at each step from a larger cloud.
FIRST_STEP, LAST_STEP = 0.8, 0.02  # In tangents of the angle turned, so they have no unit.
LEAST_TANGENT = 1e-12  # A smaller share of the gradient is rounding, and points nowhere.


def descend(slicer: Slicer, start: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """The directions that descent from `start` passes through, itself included."""
    count = min(max(len(slicer.x), len(slicer.y)), MOST_POINTS)
    path = [start]
    for step in np.geomspace(FIRST_STEP, LAST_STEP, steps):
        x, y = _resampled(slicer.x, count, rng), _resampled(slicer.y, count, rng)
        noise = rng.normal(scale=NOISE, size=(2, count, COPIES))
        path.append(turned(path[-1], -smoothed_gradient(x, y, path[-1], noise), step))
    return np.array(path)


def turned(direction: np.ndarray, towards: np.ndarray, step: float) -> np.ndarray:
    """The unit `direction`, turned `towards` a vector by the angle whose tangent is `step`."""
    tangent = towards - (towards * direction).sum() * direction
    largest = np.abs(tangent).max()
    if largest <= LEAST_TANGENT * np.abs(towards).max():
        return direction
    tangent /= largest  # Its squares might overflow.
    direction = direction + step * tangent / np.sqrt((tangent**2).sum())
    return direction / np.sqrt((direction**2).sum())


def smoothed_gradient(
    x: np.ndarray, y: np.ndarray, direction: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """The gradient of smoothed SWGG with its sorts frozen, for n equal weights a side.

    With m the sorted midpoints and s the smoothed ones, all that depends on θ is
    8 mean((s·θ)(m·θ) − (m·θ)²). `noise` is (2, n, copies), in units of the projections' spread.
    """
    count, copies = noise.shape[1:]
    projected = np.array([along(x, direction), along(y, direction)])
    orders = projected.argsort(axis=1)
    noisy = projected[:, :, None] + projected.std() * noise
    blocks = noisy.reshape(2, -1).argsort(axis=1) // copies
    middle = np.take_along_axis(projected, orders, 1).mean(axis=0)
    smooth = np.take_along_axis(projected, blocks, 1).reshape(2, count, -1).mean(axis=(0, 2))
    gradient = np.zeros_like(direction)
    for cloud, order, block in zip((x, y), orders, blocks, strict=True):
        pull = np.bincount(block, middle.repeat(copies)) / copies
        pull[order] += smooth - 2 * middle
        gradient += along(cloud.T, pull)
    return gradient * (4 / count)


def _resampled(measure: SortedMeasure, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` points of equal weight that stand for `measure`, at evenly spaced quantiles."""
    if len(measure) == count and not np.ptp(measure.weights):
        return measure.points
    quantiles = (np.arange(count) + rng.random()) / count
    return measure.points.take(measure.cumulative.searchsorted(quantiles), axis=0, mode="clip")
