"""The kernels of sliced transport: sort along directions, couple in order, add up the cost.

A point is sorted as one 64-bit word, its projection in fixed point above its index. Two radix
passes over the top bits leave the words almost in order, and insertion finishes: three times the
speed of NumPy's vectorised sort of the same words. Indices are unsigned, which spares numba's test
for negative ones.
"""

import numpy as np
from numba import uint64

from regot.compute.jit import inline, kernel, strict_kernel

WIDEST_DIGIT = 12  # Bits per radix pass. Wider digits save passes, and fall out of the cache.
SPARE_BITS = 5  # Radix bits beyond log2(n): they trade longer counting for fewer insertions.
MOVES_PER_POINT = 4  # Past this many insertion moves, a radix sort of the whole key is cheaper.
COST_BLOCK = 256  # Pairs added up between two looks at the best cost so far.


@kernel
def _radix_sort(words: np.ndarray, spare: np.ndarray, counts: np.ndarray, top_bits: int) -> None:
    """Stably sort `words` by at least their `top_bits`, two digits at a time."""
    rounds = (top_bits + 2 * WIDEST_DIGIT - 1) // (2 * WIDEST_DIGIT)
    bits = min((top_bits + 2 * rounds - 1) // (2 * rounds), 32 // rounds)
    mask = uint64((1 << bits) - 1)
    for remaining in range(rounds, 0, -1):
        low = uint64(64 - 2 * bits * remaining)
        high = low + uint64(bits)
        for digit in range(1 << bits):
            counts[0, digit] = counts[1, digit] = 0
        for i in range(len(words)):
            word = words[i]
            counts[0, (word >> low) & mask] += 1
            counts[1, (word >> high) & mask] += 1
        low_total = high_total = 0
        for digit in range(1 << bits):
            counts[0, digit], low_total = low_total, low_total + counts[0, digit]
            counts[1, digit], high_total = high_total, high_total + counts[1, digit]
        for i in range(len(words)):
            word = words[i]
            place = counts[0, (word >> low) & mask]
            counts[0, (word >> low) & mask] = place + 1
            spare[place] = word
        for i in range(len(words)):
            word = spare[i]
            place = counts[1, (word >> high) & mask]
            counts[1, (word >> high) & mask] = place + 1
            words[place] = word


@inline
def _insertion_sort(words: np.ndarray) -> bool:
    """Finish the sort, or give up where points crowd into a small part of the range."""
    moves, one = MOVES_PER_POINT * len(words), uint64(1)
    largest = words[0]
    for i in range(len(words)):
        word = words[i]
        if word >= largest:
            largest = word
            continue
        place = uint64(i)
        while place > 0 and words[place - one] > word:
            words[place] = words[place - one]
            place -= one
            moves -= 1
        words[place] = word
        if moves < 0:
            return False
    return True


@strict_kernel
def sort_projections(
    columns: np.ndarray,
    directions: np.ndarray,
    orders: np.ndarray,
    keys: np.ndarray,
    words: np.ndarray,
    spare: np.ndarray,
    counts: np.ndarray,
    index_bits: int,
) -> None:
    """Fill `orders[k]` with the order of the points along `directions[k]`; ties keep theirs.

    `columns` is (d, n), inside the unit ball. `keys` and `words` are one buffer, as float64 and
    uint64: a projection plus 3 lies in [2, 4), where its mantissa is its fixed-point value.
    """
    dim, count = columns.shape
    crowded = False  # Points that crowd along one direction do so along most.
    index_mask = uint64((1 << index_bits) - 1)
    for k in range(len(directions)):
        for i in range(count):
            keys[i] = 3.0
        for axis in range(0, dim - 2, 3):  # Three axes a pass: the time goes to loads and stores.
            u, v, w = directions[k, axis], directions[k, axis + 1], directions[k, axis + 2]
            for i in range(count):
                keys[i] += (
                    u * columns[axis, i] + v * columns[axis + 1, i] + w * columns[axis + 2, i]
                )
        for axis in range(dim - dim % 3, dim):
            component = directions[k, axis]
            for i in range(count):
                keys[i] += component * columns[axis, i]
        for i in range(count):
            words[i] = (words[i] << uint64(12)) & ~index_mask | uint64(i)
        if not crowded:
            _radix_sort(words, spare, counts, index_bits + SPARE_BITS)
            crowded = not _insertion_sort(words)
        if crowded:
            _radix_sort(words, spare, counts, 64 - index_bits)
        for i in range(count):
            orders[k, i] = words[i] & index_mask


@strict_kernel
def couple_in_order(
    x_order: np.ndarray,
    y_order: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    mass: np.ndarray,
) -> np.uint64:
    """Write the plan that fills each y from the first x with mass left; return its length."""
    one = uint64(1)
    i = j = size = uint64(0)
    supply, demand = a[x_order[0]], b[y_order[0]]
    while True:
        moved = min(supply, demand)
        rows[size], cols[size], mass[size] = x_order[i], y_order[j], moved
        size += one
        supply -= moved
        demand -= moved
        if supply == 0:
            i += one
            if i == len(x_order):
                return size
            supply = a[x_order[i]]
        if demand == 0:
            j += one
            if j == len(y_order):
                return size
            demand = b[y_order[j]]


@kernel
def _plan_cost(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, cols: np.ndarray, mass: np.ndarray, bound: float
) -> float:
    """Σ mass |x[rows] − y[cols]|², or some part of that sum which is already above `bound`."""
    total = 0.0
    for start in range(0, len(rows), COST_BLOCK):
        block = range(uint64(start), uint64(min(start + COST_BLOCK, len(rows))))
        if x.shape[1] == 3:  # Written out: setting up a vector loop costs more than three terms.
            for k in block:
                i, j = rows[k], cols[k]
                dx, dy, dz = x[i, 0] - y[j, 0], x[i, 1] - y[j, 1], x[i, 2] - y[j, 2]
                total += mass[k] * (dx * dx + dy * dy + dz * dz)
        else:
            for k in block:
                i, j, square = rows[k], cols[k], 0.0
                for axis in range(x.shape[1]):
                    gap = x[i, axis] - y[j, axis]
                    square += gap * gap
                total += mass[k] * square
        if total > bound:
            break
    return total


@kernel
def sorted_costs(
    x: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    x_orders: np.ndarray,
    y_orders: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    mass: np.ndarray,
    best: np.ndarray,
    costs: np.ndarray,
) -> None:
    """The cost of each pair of orders, abandoned once above `best[0]`, which threads share.

    A race on `best` only loosens the bound, so the least cost is always added up in full.
    `rows`, `cols` and `mass` are room for a plan, and empty if the plans are permutations.
    """
    for k in range(len(costs)):
        sources, targets, moved = x_orders[k], y_orders[k], a
        if len(rows):
            size = couple_in_order(sources, targets, a, b, rows, cols, mass)
            sources, targets, moved = rows[:size], cols[:size], mass
        costs[k] = _plan_cost(x, y, sources, targets, moved, best[0])
        if costs[k] < best[0]:
            best[0] = costs[k]
