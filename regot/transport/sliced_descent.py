"""Descent of SWGG on the sphere of directions.

SWGG is piecewise constant in the direction θ, so it has no gradient to follow. Its geodesic form,
2 W²(x, ν) + 2 W²(ν, y) − 4 W²(μ, ν), gains one when the middle measure μ is smoothed: repeat each
projection, add noise, sort, and average the midpoints in blocks.
"""

import numpy as np

from regot.transport.slicing import Measure, Slicer

COPIES = 4  # Of each projection. More give a steadier gradient, for a longer sort.
NOISE = 0.7  # Against the projections' spread. More smooths away more local minima, and detail.
MOST_POINTS = 2048  # Drawn afresh at each step from a larger cloud.
FIRST_STEP, LAST_STEP = 0.8, 0.02  # In tangents of the angle turned, so they have no unit.


def descend(slicer: Slicer, start: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """The directions that descent from `start` passes through, itself included."""
    count = min(max(len(slicer.x), len(slicer.y)), MOST_POINTS)
    path = [start]
    for step in np.geomspace(FIRST_STEP, LAST_STEP, steps):
        direction = path[-1]
        x, y = _resampled(slicer.x, count, rng), _resampled(slicer.y, count, rng)
        noise = rng.normal(scale=NOISE, size=(2, count, COPIES))
        gradient = smoothed_gradient(x, y, direction, noise)
        gradient -= (gradient * direction).sum() * direction
        if not (largest := np.abs(gradient).max()):
            break
        gradient /= largest
        direction = direction - step * gradient / np.sqrt((gradient**2).sum())
        path.append(direction / np.sqrt((direction**2).sum()))
    return np.array(path)


def smoothed_gradient(
    x: np.ndarray, y: np.ndarray, direction: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """The gradient of smoothed SWGG with its sorts frozen, for n equal weights a side.

    With m the sorted midpoints and s the smoothed ones, all that depends on θ is
    8 mean((s·θ)(m·θ) − (m·θ)²). `noise` is (2, n, copies), in units of the projections' spread.
    """
    count, copies = noise.shape[1:]
    # einsum throughout: the order of BLAS's long sums depends on its thread count.
    along = np.array([np.einsum("ij,j->i", cloud, direction) for cloud in (x, y)])
    orders = along.argsort(axis=1)
    noisy = along[:, :, None] + along.std() * noise
    blocks = noisy.reshape(2, -1).argsort(axis=1) // copies
    middle = np.take_along_axis(along, orders, 1).mean(axis=0)
    smooth = np.take_along_axis(along, blocks, 1).mean(axis=0).reshape(count, copies).mean(axis=1)
    gradient = np.zeros_like(direction)
    for cloud, order, block in zip((x, y), orders, blocks, strict=True):
        pull = np.bincount(block, middle.repeat(copies)) / copies
        pull[order] += smooth - 2 * middle
        gradient += np.einsum("i,ij->j", pull, cloud)
    return gradient * (4 / count)


def _resampled(measure: Measure, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` points of equal weight that stand for `measure`, at evenly spaced quantiles."""
    if len(measure) == count and not np.ptp(measure.weights):
        return measure.points
    quantiles = (np.arange(count) + rng.random()) / count
    return measure.points.take(measure.cumulative.searchsorted(quantiles), axis=0, mode="clip")
