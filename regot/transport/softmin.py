"""The soft minimum that every Sinkhorn step takes, at any ε, with or without a stored matrix."""

import math
from functools import partial

import numpy as np

from regot.compute.jit import inline, kernel
from regot.compute.threads import parallel_map
from regot.transport.cells import Measure
from regot.transport.pricing import JITTER, PRUNED_DIMENSIONS, all_products, contenders, padded

STORED_PAIRS = 1 << 25  # 128 MB of float32. Beyond it, each row is worked out when it is needed.
CHUNK_PAIRS = 1 << 19  # Less work than this is not worth another thread.
MOST_CHUNKS = 64  # Each holds a row of partial sums.
BLOCK = 128  # Rows that share one list of the columns that matter, where nothing is stored.
PRODUCTS_RESOLVE = 1e-8  # Above this ε, |x|² + |y|² − 2·x·y has digits enough, and is quicker.
NEGLIGIBLE_COST = 20  # In ε, above a row's least.
# A stored row spans 2⁵⁰ down to 2⁻⁶⁰, and serves while the potential stays within 25 ε of the one
# that it was made with: products then neither leave float32's range nor bring the floor into view.
HEADROOM, FLOOR = 50, -110.0
PEAK = 2.0**HEADROOM
LARGEST_DRIFT = 25.0


class SoftMin:
    """g → f, with fᵢ = −ε log Σⱼ bⱼ exp((gⱼ − |xᵢ − yⱼ|²) / ε), for clouds of about unit size."""

    def __init__(self, x: Measure, y: Measure, epsilon: float) -> None:
        self.x, self.y, self.epsilon = x, y, epsilon
        self._points, self._axes = padded(x.points), np.ascontiguousarray(padded(y.points).T)
        self._squares = np.einsum("ij,ij->i", y.points, y.points)
        self._multiplies = len(self._axes) > PRUNED_DIMENSIONS and epsilon > PRODUCTS_RESOLVE
        self._stores = len(x) * len(y) <= STORED_PAIRS
        self._matrix = np.empty((len(x) * self._stores, len(y)), np.float32)
        self._absorbed = np.full(len(y), np.inf)  # The potential that the matrix was made with.
        self._least, self._sums = np.empty((2, len(x)))
        self._chunk = (max(CHUNK_PAIRS // len(y), len(x) // MOST_CHUNKS) // BLOCK or 1) * BLOCK

    def __call__(self, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """f, and the mass that each point of y receives under the plan of f and g."""
        drift = (g - self._absorbed) / self.epsilon
        stale = not self._stores or bool(np.abs(drift).max() > LARGEST_DRIFT)
        if stale:
            heights = g + self.epsilon * np.log(self.y.weights)
            self._absorbed, self._top, drift = g, heights.max(), np.zeros(len(g))
            self._lifts = self._top - heights
        scaling = np.exp(drift).astype(np.float32)
        work = partial(self._stored_rows, stale) if self._stores else self._fresh_rows
        parts = parallel_map(partial(work, scaling), range(0, len(self.x), self._chunk))
        f = self._least - self._top - self.epsilon * np.log(self._sums)
        return f, np.sum(parts, axis=0, dtype=float) * scaling / PEAK

    def _stored_rows(self, stale: bool, scaling: np.ndarray, start: int) -> np.ndarray:
        rows = slice(start, start + self._chunk)
        return self._swept(rows, self._axes, self._lifts, scaling, self._matrix[rows], stale)

    def _fresh_rows(self, scaling: np.ndarray, start: int) -> np.ndarray:
        received = np.zeros(len(self.y), np.float32)
        heights = (self._lifts + self._squares) / 2
        margin = NEGLIGIBLE_COST * self.epsilon / 2 + JITTER * heights.max()
        for first in range(start, min(start + self._chunk, len(self.x)), BLOCK):
            rows, axes, cols = slice(first, first + BLOCK), self._axes, np.arange(len(self.y))
            if len(axes) <= PRUNED_DIMENSIONS:
                cols = contenders(self._points[rows], axes, heights, margin)
                axes = axes.take(cols, axis=1)
            row = np.empty((1, len(cols)), np.float32)
            received[cols] += self._swept(rows, axes, self._lifts[cols], scaling[cols], row, True)
        return received

    def _swept(
        self,
        rows: slice,
        axes: np.ndarray,
        lifts: np.ndarray,
        scaling: np.ndarray,
        matrix: np.ndarray,
        stale: bool,
    ) -> np.ndarray:
        received, costs = np.zeros(len(lifts), np.float32), np.empty((int(stale), len(lifts)))
        if stale and self._multiplies:
            x, y = self.x.points[rows], self.y.points
            costs, axes = all_products(-2 * x, y), axes[:0]
            costs += np.einsum("ij,ij->i", x, x)[:, None]
            costs += self._squares + lifts
        _sweep(
            self._points[rows], self.x.weights[rows], axes, lifts,
            1 / (self.epsilon * math.log(2)), scaling, costs, costs.view(np.int64),
            matrix, self._least[rows], self._sums[rows], received,
        )  # fmt: skip
        return received


@inline
def _exp2(power: np.float32) -> np.float32:
    """PEAK·2^power to float32's precision, in a form that vectorises, which libm's does not."""
    whole = np.int32(power - np.float32(0.5))
    t = (power - np.float32(whole)) * np.float32(math.log(2))
    series = np.float32(1 / 720) + t * np.float32(1 / 5040)
    series = np.float32(1 / 24) + t * (np.float32(1 / 120) + t * series)
    series = np.float32(1 / 2) + t * (np.float32(1 / 6) + t * series)
    series = np.float32(1) + t * (np.float32(1) + t * series)
    return series * np.int32((whole + 127 + HEADROOM) << 23).view(np.float32)


@kernel
def _sweep(
    points: np.ndarray,
    weights: np.ndarray,
    axes: np.ndarray,
    lifts: np.ndarray,
    rate: float,
    scaling: np.ndarray,
    costs: np.ndarray,
    cost_bits: np.ndarray,
    matrix: np.ndarray,
    least: np.ndarray,
    sums: np.ndarray,
    received: np.ndarray,
) -> None:
    """Both halves of a Sinkhorn step in one pass.

    Given `costs`, it first remakes the matrix; given `axes` too, it works out those costs.
    """
    dim, count = axes.shape
    for i in range(len(points)):
        row = i % len(matrix)
        if len(costs):
            line = i % len(costs)
            for k in range(0, dim, 3):
                p, q, s = points[i, k], points[i, k + 1], points[i, k + 2]
                for j in range(count):
                    dp, dq, ds = p - axes[k, j], q - axes[k + 1, j], s - axes[k + 2, j]
                    costs[line, j] = (
                        (costs[line, j] if k else lifts[j]) + dp * dp + dq * dq + ds * ds
                    )
            # Positive floats order as their bits do, whose minimum vectorises.
            bits = cost_bits[line, 0]
            for j in range(count):
                bits = cost_bits[line, j] if cost_bits[line, j] < bits else bits
            least[i] = lowest = np.int64(bits).view(np.float64)
            for j in range(count):
                matrix[row, j] = (lowest - costs[line, j]) * rate
            for j in range(count):  # Apart from the float64s, this runs twice as wide.
                power = matrix[row, j]
                matrix[row, j] = _exp2(power if power > np.float32(FLOOR) else np.float32(FLOOR))
        total = np.float32(0)
        for j in range(count):
            total += matrix[row, j] * scaling[j]
        sums[i] = total / PEAK
        share = np.float32(weights[i] / sums[i])
        for j in range(count):
            received[j] += share * matrix[row, j]
