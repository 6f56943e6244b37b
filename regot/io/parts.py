"""One file from many clouds, with only one of them in memory where the format allows.

A writer chooses its types, scales and offsets from an outline of the whole: a few rows, among them
every one that could rule a choice out. Then it writes each part in that layout.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from regot import io
from regot.geometry.cloud import Cloud
from regot.geometry.missing import NO_ROWS, suspects_in
from regot.geometry.rows import stacked, taken
from regot.io.columns import SPREAD_ROWS, Parts, changed_by, first_row, off_grid
from regot.io.files import FilePath
from regot.io.large import LargeFile

DECIMALS = range(3, 15)  # That a new LAS file may take.


def write_parts(path: FilePath, parts: Callable[[], Iterator[Cloud]]) -> None:
    """As `write(path, Cloud.concatenate(parts()))`. It may go through the parts twice."""
    if Path(path).suffix.lower() not in io.IN_PARTS:
        return io.write(path, Cloud.concatenate(parts()))
    outlines, total, meshes = [], 0, True
    for part in parts():
        total, meshes = total + len(part), meshes and part.faces is not None
        part = part.with_plain_gaps()._with(faces=None)
        # Each station keeps a row, so that the writer can tell what becomes of them.
        starts = np.cumsum([0, *(each.count for each in part.stations)])[:-1].clip(
            max=len(part) - 1
        )
        some = part[np.union1d(_witnesses(part), starts)]
        if len(part.stations) == 1:
            some = some._with(stations=(replace(part.stations[0], count=len(some)),))
        outlines.append(Cloud.concatenate([some]))  # Lets its header go.
    if meshes:  # Faces follow all the vertices.
        return io.write(path, Cloud.concatenate(parts()))
    outline = Cloud.concatenate(outlines)
    io.write_outlined(path, outline, Parts(total, map(partial(_like, outline), parts())))


def write_moved(path: FilePath, file: LargeFile, pose: np.ndarray, frame: Cloud | None) -> None:
    """As `write(path, read(file).transformed(pose).with_crs(frame))`, to a format of `IN_PARTS`."""
    outline = file.settled(partial(_outline, file.total), pose)
    outline = outline if frame is None else outline.with_crs(frame)
    io.write_outlined(path, outline, Parts(file.total, file.parts(pose)))


def _outline(total: int, parts: Iterator[Cloud]) -> Cloud:
    """Rows spread evenly, by which the cloud's size is judged, and then the witnesses."""
    spread, witnesses, start, step = list[Cloud](), list[Cloud](), 0, total // SPREAD_ROWS + 1
    for part in parts:
        rows = np.arange(-start % step, len(part), step)
        for zeros in suspects_in(part).zeros.values():  # As a witness too, one would seem repeated.
            rows = np.setdiff1d(rows, zeros)
        spread = [stacked([*spread, taken(part, rows)])]
        found = stacked([*witnesses, taken(part, _witnesses(part))])
        witnesses, start = [taken(found, _witnesses(found))], start + len(part)
    return stacked([*spread, *witnesses])


def _like(outline: Cloud, part: Cloud) -> Cloud:
    """The part with the outline's fields, in their types and colour depth."""
    both, own = Cloud.concatenate([outline, part.with_plain_gaps()]), slice(len(outline), None)
    return Cloud.adopt(
        both.points[own],
        normals=None if both.normals is None else both.normals[own],
        fields={name: values[own] for name, values in both.fields.items()},
    )


def _witnesses(part: Cloud) -> np.ndarray:
    """The rows with each column's extremes, and a first one that each narrower type would alter."""
    found = suspects_in(part)
    apart = [found.not_finite, found.huge, found.zeros.get(0, NO_ROWS)]
    rows = [row for kind in apart for row in kind[:2]]  # A zero is missing once it is repeated.
    points, places = part.points, np.arange(len(part))
    if rows:
        places = np.delete(places, np.concatenate(apart))
        points = points.take(places, axis=0)
    rows += places[_telling(points)].tolist()
    for decimals in DECIMALS:
        if not (finer := first_row(points, partial(off_grid, decimals))):
            break
        rows += places[finer].tolist()
    for values in part.fields.values():
        rows += _telling(values) if values.dtype.kind in "buif" else []
    return np.unique(np.array(rows, int))


def _telling(values: np.ndarray) -> list[int]:
    rows = list[int]()
    for column in values.reshape(len(values), -1).T if values.size else ():
        column = np.ascontiguousarray(column)
        rows += int(column.argmin()), int(column.argmax())
        if np.isnan(column[rows[-1]]) and not np.isnan(column).all():  # A NaN hides the extremes.
            known = np.flatnonzero(~np.isnan(column))
            rows += known[[column[known].argmin(), column[known].argmax()]].tolist()
    for dtype in (
        ("i8", "f4", "f8") if values.dtype.itemsize > 2 or values.dtype.kind == "f" else ()
    ):
        exact = np.can_cast(values.dtype, dtype) and values.dtype.kind == dtype[0]
        rows += [] if exact else first_row(values, partial(changed_by, dtype))
    return rows
