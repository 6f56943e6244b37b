"""How far apart a cloud's points lie."""

import numpy as np

HASHED_ROWS = 1 << 15
CELL_HASH = np.array([0x3C6EF372FE94F82B, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179])
SPACING_POINTS = 200_000  # The most that go into a tree.
SPACING_QUERIES = 5000
SPACING_PATCHES = 200  # Of a larger cloud, whose spacing is measured in patches kept whole.


def spacing(points: np.ndarray) -> float | None:
    """The median distance from a point to the nearest other place that has one."""
    from scipy.spatial import KDTree

    if len(points) > SPACING_POINTS:
        points = _patches(points)
    points = np.unique(points[np.isfinite(points).all(axis=1)], axis=0)
    if len(points) < 2:
        return None
    queries = np.random.default_rng(0).permutation(points)[:SPACING_QUERIES]
    tree = KDTree(points, balanced_tree=False)
    median = float(np.median(tree.query(queries, [2])[0]))
    return median if np.isfinite(median) else None


def _patches(points: np.ndarray) -> np.ndarray:
    """All the points in a random share of the cells of a grid: thinning would widen the spacing."""
    sample = points[np.random.default_rng(0).integers(len(points), size=20_000)]
    sample = np.unique(sample[np.isfinite(sample).all(axis=1)], axis=0)
    if len(sample) < 2:
        return sample
    share = SPACING_POINTS / len(points)
    middle = np.percentile(sample, [5, 95], axis=0, method="nearest")
    cell = np.ptp(middle, axis=0).max() or np.ptp(sample)
    wanted = min(SPACING_PATCHES / share, len(sample) / 4)

    def cells(some: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            corners = np.floor((some - sample[0]) / cell + 0.5).astype(np.int64)
        return corners @ CELL_HASH[: some.shape[1]]

    for _ in range(100):
        if len(np.unique(cells(sample))) >= wanted:
            break
        cell /= 1.3
    order = np.unique(cells(sample))
    chosen = np.random.default_rng(0).permutation(order)[: max(int(share * len(order)), 1)]
    parts = (points[start : start + HASHED_ROWS] for start in range(0, len(points), HASHED_ROWS))
    kept = np.concatenate([part[np.isin(cells(part), chosen)] for part in parts])
    return kept[: 4 * SPACING_POINTS]
