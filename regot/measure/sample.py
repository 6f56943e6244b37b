"""The points that the search would draw from a large file, taken without loading the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regot import io
from regot.geometry.cloud import Cloud
from regot.geometry.missing import missing_rows
from regot.geometry.rows import stacked, taken
from regot.io.files import FilePath
from regot.io.large import LargeFile
from regot.io.parts import write_moved
from regot.measure.centre import Centroid
from regot.prepare import points


class Sample(Cloud):
    """It gives the same pose as its whole file would, to the bit."""

    file: LargeFile
    centre: np.ndarray  # Of all the file's points.


def sample_of(path: FilePath, columns: str | Sequence[str] | None = None) -> Cloud:
    """A `Sample` if the file is large, or else all of it."""
    if (file := io.open_large(path)) is None:
        return io.read(path, columns)
    cloud, centroid = file.settled(partial(_drawn, file.total))
    if not centroid.count:  # The search will say what is wrong with it.
        return next(file.parts())
    if centroid.count < file.total:  # Some are missing, so other rows are drawn.
        cloud, centroid = file.settled(partial(_drawn, centroid.count))
    sample = object.__new__(Sample)
    sample.__setstate__(vars(cloud) | {"file": file, "centre": centroid.value()})
    return sample


def write_aligned(path: FilePath, source: Cloud, transform: np.ndarray, target: Cloud) -> None:
    """The moved source, with the target's CRS. Of a `Sample`, its whole file."""
    if isinstance(source, Sample):
        write_moved(path, source.file, transform, target)
    else:
        io.write(path, source.transformed(transform).with_crs(target))


def _drawn(count: int, parts: Iterator[Cloud]) -> tuple[Cloud, Centroid]:
    """The sample, if `count` rows are not missing; and the centroid, which counts them."""
    wanted, found, centroid = points.drawn_rows(count, points.MAX_POINTS), list[Cloud](), None
    for part in parts:
        centroid, real = centroid or Centroid(part.dim), ~missing_rows(part)
        before = centroid.count
        span = wanted.searchsorted([before, centroid.add(part.points, real).count])
        rows = wanted[slice(*span)] - before
        part = part._with(layout=replace(part.layout, header=None))  # LAS's holds its records.
        found.append(taken(part, rows if real.all() else np.flatnonzero(real)[rows]))
    assert centroid is not None
    return stacked(found), centroid
