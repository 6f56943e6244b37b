"""Matches between two sets of descriptors, by entropic transport.

Nearest neighbours pile their matches on a few typical descriptors. Transport gives each descriptor
one unit of mass, so a match is heavy only if neither end has anywhere else to go.
"""

import numpy as np

from regot.compute.jit import inline, kernel
from regot.compute.lanes import WIDTH, Lanes, label, load, most, pick, spread, store
from regot.compute.threads import in_chunks, quiet_blas

KEPT = 32  # Principal directions of the descriptors. The others cost time and hold mostly noise.
RIDGE = 0.6  # Of the mean variance. Less blows up noise; more leaves flatness to rule.
POOLED = 512  # Descriptors of each scan from which the whitening is estimated.
SQUARINGS = 4  # The Gibbs kernel is ((1 + cos) / 2) ** 16, close to exp((cos − 1) / ε) at ε = 1/8.
ROWS = 4  # Multiplied at once, so that each column is loaded once for all of them.
CHUNK = 512


def whitened(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sets as (n, KEPT) unit vectors, in which what is common in these scans counts little."""
    pool = np.vstack([each[:: -(-len(each) // POOLED)] for each in (source, target)])
    mean = pool.mean(axis=0)
    pool -= mean
    # Not BLAS, whose own threads would compete with the pool and change the last bits.
    covariance = _product(np.ascontiguousarray(pool.T), pool) / len(pool)
    with quiet_blas():
        variances, axes = np.linalg.eigh(covariance.astype(float))
    scales = (variances[-KEPT:] + RIDGE * variances.mean() + 1e-12) ** -0.5
    basis = np.ascontiguousarray(axes[:, -KEPT:] * scales, np.float32)

    def project(descriptors: np.ndarray) -> np.ndarray:
        codes = _product(descriptors - mean, basis)
        codes /= np.sqrt(np.einsum("ij,ij->i", codes, codes)).clip(1e-9)[:, None]
        return codes

    return project(source), project(target)


def transport_matches(
    source: np.ndarray, target: np.ndarray, limit: int, stride: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of two sets of `whitened` descriptors: at most `limit` pairs, the heaviest first.

    They are the heaviest entries of each row and column of the plan after one Sinkhorn iteration.
    More iterations find no more poses, and would need the n×m matrix, which is never held.
    Of the larger set, only every `stride`th row takes part.
    """
    if stride > 1:
        own, theirs = (stride, 1) if len(source) >= len(target) else (1, stride)
        rows, cols = transport_matches(source[::own].copy(), target[::theirs], limit)
        return rows * own, cols * theirs
    n, m = len(source), len(target)
    blocks = np.zeros((-(-m // WIDTH), WIDTH, KEPT), np.float32)
    blocks.reshape(-1, KEPT)[:m] = target
    columns = np.ascontiguousarray(blocks.transpose(0, 2, 1)).reshape(-1, WIDTH)
    real = (np.arange(len(blocks) * WIDTH) < m).astype(np.float32).reshape(-1, WIDTH)
    # Each row's heaviest entry in each lane: scaling the columns will choose among these.
    shortlist, listed = np.zeros((n, WIDTH), np.float32), np.zeros((n, WIDTH), np.int32)

    def sweep(start: int, stop: int) -> tuple[np.ndarray, ...]:
        sums, heaviest = np.zeros((2, *real.shape), np.float32)
        senders = np.zeros(real.shape, np.int32)
        _scale_rows(start, stop, source, columns, real, shortlist, listed, sums, heaviest, senders)
        return sums.ravel(), heaviest.ravel()[:m], senders.ravel()[:m]

    sums, heaviest, senders = map(
        np.array, zip(*in_chunks(sweep, n, max(CHUNK, n // 16)), strict=True)
    )
    received = sums.sum(axis=0).clip(1e-30)
    listed = listed * WIDTH + np.arange(WIDTH)
    shortlist /= received[listed]
    best = np.arange(n), shortlist.argmax(axis=1)
    ahead, behind = listed[best], senders[heaviest.argmax(axis=0), np.arange(m)]
    others = np.flatnonzero(ahead[behind] != np.arange(m))
    rows, cols = np.append(np.arange(n), behind[others]), np.append(ahead, others)
    mass = np.append(shortlist[best], heaviest.max(axis=0)[others] / received[others])
    order = np.argsort(-mass, kind="stable")[:limit]
    return rows[order], cols[order]


@kernel
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`, where the width of `right` is a multiple of twice WIDTH."""
    result = np.empty((len(left), right.shape[1]), np.float32)
    for i in range(np.uint64(len(left))):
        for j in range(0, right.shape[1], 2 * WIDTH):
            low = high = spread(0)
            for k in range(np.uint64(len(right))):
                low += load(right, k, j) * left[i, k]
                high += load(right, k, j + WIDTH) * left[i, k]
            store(result, i, j, low)
            store(result, i, j + WIDTH, high)
    return result


@inline
def _gibbs(cos: Lanes) -> Lanes:
    value = most(cos * 0.5 + 0.5, 0.1)  # Clear of denormal numbers, which are slow.
    for _ in range(SQUARINGS):
        value = value * value
    return value


@kernel
def _scale_rows(
    start: int,
    stop: int,
    rows: np.ndarray,
    columns: np.ndarray,
    real: np.ndarray,
    shortlist: np.ndarray,
    listed: np.ndarray,
    sums: np.ndarray,
    heaviest: np.ndarray,
    senders: np.ndarray,
) -> None:
    """Scale each row of the Gibbs kernel to a mass of 1; keep column sums and the heavy entries."""
    blocks = np.uint64(len(real))
    strip, totals = (
        np.empty((len(real), ROWS * WIDTH), np.float32),
        np.empty((1, WIDTH), np.float32),
    )
    for first in range(start, stop, ROWS):
        a, last = np.uint64(first), np.uint64(stop - 1)
        b = a + np.uint64(a < last)
        c = b + np.uint64(b < last)
        d = c + np.uint64(c < last)
        for block in range(blocks):
            cos_a = cos_b = cos_c = cos_d = spread(0)
            for k in range(np.uint64(KEPT)):
                column = load(columns, block * np.uint64(KEPT) + k, 0)
                cos_a, cos_b = cos_a + column * rows[a, k], cos_b + column * rows[b, k]
                cos_c, cos_d = cos_c + column * rows[c, k], cos_d + column * rows[d, k]
            live = load(real, block, 0)
            store(strip, block, 0, _gibbs(cos_a) * live)
            store(strip, block, WIDTH, _gibbs(cos_b) * live)
            store(strip, block, 2 * WIDTH, _gibbs(cos_c) * live)
            store(strip, block, 3 * WIDTH, _gibbs(cos_d) * live)
        for i in range(first, first + ROWS if first + ROWS < stop else stop):
            at = (i - first) * WIDTH
            total = best = where = spread(0)
            for block in range(blocks):
                value = load(strip, block, at)
                total, where = total + value, pick(best < value, label(block), where)
                best = most(best, value)
            store(totals, 0, 0, total)
            mass = np.float32(0)
            for lane in range(WIDTH):
                mass += totals[0, lane]
            scale = spread(1 / mass)
            store(shortlist, i, 0, best * scale)
            store(listed, i, 0, where)
            for block in range(blocks):
                value, held = load(strip, block, at) * scale, load(heaviest, block, 0)
                store(sums, block, 0, load(sums, block, 0) + value)
                store(senders, block, 0, pick(held < value, label(i), load(senders, block, 0)))
                store(heaviest, block, 0, most(held, value))
