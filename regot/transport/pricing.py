"""Each point's cheapest partners under the costs heightⱼ − xᵢ·yⱼ, without looking at most pairs."""

import numpy as np

from regot.compute.derived import Once
from regot.compute.jit import inline, kernel
from regot.compute.threads import parallel_map

QUANTA = float(1 << 51)  # Integer costs count this many to 1, the largest that a product may be.
# A row gets its best partner from each class of columns modulo this. Neighbouring columns differ
# in class, so these are about its best few, and finding them needs no branch.
LANES = 8
LEAF = 32  # Rows that share one list of contenders.
BRANCH = 1024  # Rows whose leaves draw their contenders from one list, on one thread.
PRUNED_DIMENSIONS = 6  # In more, a box excludes nothing, and products are worth storing.
STORED_PAIRS = 1 << 24  # 128 MB.
CHUNK_PAIRS = 1 << 19  # Products that one thread takes at a time, where nothing is pruned.
# Without a tie-break of their own, all the copies of a point would propose the same partners.
JITTER = 8 / QUANTA
_JITTERS = np.arange(2 * BRANCH) ** 3 % 1021 * (JITTER / 1021)


class PackedPoints:
    """Points in spatial order and in the unit ball, with the copies that the kernels read."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points

    def __len__(self) -> int:
        return len(self.points)

    @Once
    def axes(self) -> np.ndarray:
        return np.ascontiguousarray(padded(self.points).T)

    @Once
    def boxes(self) -> np.ndarray:
        """The lowest and highest corner of each leaf."""
        starts = np.arange(0, len(self), LEAF)
        boxes = np.empty((len(starts), 2, len(self.axes)))
        np.minimum.reduceat(self.axes.T, starts, out=boxes[:, 0])
        np.maximum.reduceat(self.axes.T, starts, out=boxes[:, 1])
        return boxes


class Pricer:
    """Offers partners among `y` to every point of `x`, the very best among them."""

    def __init__(self, x: PackedPoints, y: PackedPoints) -> None:
        self.x, self.y = x, y
        self._prunes = x.points.shape[1] <= PRUNED_DIMENSIONS
        self._size = BRANCH if self._prunes else min(max(CHUNK_PAIRS // len(y), LEAF), BRANCH)
        self._stored: dict[int, np.ndarray] = {}

    def __call__(self, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's partners, (LANES, n), and its least cost. An empty lane offers column 0."""
        values, partners = np.full((LANES, len(self.x)), np.inf), np.zeros((LANES, len(self.x)))
        search = self._search_contenders if self._prunes else self._search_all
        starts = range(0, len(self.x), self._size)
        parallel_map(lambda start: search(start, heights, values, partners), starts)
        return partners.astype(np.uint32), values.min(axis=0)

    def _search_contenders(self, start: int, heights: np.ndarray, *found: np.ndarray) -> None:
        boxes = self.x.boxes[start // LEAF : (start + BRANCH) // LEAF]
        axes, columns = self.y.axes, np.arange(len(self.y))
        if len(self.x) > BRANCH:
            columns = contenders(boxes.reshape(-1, len(axes)), axes, heights, JITTER)
            axes, heights = axes.take(columns, axis=1), heights[columns]
        scratch = np.empty((1, LEAF)), np.empty(len(columns)), np.empty_like(columns)
        _search_leaves(
            start, boxes, self.x.axes, axes, heights, columns, _JITTERS, *scratch, *found
        )

    def _search_all(self, start: int, heights: np.ndarray, *found: np.ndarray) -> None:
        products = self._stored.get(start)
        if products is None:
            products = all_products(self.y.points, self.x.points[start : start + self._size])
            if len(self.x) * len(self.y) <= STORED_PAIRS:
                self._stored[start] = products
        _search_products(start, products, heights, _JITTERS, *found)


def padded(points: np.ndarray) -> np.ndarray:
    """With axes of zeros added, for kernels that take three axes at a time."""
    missing = -points.shape[1] % 3
    return np.hstack([points, np.zeros((len(points), missing))]) if missing else points


def contenders(
    points: np.ndarray, axes: np.ndarray, heights: np.ndarray, margin: float
) -> np.ndarray:
    """The j whose heightⱼ − x·yⱼ may be within `margin` of the least, for x in the points' box."""
    box, kept = np.array([points.min(axis=0), points.max(axis=0)]), np.empty(len(heights), np.int64)
    return kept[: _filter(box, axes, heights, margin, np.empty(len(heights)), kept)]


def all_products(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x @ y.T. BLAS's last bits, which break ties, may change with its thread count."""
    products = np.empty((len(x), len(y)))
    size = max((1 << 30) // y.size, 4)  # A call stays short enough for Ctrl-C.
    for start in range(0, len(x), size):
        _multiply(x[start : start + size], y, products[start : start + size])
    return products


def pair_costs(x: PackedPoints, y: PackedPoints, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """−x·y in quanta, for each pair."""
    costs = np.empty(len(rows), np.int64)
    _pair_costs(x.points, y.points, rows, cols, costs)
    return costs


@kernel
def _pair_costs(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, cols: np.ndarray, costs: np.ndarray
) -> None:
    for pair in range(len(rows)):
        product = 0.0
        for k in range(x.shape[1]):
            product += x[rows[pair], k] * y[cols[pair], k]
        costs[pair] = -product * QUANTA


@kernel
def _filter(
    box: np.ndarray,
    axes: np.ndarray,
    heights: np.ndarray,
    margin: float,
    bounds: np.ndarray,
    kept: np.ndarray,
) -> int:
    """Set each column against the best at the box's centre, in the corner that favours it most."""
    dim, count = axes.shape
    for j in range(count):
        bounds[j] = heights[j]
    for k in range(dim):
        centre = (box[0, k] + box[1, k]) / 2
        for j in range(count):
            bounds[j] -= centre * axes[k, j]
    best, least = 0, bounds[0]
    for j in range(count):
        if bounds[j] < least:
            best, least = j, bounds[j]
    for k in range(dim):
        reach, there = (box[1, k] - box[0, k]) / 2, axes[k, best]
        for j in range(count):
            bounds[j] -= reach * abs(axes[k, j] - there)
    found = 0
    for j in range(count):
        kept[found] = j
        found += bounds[j] <= least + margin
    return found


@inline
def _offer(
    start: int,
    width: int,
    column: int,
    height: float,
    products: np.ndarray,
    slot: int,
    jitters: np.ndarray,
    values: np.ndarray,
    partners: np.ndarray,
) -> None:
    """Offer one column to `width` rows."""
    lane, offset = column & (LANES - 1), np.uint64((column * 40503 + start * 389) >> 4 & BRANCH - 1)
    zero = 0.0 * height  # Storing back just what was read compiles to a masked store: 4× slower.
    for r in range(np.uint64(width)):
        row = np.uint64(start) + r
        value = height + jitters[offset + r] - products[slot, r]
        old, partner = values[lane, row] + zero, partners[lane, row] + zero
        values[lane, row] = value if value < old else old
        partners[lane, row] = float(column) if value < old else partner


@kernel
def _search_leaves(
    first: int,
    boxes: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    heights: np.ndarray,
    columns: np.ndarray,
    jitters: np.ndarray,
    products: np.ndarray,
    bounds: np.ndarray,
    kept: np.ndarray,
    values: np.ndarray,
    partners: np.ndarray,
) -> None:
    for leaf in range(len(boxes)):
        start = first + leaf * LEAF
        width = x.shape[1] - start if x.shape[1] - start < LEAF else products.shape[1]
        for place in range(_filter(boxes[leaf], y, heights, JITTER, bounds, kept)):
            j = kept[place]
            for k in range(0, len(y), 3):
                p, q, s = y[k, j], y[k + 1, j], y[k + 2, j]
                for r in range(np.uint64(width)):
                    row = np.uint64(start) + r
                    part = x[k, row] * p + x[k + 1, row] * q + x[k + 2, row] * s
                    products[0, r] = products[0, r] + part if k else part
            _offer(start, width, columns[j], heights[j], products, 0, jitters, values, partners)


@kernel
def _search_products(
    start: int,
    products: np.ndarray,
    heights: np.ndarray,
    jitters: np.ndarray,
    values: np.ndarray,
    partners: np.ndarray,
) -> None:
    for j in range(len(heights)):
        _offer(start, products.shape[1], j, heights[j], products, j, jitters, values, partners)


@kernel
def _multiply(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """In tiles of 3 × 3 sums, which stay in registers. Past an edge, a tile repeats a row."""
    n, m = out.shape
    for i0 in range(0, n, 3):
        i1, i2 = (i0 + 1) % n, (i0 + 2) % n
        for j0 in range(0, m, 3):
            j1, j2 = j0 + 1 if j0 + 1 < m else j0, j0 + 2 if j0 + 2 < m else j0
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = 0.0
            for k in range(x.shape[1]):
                a, b, c, p, q, s = x[i0, k], x[i1, k], x[i2, k], y[j0, k], y[j1, k], y[j2, k]
                a0, a1, a2 = a0 + a * p, a1 + a * q, a2 + a * s
                b0, b1, b2 = b0 + b * p, b1 + b * q, b2 + b * s
                c0, c1, c2 = c0 + c * p, c1 + c * q, c2 + c * s
            out[i0, j0], out[i0, j1], out[i0, j2] = a0, a1, a2
            out[i1, j0], out[i1, j1], out[i1, j2] = b0, b1, b2
            out[i2, j0], out[i2, j1], out[i2, j2] = c0, c1, c2
