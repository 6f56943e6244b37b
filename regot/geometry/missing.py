"""Rows that stand for no measurement, in the ways that drivers, rasters and LAS mark them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.threads import in_chunks

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud

CHUNK = 1 << 15  # Rows that stay in the cache for all the passes over them.
HUGE = 1e30  # GDAL and Surfer mark voids with about the largest single.
VOID_HEIGHTS = (
    *(-999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0, -9999999.0),
    *(-32767.0, -32768.0, 9999.0, 32767.0, 65535.0, 99999.0, 999999.0),
)
MARK_ROUNDING = 1e-6  # Of a void height, by single precision or by LAS's scale and offset.
# A void lies at least this share of its size from every other height. More would miss voids near
# deep ground; less would take a sparse cloud's real height for one.
ISOLATION = 0.01
SMALLEST_MESH_VOID = 9999  # A drawn part may well have a corner at −999, and nothing near it.


class Gaps(NamedTuple):
    """The rows whose coordinates mean nothing, by cause."""

    not_finite: np.ndarray
    no_return: np.ndarray  # Repeated zeros, in the cloud's frame or in their station's.
    void: np.ndarray


def missing_rows(cloud: "Cloud") -> np.ndarray:
    """A mask, (n,), of the rows that take no part: not finite, no return, void or withheld."""
    missing = withheld_rows(cloud)
    for rows in gaps_in(cloud):
        missing[rows] = True
    return missing


def withheld_rows(cloud: "Cloud") -> np.ndarray:
    """A mask of the points that LAS's flag deletes, in whatever format the flag has reached."""
    for name, flags in cloud.fields.items():
        named = name.lower().removeprefix("scalar_") == "withheld"
        if named and flags.ndim == 1 and flags.dtype.kind in "buif":
            return flags > 0
    return np.zeros(len(cloud), bool)


@derived
def gaps_in(cloud: "Cloud") -> Gaps:
    """One pass over the points, remembered for as long as the cloud lives."""
    points, is_mesh = cloud.points, cloud.faces is not None
    marks = [h for h in VOID_HEIGHTS if abs(h) >= SMALLEST_MESH_VOID * is_mesh and cloud.dim == 3]
    parts = in_chunks(_survey, len(points), CHUNK, points, marks)
    not_finite, zeros, huge, marked = (
        np.concatenate([part[kind] for part in parts]) for kind in range(4)
    )
    crowded = set().union(*(part[4] for part in parts))
    void = marked[~_near(points[marked, -1], crowded, MARK_ROUNDING)]
    repeats, start = [zeros], 0
    for station in cloud.stations:
        own, origin = points[start : start + station.count], station.pose[:-1, -1]
        if origin.any():
            repeats.append(start + _rows_at(own, origin))
        start += station.count
    repeats = [rows for rows in repeats if len(rows) > 1 and not is_mesh and cloud.dim <= 3]
    no_return = np.concatenate([zeros[:0], *repeats])
    # Where every point is alike, they are data, and what is wrong with them is better said later.
    return Gaps(
        not_finite,
        no_return[: 0 if len(no_return) == len(points) else None],
        np.concatenate([huge, void[: 0 if len(void) == len(points) else None]]),
    )


def _survey(
    start: int, stop: int, points: np.ndarray, marks: list[float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, set[float]]:
    """Rows not finite, zero, huge, and at a mark; and the marks that real heights come near."""
    part = points[start:stop]
    not_finite = huge = marked = np.empty(0, np.intp)
    if not -HUGE < part.min(initial=0) <= part.max(initial=0) < HUGE:
        size = np.abs(part).T.copy().max(axis=0)
        not_finite = np.flatnonzero(~np.isfinite(size))
        huge = np.flatnonzero((size >= HUGE) & (size < np.inf))
    heights = part[:, -1].copy()
    low, high = np.fmin.reduce(heights, initial=np.inf), np.fmax.reduce(heights, initial=-np.inf)
    within = [h for h in marks if low - ISOLATION * abs(h) <= h <= high + ISOLATION * abs(h)]
    crowded = set()
    if within:
        at_marks = _near(heights, within, MARK_ROUNDING)
        marked, others = np.flatnonzero(at_marks), heights[~at_marks]
        crowded = {h for h in within if _near(others, [h], ISOLATION).any()}
    zeros = _rows_at(part, np.zeros(part.shape[1])) if low <= 0 <= high else marked[:0]
    return not_finite + start, zeros + start, huge + start, marked + start, crowded


def _near(heights: np.ndarray, marks: list[float] | set[float], share: float) -> np.ndarray:
    near = np.zeros(len(heights), bool)
    for mark in marks:
        near |= (heights >= mark - share * abs(mark)) & (heights <= mark + share * abs(mark))
    return near


def _rows_at(points: np.ndarray, place: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(points[:, 0] == place[0])
    return rows[(points[rows] == place).all(axis=1)]
