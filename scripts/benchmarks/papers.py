"""min-SWGG beside NumPy, and HD-Gaussian transport beside POT."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import ot
from benchmarks.measure import Row, timed

from regot.transport import HDGaussian, min_swgg

DIRECTIONS = 100
DIM = 5
LARGEST_DENSE = 3000  # POT's p×p matrices take minutes beyond this.
SHAPES = {
    "": lambda points: points,
    "flat": lambda points: points * [1, 1, 0],
    "collinear": lambda points: points[:, :1] * [1, 2, 3],
    "duplicated": lambda points: points.round(),
    "uneven": lambda points: points**5,
    "one far stray": lambda points: np.vstack([points[1:], [1e6, 0, 0]]),
}


def rows(quick: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    min_swgg(*rng.random((2, 9, 3)))  # Compiles.
    sizes = [(500, 2), (3000, 3), (50_000, 3), (1000, 200)]
    for n, dim in sizes if quick else [*sizes, (50_000, 2), (150_000, 3), (1_000_000, 3)]:
        yield _sliced(n, dim, "", rng)
    for shape in filter(None, SHAPES):
        yield _sliced(5000 if quick else 50_000, 3, shape, rng)
    yield _weighted(5000 if quick else 50_000, rng)
    yield _descent(rng)
    sizes = [(50, 100), (100, 600), (50_000, 50)]
    for n, p in sizes if quick else [*sizes, (100, 1500), (1500, 1500), (50, 200_000)]:
        yield _gaussian(n, p, rng)


def _numpy_cost(x: np.ndarray, y: np.ndarray, directions: np.ndarray) -> float:
    def cost(direction: np.ndarray) -> float:
        gaps = x.take((x @ direction).argsort(), axis=0) - y.take((y @ direction).argsort(), axis=0)
        return np.vdot(gaps, gaps) / len(x)

    return min(map(cost, directions))


def _numpy_weighted_cost(
    x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray, direction: np.ndarray
) -> float:
    orders = (x @ direction).argsort(), (y @ direction).argsort()
    ends = a[orders[0]].cumsum(), b[orders[1]].cumsum()
    cuts = np.sort(np.concatenate(ends))
    sources, targets = (
        cloud.take(order.take(end.searchsorted(cuts), mode="clip"), axis=0)
        for cloud, order, end in zip((x, y), orders, ends, strict=True)
    )
    gaps = sources - targets
    return np.diff(cuts, prepend=0) @ np.einsum("ij,ij->i", gaps, gaps)


def _sliced(n: int, dim: int, shape: str, rng: np.random.Generator) -> Row:
    x, y = (SHAPES[shape](rng.normal(size=(n, dim)) * rng.uniform(1, 3, dim)) for _ in "xy")
    directions = rng.normal(size=(DIRECTIONS, dim))
    plan, seconds = timed(partial(min_swgg, x, y, directions=directions))
    cost, peer = timed(partial(_numpy_cost, x, y, directions))
    job = ", ".join(filter(None, ["min-SWGG", shape]))
    return Row(job, f"{n:,} in {dim}-D", seconds, "NumPy", peer, _agreement(plan.cost, cost))


def _weighted(n: int, rng: np.random.Generator) -> Row:
    x, y, directions = (rng.normal(size=(count, 3)) for count in (n, n // 2, DIRECTIONS))
    measures = x, y, rng.dirichlet(np.ones(len(x))), rng.dirichlet(np.ones(len(y)))
    plan, seconds = timed(partial(min_swgg, *measures, directions))
    cost, peer = timed(lambda: min(_numpy_weighted_cost(*measures, line) for line in directions))
    size = f"{n:,} to {n // 2:,} in 3-D"
    return Row("min-SWGG, weighted", size, seconds, "NumPy", peer, _agreement(plan.cost, cost))


def _descent(rng: np.random.Generator) -> Row:
    axis = np.eye(1, 200)
    x, y = rng.normal(size=(2, 1000, 200)) * (1 + 7 * axis)
    plan, seconds = timed(partial(min_swgg, x, y, method="gradient"))
    cost, peer = timed(partial(_numpy_cost, x, y, rng.normal(size=(10 * DIRECTIONS, 200))))
    best = _numpy_cost(x, y, axis)
    note = f"{plan.cost / best:.3f}× the cost along the true axis, against {cost / best:.3f}×"
    peer_name = f"NumPy, {10 * DIRECTIONS:,} random directions"
    return Row("min-SWGG by descent", "1,000 in 200-D", seconds, peer_name, peer, note)


def _gaussian(n: int, p: int, rng: np.random.Generator) -> Row:
    axes = (np.linalg.qr(rng.normal(size=(p, DIM)))[0] for _ in "xy")
    x, y = (HDGaussian(np.zeros(p), u, np.full(DIM, p / 10), 0.4).sample(n, rng) for u in axes)

    def with_pot() -> np.ndarray:
        matrix, shift = ot.gaussian.empirical_bures_wasserstein_mapping_hd(x, y, DIM)
        return x @ matrix + shift

    mapped, seconds = timed(lambda: HDGaussian.fit(x, DIM).monge_map(HDGaussian.fit(y, DIM))(x))
    row = partial(Row, "HD-Gaussian fit and map", f"{n:,} in {p:,}-D", seconds)
    if p > LARGEST_DENSE:
        return row(note=f"one p×p matrix, as in POT, would take {8e-9 * p * p:.0f} GB")
    expected, peer = timed(with_pot)
    return row("POT", peer, f"maps differ by {np.abs(mapped - expected).max():.0e}")


def _agreement(cost: float, expected: float) -> str:
    return f"costs differ by {abs(cost / expected - 1):.0e}"
