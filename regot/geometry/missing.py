"""Rows that stand for no measurement, in the ways that drivers, rasters and LAS mark them."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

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
# A drawn part may well have a corner at −999, and nothing near it.
MESH_VOID_HEIGHTS = tuple(height for height in VOID_HEIGHTS if abs(height) >= 9999)
PLAIN = (1 - ISOLATION) * min(map(abs, VOID_HEIGHTS))  # No coordinate within it is near a mark.
NO_ROWS = np.empty(0, np.intp)


class Gaps(NamedTuple):
    """The rows whose coordinates mean nothing, by cause."""

    not_finite: np.ndarray
    no_return: np.ndarray  # Repeated zeros, in the cloud's frame or in their station's.
    void: np.ndarray


class Suspects(NamedTuple):
    """The rows that may be gaps. For the last two kinds, only the whole cloud can tell."""

    not_finite: np.ndarray
    huge: np.ndarray
    zeros: dict[int, np.ndarray]  # By frame: 0 is the cloud's, and its stations' follow.
    marked: dict[float, np.ndarray]  # By void height.
    crowded: set[float]  # The void heights that real ones come near.


NO_SUSPECTS = Suspects(NO_ROWS, NO_ROWS, {}, {}, set())


class Marks(NamedTuple):
    """What a whole file says of the suspects in one part of it."""

    cleared: frozenset[float] = frozenset()  # The frames and void heights whose rows are real.
    usual_height: float = 0.0  # At which its voids move.
    crowded_once_moved: frozenset[float] = frozenset()


class Tally:
    """The suspects of a cloud, counted in one part or many."""

    def __init__(self) -> None:
        self.rows, self.crowded = 0, set[float]()
        self.zeros, self.marked = Counter[int](), Counter[float]()

    def add(self, cloud: "Cloud") -> "Tally":
        found = suspects_in(cloud)
        self.rows += len(cloud)
        self.crowded |= found.crowded
        self.zeros.update({frame: len(rows) for frame, rows in found.zeros.items()})
        self.marked.update({height: len(rows) for height, rows in found.marked.items()})
        return self

    def cleared(self) -> frozenset[float]:
        repeated = {frame: count for frame, count in self.zeros.items() if count > 1}
        isolated = {h: count for h, count in self.marked.items() if h not in self.crowded}
        # Where every point is alike, they are data, and what is wrong is better said later.
        gaps = [
            key for kind in (repeated, isolated) if sum(kind.values()) != self.rows for key in kind
        ]
        return frozenset({*self.zeros, *self.marked}.difference(gaps))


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
    found, marks = suspects_in(cloud), cloud.layout.marks
    if not found.zeros and not found.marked:
        return Gaps(found.not_finite, NO_ROWS, found.huge)
    cleared = marks.cleared if marks else Tally().add(cloud).cleared()
    no_return = [rows for frame, rows in found.zeros.items() if frame not in cleared]
    void = [rows for height, rows in found.marked.items() if height not in cleared]
    return Gaps(
        found.not_finite, np.concatenate([NO_ROWS, *no_return]), np.concatenate([found.huge, *void])
    )


@derived
def suspects_in(cloud: "Cloud") -> Suspects:
    """One pass over the points, remembered for as long as the cloud lives."""
    points, is_mesh = cloud.points, cloud.faces is not None
    marks = () if cloud.dim != 3 else MESH_VOID_HEIGHTS if is_mesh else VOID_HEIGHTS
    parts: list[Any] = in_chunks(_survey, len(points), CHUNK, points, marks)
    if not any(parts) and not cloud.stations:
        return NO_SUSPECTS
    parts = [(NO_ROWS,) * 4 + (set(),), *filter(None, parts)]
    not_finite, at_origin, huge, marked = (
        np.concatenate([part[kind] for part in parts]) for kind in range(4)
    )
    zeros, start = {0: at_origin}, 0
    for frame, station in enumerate(cloud.stations, 1):
        own, origin = points[start : start + station.count], station.pose[:-1, -1]
        if origin.any():
            zeros[frame] = start + _rows_at(own, origin)
        start += station.count
    heights = {h: marked[at_marks(points[marked, -1], [h])] for h in marks if len(marked)}
    return Suspects(
        not_finite,
        huge,
        {k: rows for k, rows in zeros.items() if len(rows) and not is_mesh and cloud.dim <= 3},
        {height: rows for height, rows in heights.items() if len(rows)},
        set().union(*(part[4] for part in parts)),
    )


def _survey(
    start: int, stop: int, points: np.ndarray, marks: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, set[float]] | None:
    """Rows not finite, zero, huge, and at a mark; and the marks that real heights come near."""
    part = points[start:stop]
    not_finite = huge = marked = NO_ROWS
    least, most = float(part.min(initial=0)), float(part.max(initial=0))
    if least > -PLAIN and most < PLAIN and part[:, 0].all():
        return None
    if not -HUGE < least <= most < HUGE:
        size = np.abs(part).T.copy().max(axis=0)
        not_finite = np.flatnonzero(~np.isfinite(size))
        huge = np.flatnonzero((size >= HUGE) & (size < np.inf))
    heights = part[:, -1].copy()
    low = float(np.fmin.reduce(heights, initial=np.inf))
    high = float(np.fmax.reduce(heights, initial=-np.inf))
    within = [h for h in marks if low - ISOLATION * abs(h) <= h <= high + ISOLATION * abs(h)]
    crowded = set()
    if within:
        flags = at_marks(heights, within)
        marked, others = np.flatnonzero(flags), heights[~flags]
        crowded = {h for h in within if at_marks(others, [h], ISOLATION).any()}
    zeros = _rows_at(part, np.zeros(part.shape[1])) if low <= 0 <= high else NO_ROWS
    return not_finite + start, zeros + start, huge + start, marked + start, crowded


def at_marks(
    heights: np.ndarray, marks: Iterable[float], share: float = MARK_ROUNDING
) -> np.ndarray:
    near = np.zeros(len(heights), bool)
    for mark in marks:
        near |= (heights >= mark - share * abs(mark)) & (heights <= mark + share * abs(mark))
    return near


def _rows_at(points: np.ndarray, place: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(points[:, 0] == place[0])
    return rows[(points[rows] == place).all(axis=1)]
