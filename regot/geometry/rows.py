"""Clouds cut, thinned and joined, each point with all that it carries."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry import colour
from regot.geometry.cloud import Cloud, Layout, Station
from regot.geometry.missing import missing_rows

MAX_CELLS = 2**62  # Whose numbers fit an integer.


def cut(cloud: Cloud, selection: Any) -> Cloud:
    rows = _row_numbers(cloud, selection)
    faces = None
    if cloud.faces is not None:
        places = np.full(len(cloud), -1)
        places[rows] = np.arange(len(rows))
        faces = places[cloud.faces]
        faces = faces[(faces >= 0).all(axis=1)]
    stations = _stations_of(cloud.stations, rows)
    # Most formats' records speak of the old rows; one that can follow the cut says how.
    header = getattr(cloud.layout.header, "cut", lambda _: None)(rows)
    fields = {name: values[rows] for name, values in cloud.fields.items()}
    as_read = {
        name: fields[name] if cloud.fields.get(name) is values else values[rows]
        for name, values in cloud.layout.fields.items()
    }
    return Cloud.adopt(
        (cloud if stations else cloud.with_plain_gaps()).points.take(rows, axis=0),
        normals=None if cloud.normals is None else cloud.normals.take(rows, axis=0),
        faces=faces,
        fields=fields,
        crs=cloud.crs,
        name=cloud.name,
        comments=cloud.comments,
        stations=stations,
        layout=replace(cloud.layout, header=header, fields=as_read),
    )


def stacked(parts: Sequence[Cloud]) -> Cloud:
    """Rows of one file end to end, with their values as they are, in the first part's layout."""
    first, count = parts[0], sum(map(len, parts))
    fields = {name: np.concatenate([p.fields[name] for p in parts]) for name in first.fields}
    as_read = {  # A field that is not the very same array counts as changed.
        name: fields[name] if first.fields.get(name) is values else fields[name].view()
        for name, values in first.layout.fields.items()
    }
    normals = [p.normals for p in parts if p.normals is not None]
    return first._with(
        points=np.concatenate([p.points for p in parts]),
        normals=np.concatenate(normals) if normals else None,
        fields=fields,
        stations=tuple(replace(each, count=count) for each in first.stations),
        layout=replace(first.layout, fields=as_read),
    )


def taken(part: Cloud, rows: np.ndarray) -> Cloud:
    """Rows of a part of a file, for `stacked`. They keep the file's header and its station."""
    some = cut(part._with(stations=(), layout=replace(part.layout, header=None)), rows)
    return some._with(
        stations=tuple(replace(each, count=len(rows)) for each in part.stations),
        layout=replace(some.layout, header=part.layout.header),
    )


def _row_numbers(cloud: Cloud, selection: Any) -> np.ndarray:
    try:
        rows = np.atleast_1d(np.arange(len(cloud))[selection])
    except (IndexError, TypeError, ValueError):
        rows = None
    if rows is None or rows.ndim != 1:
        raise RegotError(
            f"rows: do not select from {cloud.name}; give a slice, a flag for each of its "
            f"{len(cloud):,} points, or their indices"
        )
    return rows


def _stations_of(stations: Sequence[Station], rows: np.ndarray) -> tuple[Station, ...]:
    """The stations of `rows`, if each still has one run of them."""
    owners = np.cumsum([station.count for station in stations]).searchsorted(rows, side="right")
    if not stations or (owners[1:] < owners[:-1]).any():
        return ()
    counts = np.bincount(owners, minlength=len(stations)).tolist()
    return tuple(Station(n, each.pose) for each, n in zip(stations, counts, strict=True) if n)


def thinned(cloud: Cloud, voxel: float) -> Cloud:
    if not isinstance(voxel, Real) or not 0 < voxel < np.inf:
        raise RegotError(f"voxel: {voxel!r} will not do; give a length above 0")
    rows = np.flatnonzero(~missing_rows(cloud))
    if len(rows):
        scaled = [(along[rows] - along[rows].min()) / voxel for along in cloud.points.T]
        cells, count = _cells(scaled)
        members = np.bincount(cells, minlength=count)
        offsets = sum((v - (np.bincount(cells, v, count) / members)[cells]) ** 2 for v in scaled)
        least, first = np.full(count, np.inf), np.full(count, len(cloud))
        np.minimum.at(least, cells, offsets)
        best = offsets == least[cells]
        np.minimum.at(first, cells[best], rows[best])
        rows = np.sort(first)
    return cut(cloud, rows)._with(faces=None)


def _cells(scaled: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """Each point's unit cell, numbered from 0, and how many there are."""
    sides = [np.floor(along.max()) + 1 for along in scaled]
    if np.prod(sides) < MAX_CELLS:
        keys = np.ravel_multi_index([v.astype(np.int64) for v in scaled], list(map(int, sides)))
        found, cells = np.unique(keys, return_inverse=True)
    else:
        found, cells = np.unique(np.floor(scaled).T, axis=0, return_inverse=True)
    return cells.ravel(), len(found)


def concatenated(given: Iterable[Cloud]) -> Cloud:
    clouds = list(given) if isinstance(given, Iterable) else []
    if not clouds or not all(isinstance(each, Cloud) for each in clouds):
        raise RegotError("clouds: are not a list of Clouds; give one or more, as read returns them")
    first = clouds[0]
    mapped = next((each for each in clouds if each.crs is not None), first)
    for each in clouds:
        if each.dim != first.dim:
            raise RegotError(
                f"{each.name}: is {each.dim}-D but {first.name} is {first.dim}-D; "
                "give all the same coordinates"
            )
        if each.crs not in (None, mapped.crs):
            raise RegotError(
                f"{each.name}: its CRS is not that of {mapped.name}; reproject it or, if they "
                "are in one frame, use with_crs"
            )
    stations = [s for each in clouds for s in each.stations] * all(c.stations for c in clouds)
    clouds = colour.in_one_depth([c if stations else c.with_plain_gaps() for c in clouds])
    starts, faces = np.cumsum([0, *map(len, clouds)]), [each.faces for each in clouds]
    shifted = [f + start for f, start in zip(faces, starts, strict=False) if f is not None]
    normals = None
    if any(each.normals is not None for each in clouds):  # An unknown normal is zero.
        normals = np.concatenate(
            [np.zeros_like(c.points) if c.normals is None else c.normals for c in clouds]
        )
    names = dict.fromkeys(name for each in clouds for name in each.fields)
    return Cloud.adopt(
        np.concatenate([each.points for each in clouds]),
        normals=normals,
        faces=np.concatenate(shifted) if len(shifted) == len(clouds) else None,
        fields={name: _joined_field(clouds, name) for name in names},
        crs=mapped.crs,
        name=first.name,
        comments=tuple(dict.fromkeys(comment for each in clouds for comment in each.comments)),
        stations=tuple(stations),
        layout=Layout(
            extras=tuple(dict.fromkeys(part for each in clouds for part in each.layout.extras)),
            crs_records=mapped.layout.crs_records,
        ),
    )


def _joined_field(clouds: Sequence[Cloud], name: str) -> np.ndarray:
    """Where a cloud lacks the field: NaN if the type has it, else zero or no text."""
    held = [each.fields[name] for each in clouds if name in each.fields]
    if len({values.shape[1:] for values in held}) > 1:
        raise RegotError(f"clouds: their fields {name!r} differ in shape; rename one")
    blank = np.zeros(held[0].shape[1:], held[0].dtype)
    if blank.dtype.kind == "f" and name not in colour.CHANNELS:
        blank[...] = np.nan
    parts = [c.fields.get(name, np.broadcast_to(blank, (len(c), *blank.shape))) for c in clouds]
    if len({values.dtype.kind in "buif" for values in held}) > 1:  # Labels, some all digits.
        parts = [values.astype(np.dtypes.StringDType()) for values in parts]
    return np.concatenate(parts)
