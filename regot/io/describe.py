"""What a cloud holds, as plain values."""

from typing import Any

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import crs

SPACING_POINTS = 200_000  # The most that go into a tree.
SPACING_QUERIES = 5000
SPACING_PATCHES = 200  # Of a larger cloud, whose spacing is measured in patches kept whole.


def describe(cloud: Cloud) -> dict[str, Any]:
    low, high, finite = cols.bounds(cloud.points)
    units = crs.declared(cloud)
    unit = units.horizontal and units.horizontal.name
    if units.height and units.horizontal and units.height != units.horizontal:
        unit = f"{unit}; heights in {units.height.name}"
    return {
        "file": cloud.name,
        "count": len(cloud),
        "finite": finite,
        "dim": cloud.dim,
        "faces": 0 if cloud.faces is None else len(cloud.faces),
        "scans": max(len(cloud.stations), 1),
        "bounds": {"min": low.tolist(), "max": high.tolist()} if finite else None,
        "spacing": spacing(cloud.points),
        "normals": cloud.normals is not None,
        "fields": {name: _type_name(values) for name, values in cloud.fields.items()},
        "crs": None if cloud.crs is None else units.name,
        "wkt": cloud.crs,
        "unit": unit,
        "comments": list(cloud.comments),
    }


def _type_name(values: np.ndarray) -> str:
    if values.dtype.kind in "TUSO":
        return "list" if isinstance(values[0], np.ndarray) else "text"
    return values.dtype.name + "".join(f"×{size}" for size in values.shape[1:])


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
    cell = np.ptp(np.percentile(sample, [5, 95], axis=0, method="nearest"), axis=0).max() or np.ptp(
        sample
    )
    wanted = min(SPACING_PATCHES / share, len(sample) / 4)

    def cells(some: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            corners = np.floor((some - sample[0]) / cell + 0.5).astype(np.int64)
        return (
            corners
            @ np.array([0x3C6EF372FE94F82B, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179])[
                : some.shape[1]
            ]
        )

    for _ in range(100):
        if len(np.unique(cells(sample))) >= wanted:
            break
        cell /= 1.3
    order = np.unique(cells(sample))
    chosen = np.random.default_rng(0).permutation(order)[: max(int(share * len(order)), 1)]
    parts = (points[start : start + cols.CHUNK] for start in range(0, len(points), cols.CHUNK))
    return np.concatenate([part[np.isin(cells(part), chosen)] for part in parts])[
        : 4 * SPACING_POINTS
    ]
