"""Two weighted clouds made ready to be sorted along many directions, and coupled in that order."""

from numbers import Integral
from typing import Any

import numpy as np

from regot.compute.derived import Once
from regot.compute.threads import in_chunks, parallel_map, thread_count
from regot.errors import RegotError
from regot.transport.plan import checked_points
from regot.transport.sliced_kernels import (
    WIDEST_DIGIT,
    couple_in_order,
    sort_projections,
    sorted_costs,
)

DIRECTIONS = (
    100  # As in the authors' code. The time grows with it; the cost falls ever more slowly.
)

# Work is counted in coordinates read, and sorting a point takes as long as reading this many.
SORT_WORK = 20
LEAST_CHUNK_WORK = 500_000  # Below this, waking a thread costs more than it saves.
MOST_CHUNK_WORK = 40_000_000  # Bounds the orders held at once, and the wait for Ctrl-C.
LEAST_PARALLEL_SIZE = 100_000  # Coordinates, from which each cloud is prepared on its own thread.


class SortedMeasure:
    """A weighted cloud, centred, in an order that does not depend on the order that it came in.

    Ties along a direction keep that order, so equal clouds pair exactly, even on a grid.
    """

    def __init__(self, points: np.ndarray, weights: np.ndarray) -> None:
        kept = np.flatnonzero(weights)
        columns = np.array((points if len(kept) == len(points) else points[kept]).T, order="C")
        self.box_centre = (columns.min(axis=1) + columns.max(axis=1)) / 2
        columns -= self.box_centre[:, None]
        radius = np.sqrt(squares(columns.T).max())
        scale = 0.999 / radius if radius else 1.0  # Into the unit ball, with room for rounding.
        self._columns = columns * scale
        # No grid has two points level along a direction of such unrelated components.
        order = self.orders(_unit(np.sin(np.arange(1.0, len(columns) + 1) ** 2)[None]))[0]
        self.index = kept.take(order)  # The caller's row of each point.
        self.weights = weights.take(self.index)
        columns = columns.take(order, axis=1)
        self.offset = along(columns, self.weights)  # From the box to the mean.
        self._columns = columns * scale
        columns -= self.offset[:, None]
        self.points = np.array(columns.T, order="C")

    def __len__(self) -> int:
        return self._columns.shape[1]

    @Once
    def cumulative(self) -> np.ndarray:
        return self.weights.cumsum()

    def orders(self, directions: np.ndarray) -> np.ndarray:
        """(L, n): the points in rising order along each of L unit directions."""
        count = len(self)
        orders, keys = np.empty((len(directions), count), np.uint32), np.empty(count)
        spare, counts = np.empty(count, np.uint64), np.empty((2, 1 << WIDEST_DIGIT), np.uint32)
        scratch = keys, keys.view(np.uint64), spare, counts
        sort_projections(self._columns, directions, orders, *scratch, count.bit_length())
        return orders


class Slicer:
    """Couples x to y along directions. Rows and columns index the two `SortedMeasure`s."""

    def __init__(self, x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        each = parallel_map if x.size + y.size > LEAST_PARALLEL_SIZE else map
        self.x, self.y = each(lambda measure: SortedMeasure(*measure), [(x, a), (y, b)])
        self.shift = (self.y.box_centre - self.x.box_centre) + (self.y.offset - self.x.offset)
        self._a, self._b, self._total = self.x.weights, self.y.weights, 1.0
        n, m = len(self.x), len(self.y)
        uniform = np.ptp(self._a) == np.ptp(self._b) == 0
        self.one_to_one = bool(uniform and n == m)
        if uniform and n != m:  # Whole numbers of a power of two subtract exactly: no slivers.
            unit = 0.5 ** (n * m).bit_length()
            self._a, self._b, self._total = np.full(n, m * unit), np.full(m, n * unit), n * m * unit

    def costs(
        self,
        directions: np.ndarray,
        turn: np.ndarray | None = None,
        y_orders: np.ndarray | None = None,
    ) -> np.ndarray:
        """The cost between the centred clouds for each direction; only the least is exact.

        x is first turned, and perhaps scaled, by the matrix `turn`. `y_orders` holds y's orders
        along the first directions, if they are known.
        """
        x = self.x.points if turn is None else self.x.points @ turn.T
        x_directions = directions if turn is None else _unit(directions @ turn)
        costs, best = np.empty(len(directions)), np.full(1, np.inf)

        def search(start: int, stop: int) -> None:
            if y_orders is not None and stop <= len(y_orders):
                known = y_orders[start:stop]
            else:
                known = self.y.orders(directions[start:stop])
            orders = self.x.orders(x_directions[start:stop]), known
            measures = x, self.y.points, self._a, self._b
            sorted_costs(*measures, *orders, *self._room(), best, costs[start:stop])

        in_chunks(search, len(directions), self.chunk_size(len(directions)))
        return costs / self._total

    def chunk_size(self, directions: int) -> int:
        """How many directions one call takes. No result depends on it."""
        work = (len(self.x) + len(self.y)) * (len(self.shift) + SORT_WORK)
        share = max(-(-directions // (2 * thread_count())), LEAST_CHUNK_WORK // work)
        return max(min(share, MOST_CHUNK_WORK // work), 1)

    def couple(
        self, direction: np.ndarray, turn: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and masses of the plan along one direction."""
        line = direction[None]
        x_order = self.x.orders(line if turn is None else _unit(line @ turn))[0]
        y_order = self.y.orders(line)[0]
        if self.one_to_one:
            return x_order, y_order, self._a
        rows, cols, mass = self._room()
        size = couple_in_order(x_order, y_order, self._a, self._b, rows, cols, mass)
        return rows[:size], cols[:size], mass[:size] / self._total

    def best(self, directions: np.ndarray) -> tuple[np.ndarray, float]:
        """The cheapest of `directions`, and its cost between the centred clouds."""
        costs = self.costs(directions)
        return directions[costs.argmin()].copy(), float(costs.min())

    def _room(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = 0 if self.one_to_one else len(self.x) + len(self.y)
        return np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size)


def checked_directions(directions: Any, dim: int, rng: np.random.Generator) -> np.ndarray:
    """(L, dim) unit rows: those given, or a count of them drawn uniformly."""
    if isinstance(directions, Integral):
        if directions < 1:
            raise RegotError(f"directions: is {directions}; give a count of 1 or more")
        return _unit(rng.normal(size=(int(directions), dim)))
    directions = checked_points(directions, "directions")
    if directions.shape[1] != dim:
        raise RegotError(f"directions: has {directions.shape[1]} components; the points need {dim}")
    largest = np.abs(directions).max(axis=1, keepdims=True)
    if not largest.all():
        raise RegotError("directions: holds a zero vector, which points nowhere; drop it")
    return _unit(directions / largest)


def partner_means(
    rows: np.ndarray, cols: np.ndarray, mass: np.ndarray, values: np.ndarray, count: int
) -> np.ndarray:
    """For each of `count` rows, the mean of its partners' `values`; NaN if it has none.

    A row's entries lie side by side, as they do in a plan made by sorting.
    """
    means, partners = np.full((count, *values.shape[1:]), np.nan), values.take(cols, axis=0)
    changes = rows[1:] != rows[:-1]
    if changes.all():
        means[rows] = partners
    else:
        starts = np.append(0, np.flatnonzero(changes) + 1)
        sums = np.add.reduceat(partners.T * mass, starts, axis=-1)
        means[rows[starts]] = (sums / np.add.reduceat(mass, starts)).T
    return means


def along(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """`points @ direction`, without BLAS, whose long sums depend on its thread count."""
    return np.einsum("ij,j->i", points, direction)


def squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(squares(rows))[:, None]
