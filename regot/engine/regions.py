"""A fit as linear equations, grouped into small regions of the source.

Noise averages out over a region, and a change does not. So regions tell which part of a scene has
stayed as it was, and how far the errors of neighbouring points go together.
"""

from typing import NamedTuple

import numpy as np

from regot.engine.correspondences import Correspondences
from regot.engine.surfaces import ToSurface

REGIONS = 200
FEWEST_REGIONS = 48  # With fewer, some part would agree by chance.
FEWEST_POINTS = 4  # In a region.
CORE, CORE_TO_SIGMA = 0.35, 2.2  # The best share of the regions, which sets what "agrees" means.
AGREES = 3.0  # In standard deviations of a region's mean.
STARTS = 160  # Enough to draw a clean set of regions when two in five have changed.
SURVIVORS = 24, 12, 6, 3, 3  # How many of them go on to each further fit.
# How many times as much must agree before the rest is left out. A sensor's warp lets any part of a
# scan fit a little better than the whole, and there the whole is the more accurate. So it takes
# more, unless the part agrees to within `PLAIN` times the scatter inside its regions.
GAIN, WARPED_GAIN, PLAIN = 1.1, 1.4, 1.6
BY_CHANCE = 2  # Regions that each free motion can bring into agreement where nothing changed.
HOLDS = 0.03  # The least share of the information on any motion that the part must keep.


class Equations(NamedTuple):
    """Each match's gap across the target's surface. The last two axes are the region and the point
    in it. A point with no match has weight 0."""

    rows: np.ndarray  # Of the source.
    places: np.ndarray  # (3, r, k)
    normals: np.ndarray  # (3, r, k), to one side within a region, or its means would cancel.
    gaps: np.ndarray
    weights: np.ndarray

    @property
    def rates(self) -> np.ndarray:
        """(TWIST, r, k): how fast each small motion closes the gaps."""
        return rates_of(self.places, self.normals)

    def means(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The regions that are mostly matched; and their rates, gaps, and the gaps' noise."""
        counts = np.count_nonzero(self.weights, axis=1)
        live = np.flatnonzero(2 * counts > self.weights.shape[1])
        shares = self.weights / self.weights.sum(axis=1, keepdims=True).clip(1e-300)
        gaps = np.einsum("ij,ij->i", shares, self.gaps)
        variances = np.einsum("ij,ij->i", shares, (self.gaps - gaps[:, None]) ** 2)
        noises = np.sqrt(variances / np.maximum(counts - 1, 1))
        return live, np.einsum("tij,ij->it", self.rates, shares)[live], gaps[live], noises[live]


def rates_of(places: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(TWIST, ...): how fast each small motion moves (3, ...) `places` along `normals`."""
    (x, y, z), (a, b, c) = places, normals
    return np.array([y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, x * a + y * b + z * c])


def equations_of(pairs: Correspondences, term: ToSurface, weights: np.ndarray | None) -> Equations:
    """Of nearest neighbours, which come in an order that keeps the source's together."""
    assert pairs.target is not None
    total, dim = pairs.moved.shape
    size = min(max(total // REGIONS, FEWEST_POINTS), total)
    shape, count = (total // size, size), total - total % size
    rows, theirs, shares = pairs.source[:count], pairs.target[:count], pairs.weights[:count]
    if weights is not None:
        shares = shares * weights[rows]
    if term.target_weights is not None:
        shares = shares * term.target_weights[theirs]
    places, normals = np.zeros((2, 3, count))
    places[:dim], normals[:] = pairs.moved[:count].T, term.target_normals.take(theirs, axis=0).T
    offsets = np.where(shares > 0, pairs.matched[:count].T - places[:dim], 0).reshape(dim, *shape)
    places, normals, shares = (
        each.reshape(*each.shape[:-1], *shape) for each in (places, normals, shares)
    )
    leading = normals[:, np.arange(shape[0]), shares.argmax(axis=1)]
    normals *= np.copysign(1, np.einsum("aij,ai->ij", normals, leading))
    gaps = np.einsum("aij,aij->ij", offsets, normals[:dim])
    return Equations(rows.reshape(shape), places, normals, gaps, shares)


def stable_rows(equations: Equations, twists: np.ndarray, known: bool = False) -> np.ndarray | None:
    """The largest part of the source that one pose fits to within the noise, if it fixes every
    motion, and if the present pose does not do about as well.

    It is least trimmed squares on the regions' means, from random starts. If the present pose is
    `known` to be near such a fit, it is the only start: two parts of a size would take turns.
    """
    live, rates, gaps, noises = equations.means()
    if len(live) < FEWEST_REGIONS:
        return None
    rates, noise, rank = rates @ twists, max(float(np.median(noises)), 1e-9), int(CORE * len(live))
    if not known and GAIN * _closeness(gaps, AGREES * PLAIN * noise).sum() > len(live):
        return None
    products = (rates[:, :, None] * rates[:, None]).reshape(len(live), -1)
    whole = products.sum(axis=0).reshape(2 * rates.shape[1:])
    ridge = (1e-6 * whole + 1e-12 * np.eye(len(whole))).ravel()

    pulls = gaps[:, None] * rates

    def misfits(normal: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The size of each region's gap, after each of a stack of fits."""
        steps = np.linalg.solve((normal + ridge).reshape(-1, *whole.shape), pull[..., None])
        return np.abs(gaps - steps[..., 0] @ rates.T)

    left = np.abs(gaps)[None]
    if not known:
        picks = np.random.default_rng(0).integers(len(live), size=(STARTS, len(whole) + 2))
        left = np.vstack([left, misfits(products[picks].sum(axis=1), pulls[picks].sum(axis=1))])
    for kept in SURVIVORS:
        cores = np.sort(left, axis=1)[:, rank, None]
        scatter = max(CORE_TO_SIGMA * cores.min(), noise)
        best = np.argsort(cores[:, 0], kind="stable")[:kept]
        shares = _closeness(left[best], np.maximum(AGREES * scatter, 2 * cores[best]))
        left = misfits(shares @ products, shares @ pulls)
    limit = AGREES * scatter
    scores = _closeness(left, limit).sum(axis=1)
    gain = 0 if known else GAIN if scatter < PLAIN * noise else WARPED_GAIN
    stable = left[scores.argmax()] < limit
    if scores.max() - BY_CHANCE * len(whole) < gain * _closeness(gaps, limit).sum():
        return None
    information = (products[stable].sum(axis=0) + ridge).reshape(whole.shape)
    if np.linalg.eigvalsh(information - HOLDS * whole)[0] < 0:
        return None
    return equations.rows[live[stable]].ravel()


def _closeness(gaps: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    return np.maximum(1 - (gaps / limit) ** 2, 0)
