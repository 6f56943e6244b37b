"""A file that is gone through a part at a time, so that its size does not matter.

Whether a row is missing can depend on rows far away: a zero must be repeated, and a void height
isolated. A pass assumes the usual answers and counts as it goes, and is made again if they differ.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from regot.compute.derived import Once
from regot.geometry.cloud import Cloud
from regot.geometry.missing import CHUNK, Marks, Tally, gaps_in, missing_rows, suspects_in
from regot.geometry.rows import taken
from regot.io.files import FormatError, reading
from regot.io.records import Pieces

Result = TypeVar("Result")

# Of the rows in memory, as stored and as doubles. A smaller file is read whole, and only once.
LARGE_BYTES, PART_BYTES = 64 << 20, 12 << 20
POINT_BYTES = 24


def is_large(pieces: Pieces) -> bool:
    return pieces.total * (pieces.row_bytes + POINT_BYTES) > LARGE_BYTES


def part_rows(pieces: Pieces) -> int:
    """Whole chunks, so that sums over the parts are those over the file, to the bit."""
    return CHUNK * max(PART_BYTES // (pieces.row_bytes + POINT_BYTES) // CHUNK, 1)


def as_read(cloud: Cloud, file: Path, marks: Marks | None = None) -> Cloud:
    layout = replace(cloud.layout, fields=dict(cloud.fields), marks=marks)
    return cloud._with(name=str(file), layout=layout)


class LargeFile:
    def __init__(self, path: Path, pieces: Pieces) -> None:
        self.path, self.total = path, pieces.total
        self._pieces, self._version = pieces, _version(path)
        self._marks = Marks()
        self._voids = False  # Whether a pass has met any.

    @Once
    def first(self) -> Cloud:
        """Its first point, with all that the header says."""
        return taken(next(self._read(1)), np.arange(1))

    def parts(self, pose: np.ndarray | None = None) -> Iterator[Cloud]:
        """Each part, moved by `pose`. They are right once `settled` has returned for that pose."""
        tally, crowded, heights, count = Tally(), set[float](), 0.0, 0
        for part in self._read(part_rows(self._pieces)):
            tally.add(part)
            moved = part if pose is None else part.transformed(pose)
            if self._voids and pose is not None:
                real = ~missing_rows(part)
                heights, count = heights + part.points[real, -1].sum(), count + real.sum()
                crowded |= suspects_in(moved).crowded
            self._voids |= bool(len(gaps_in(part).void))
            yield moved
        cleared = self._marks.cleared | tally.cleared()
        self._marks = Marks(cleared, heights / max(count, 1), frozenset(crowded))

    def settled(
        self, work: Callable[[Iterator[Cloud]], Result], pose: np.ndarray | None = None
    ) -> Result:
        """What `work` makes of all the parts, in a pass that assumed nothing false."""
        while True:
            marks, voids = self._marks, self._voids
            result = work(self.parts(pose))
            if marks == self._marks and (voids == self._voids or pose is None):
                return result

    def _read(self, rows: int) -> Iterator[Cloud]:
        marks = self._marks
        with reading(self.path) as file:
            clouds = self._pieces.read(rows, 0 not in marks.cleared)
            while True:
                with np.errstate(all="ignore"):
                    cloud = next(clouds, None)
                if _version(file) != self._version:
                    raise FormatError("changed while it was being read", "try again")
                if cloud is None:
                    return
                yield as_read(cloud, file, marks)


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
