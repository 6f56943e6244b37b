"""Between a file's columns and a cloud: which is which, in what type, and what is left out."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry import colour
from regot.geometry.cloud import UNIT_CHANGE, Cloud, Column, Layout
from regot.geometry.missing import HUGE
from regot.geometry.polygons import polygon_triangles
from regot.geometry.poses import scale_of
from regot.io import names
from regot.io.files import FormatError

CHUNK_ROWS = 1 << 15  # Rows whose columns stay in the cache while they are taken apart.
SINGLE, DOUBLE = np.dtype("f4"), np.dtype("f8")
# Single precision will do if it rounds by no more than it would at the origin,
CENTRED_ERROR = 2.0**-21  # as a share of the cloud's extent;
# or by little for the cloud's size and, should the unit be the metre, well under a millimetre.
RELATIVE_ERROR, ABSOLUTE_ERROR = 1e-5, 2.5e-4
SPREAD_ROWS = 1000  # From which that extent is judged.
FINER_SHADES = "shades finer than 8 bits"


def identify(labels: Sequence[str], dtypes: Iterable[Any]) -> tuple[Column, ...]:
    """The role of each column, by its name."""
    axes = names.find(labels, names.AXIS_NAMES)
    if len(axes) < 2:
        raise FormatError(f"has no x and y among {', '.join(labels)[:80]}", "name them x, y, z")
    normals = names.find(labels, names.NORMAL_NAMES[: len(axes)])
    columns, taken, types = [], set[str](), list(map(np.dtype, dtypes))
    normals = [index for index in normals if types[index].kind in "uif"]
    for index, (label, dtype) in enumerate(zip(labels, types, strict=True)):
        if index in axes:
            if dtype.kind not in "uif":
                raise FormatError(f"its {label} is not one number for each point")
            columns.append(Column(label, dtype, "point", axes.index(index)))
        elif index in normals and len(normals) == len(axes):
            columns.append(Column(label, dtype, "normal", normals.index(index)))
        else:
            columns.append(Column(label, dtype, "field", names.unused_name(label, taken)))
    return tuple(columns)


class Builder:
    """The arrays of a cloud, allocated once and filled by a reader, column by column."""

    def __init__(self, columns: Sequence[Column], count: int) -> None:
        self.columns = tuple(columns)
        roles = [column.role for column in columns]
        self.points = np.empty((count, roles.count("point")))
        self.normals = np.empty_like(self.points) if "normal" in roles else None
        fields = (column for column in columns if column.role == "field")
        self.fields = {column.key: np.empty(count, _native(column.dtype)) for column in fields}
        self.targets = [_values(column, self, self.fields) for column in columns]

    def put(self, start: int, stop: int, parts: Iterable[np.ndarray]) -> None:
        with np.errstate(invalid="ignore"):  # A signalling NaN is a NaN.
            for target, part in zip(self.targets, parts, strict=True):
                target[start:stop] = part

    def fill(self, sources: Sequence[np.ndarray]) -> "Builder":
        count = len(self.points)
        in_chunks(lambda a, b: self.put(a, b, (s[a:b] for s in sources)), count, CHUNK_ROWS)
        return self

    def cloud(self, header: Any, extras: Iterable[str] = (), **parts: Any) -> Cloud:
        parts["layout"] = Layout(self.columns, header, tuple(extras))
        return Cloud.adopt(self.points, normals=self.normals, fields=self.fields, **parts)


def _native(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.base.isnative else dtype.newbyteorder("=")


def _values(column: "Column | Written", owner: Any, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    if column.role == "field":
        return fields[column.key]
    return (owner.points if column.role == "point" else owner.normals)[:, column.key]


def plain(dtype: np.dtype, header: Any = None, extras: Iterable[str] = (), **more: Any) -> Layout:
    """The layout of a format whose columns have no names, and no order to keep."""
    return Layout(identify("xyz", [dtype] * 3), header, tuple(extras), **more)


def triangles(corners: np.ndarray, sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A mesh's faces, from the corners of its polygons end to end."""
    numbers = corners.astype(np.int64)
    if ((numbers != corners) | (numbers < 0) | (numbers >= len(points))).any():
        raise FormatError(f"a face names a vertex that is not among its {len(points):,}")
    return polygon_triangles(numbers, sizes, points)


class Written(NamedTuple):
    """A column to write: `values`, to be stored as `dtype`."""

    label: str
    dtype: np.dtype
    role: str
    key: Any
    values: np.ndarray
    place: int | None = None  # Among the values of a field that has several.

    def of(self, part: Cloud, fields: Mapping[str, np.ndarray] | None = None) -> "Written":
        """The same column of other rows."""
        values = _values(self, part, part.fields if fields is None else fields)
        if self.place is not None:
            values = values.reshape(len(values), -1)[:, self.place]
        return self._replace(values=values)


class Parts(NamedTuple):
    """The rows to write, where the cloud that a writer is given is only their outline."""

    total: int
    clouds: Iterable[Cloud]


def outputs(
    cloud: Cloud,
    own: bool,
    coordinates: np.dtype,
    normals: Sequence[str] = ("nx", "ny", "nz"),
    fields: Mapping[str, np.ndarray] | None = None,
) -> list[Written]:
    """The cloud's columns: in its file's order if in its `own` format, else x, y, z first."""
    fields = cloud.fields if fields is None else fields
    stored = {(column.role, column.key): column for column in cloud.layout.columns}
    wanted = [Column("xyz"[axis], coordinates, "point", axis) for axis in range(cloud.dim)]
    for axis in range(0 if cloud.normals is None else cloud.dim):
        dtype = _native(stored["normal", axis].dtype) if ("normal", axis) in stored else DOUBLE
        wanted.append(Column(normals[axis], dtype if dtype.kind == "f" else SINGLE, "normal", axis))
    wanted += [Column(key, v.dtype, "field", key) for key, v in fields.items()]
    if own:
        current = {(column.role, column.key): column for column in wanted}
        kept = [replace(current.pop(k), label=c.label) for k, c in stored.items() if k in current]
        wanted = [*kept, *current.values()]
    taken = {c.label for c in wanted if c.role != "field"} | {*"xyz"}
    result = []
    for column in wanted:
        label = column.label
        if column.role == "field" and not (own and ("field", column.key) in stored):
            label = names.unused_name(label, taken)
        elif column.role == "point" and names.meaning(label)[1] in names.METRES and rescaled(cloud):
            label = names.without_unit(label)
        taken.add(label)
        values = _values(column, cloud, fields)
        result.append(Written(label, column.dtype, column.role, column.key, values))
    return result


def rescaled(cloud: Cloud) -> bool:
    """Whether the cloud has left the unit of its file, as opposed to being slightly stretched."""
    motion = cloud.layout.motion
    return motion is not None and abs(scale_of(motion) - 1) > UNIT_CHANGE


def numeric(columns: Iterable[Written]) -> list[Written]:
    """The columns of numbers, in types that binary formats have."""
    result = []
    for column in columns:
        kind, size = column.dtype.kind, column.dtype.itemsize
        if kind in "buif":
            dtype = {"b": "u1", "f": "f4" if size <= 4 else "f8"}.get(kind, f"{kind}{size}")
            result.append(column._replace(dtype=np.dtype(dtype)))
    return result


def scalars(columns: Sequence[Written]) -> list[Written]:
    """The columns, with a field of several values as name_0, name_1 and so on."""
    taken, result = {column.label for column in columns}, []
    for column in columns:
        if column.values.ndim == 1:
            result.append(column)
            continue
        for i, values in enumerate(column.values.reshape(len(column.values), -1).T):
            label = names.unused_name(f"{column.label}_{i}", taken)
            result.append(column._replace(label=label, values=values, place=i))
    return result


def as_words(columns: Iterable[Written], illegal: str = r"\s") -> list[Written]:
    """The columns, with labels that are one word each."""
    taken: set[str] = set()
    words = ((re.sub(illegal, "_", column.label) or "field", column) for column in columns)
    return [c._replace(label=w if w == "_" else names.unused_name(w, taken)) for w, c in words]


def holds_exactly(values: np.ndarray, dtype: Any) -> bool:
    """Whether `values` come back unchanged from `dtype`."""
    return not first_row(values, partial(changed_by, dtype))


def changed_by(dtype: Any, values: np.ndarray) -> np.ndarray:
    cast = values.astype(dtype)  # Comparing in one type alone may round a long integer.
    return ((cast != values) | (cast.astype(values.dtype) != values)) & (cast == cast)


def off_grid(decimals: int, points: np.ndarray) -> np.ndarray:
    """Which coordinates have more than that many decimals, as those from text have not."""
    steps = points * 10.0**decimals
    return np.abs(steps - np.rint(steps)) > 1e-15 * np.abs(steps)


def first_row(values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> list[int]:
    """The first row in which `test` flags a value, if there is one."""

    def search(start: int, stop: int) -> list[int]:
        with np.errstate(all="ignore"):
            flags = test(values[start:stop])
        return [start + int(flags.argmax()) // flags[0].size] if flags.any() else []

    return search(0, 16) or next(filter(None, in_chunks(search, len(values), CHUNK_ROWS)), [])


def single_error(points: np.ndarray) -> float:
    """The most by which single precision would round a coordinate."""
    top, bottom = np.fmax.reduce(points, None, initial=0), np.fmin.reduce(points, None, initial=0)
    if (reach := max(top, -bottom)) >= HUGE:
        reach = np.abs(points[np.abs(points) < HUGE]).max(initial=0)
    return float(np.spacing(np.float32(reach))) / 2


def single_suffices(points: np.ndarray) -> bool:
    """Whether rounding to single precision is harmless, as it is not at map coordinates."""
    sample = points[:: len(points) // SPREAD_ROWS + 1]
    sample = np.sort(sample[(np.abs(sample) < HUGE).all(axis=1) & sample.any(axis=1)], axis=0)
    strays = len(sample) // 100
    extent = (sample[-1 - strays] - sample[strays]).max() if len(sample) else 0.0
    allowed = max(CENTRED_ERROR * extent, min(RELATIVE_ERROR * extent, ABSOLUTE_ERROR))
    return bool(single_error(points) <= allowed)


def coordinate_type(cloud: Cloud, text: bool = False) -> np.dtype:
    """The type that the cloud's file had, unless it would lose precision; then double."""
    types = [_native(column.dtype) for column in cloud.layout.columns if column.role == "point"]
    stored = np.result_type(*types) if types else SINGLE
    if stored == DOUBLE or (types and cloud.layout.motion is None and not text):
        return stored
    if types and stored == SINGLE and single_suffices(cloud.points):
        return SINGLE
    # The few digits that tell one single from the next are not its exact value.
    exact = not (text and stored == SINGLE) and holds_exactly(cloud.points, stored)
    return stored if exact else DOUBLE


def require_single(points: np.ndarray) -> None:
    if not single_suffices(points) and not holds_exactly(points, SINGLE):
        cause = f"single precision would move these points by {single_error(points):.2g}"
        raise FormatError(cause, "this format has no other, so write .ply, .laz, .e57 or .obj")


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The least and greatest of the finite points, and their count."""

    def some(start: int, stop: int) -> list[float]:
        part = points[start:stop].T.astype(float, order="C")
        part = part if np.isfinite(part).all() else part[:, np.isfinite(part).all(axis=0)]
        return [*part.min(1, initial=np.inf), *part.max(1, initial=-np.inf), part.shape[1]]

    found = np.array(in_chunks(some, len(points), CHUNK_ROWS))
    low, high = np.hsplit(found[:, :-1], 2)
    return low.min(axis=0), high.max(axis=0), int(found[:, -1].sum())


def in_3d(vectors: np.ndarray) -> np.ndarray:
    return vectors if vectors.shape[1] == 3 else np.pad(vectors, [(0, 0), (0, 1)])


def field_called(fields: Mapping[str, np.ndarray], *aliases: str) -> str | None:
    """The field of one number a point that has one of these names, however it is spelled."""
    for key, values in fields.items():
        name = names.meaning(key)[0].removeprefix("scalar")
        if name in aliases and values.ndim == 1 and values.dtype.kind in "buif":
            return key
    return None


def reoriented(normals: np.ndarray, pose: np.ndarray | None) -> np.ndarray:
    return normals if pose is None else normals.astype(float) @ pose[:3, :3].T / scale_of(pose)


def unchanged(cloud: Cloud) -> set[str]:
    """The fields that are still as their file held them."""
    return {key for key, values in cloud.layout.fields.items() if cloud.fields.get(key) is values}


def recoloured(cloud: Cloud, own: bool) -> bool:
    """Whether the cloud has colours that did not come from a file of the output's format."""
    return bool(set(colour.channel_names(cloud)) - (unchanged(cloud) if own else set()))


def in_colour_depth(cloud: Cloud, own: bool, full: int = colour.BYTE) -> tuple[Cloud, list[str]]:
    """The cloud with the colours that a format's readers expect, and what that loses."""
    cloud, rounded = colour.in_depth(cloud, full) if recoloured(cloud, own) else (cloud, False)
    return cloud, [FINER_SHADES] * rounded


def parts_in_colour_depth(
    cloud: Cloud, parts: Parts | None, own: bool, full: int = colour.BYTE
) -> tuple[Cloud, Parts, list[str]]:
    """As `in_colour_depth`, for an outline and its parts. What is lost grows as they are read."""
    outline, lost = in_colour_depth(cloud, own, full)
    if parts is None:
        return outline, Parts(len(cloud), [outline]), lost

    def converted(part: Cloud) -> Cloud:
        part, rounded = colour.in_depth(part, full, cloud)
        lost.extend([FINER_SHADES] * (rounded and not lost.count(FINER_SHADES)))
        return part

    clouds = map(converted, parts.clouds) if recoloured(cloud, own) else parts.clouds
    return outline, Parts(parts.total, clouds), lost


def rgba(cloud: Cloud) -> tuple[np.ndarray | None, list[str]]:
    """Colours for a mesh, as bytes where they are exactly that, else 0 to 1; and their fields."""
    if (colours := cloud.colours()) is None:
        return None, []
    alpha = cloud.fields.get("alpha", np.empty(0))
    known = alpha.dtype == np.uint8 and alpha.ndim == 1
    colours = np.column_stack([colours, alpha / 255 if known else np.ones(len(cloud))])
    levels = np.rint(colours * 255).astype(np.uint8)
    keys = colour.channel_names(cloud) + ["alpha"] * known
    return levels if np.array_equal(levels / 255, colours) else colours, keys


def left_out(cloud: Cloud, own: bool, fields: Collection[Any], holds: str = "") -> list[str]:
    """What a writer loses that writes `fields` and the parts of a cloud named in `holds`."""
    motion = np.eye(cloud.dim + 1) if cloud.layout.motion is None else cloud.layout.motion
    placed = any(not np.array_equal(station.pose, motion) for station in cloud.stations)
    parts = {
        "normals": cloud.normals is not None,
        "faces": cloud.faces is not None,
        "CRS": cloud.crs is not None,
        "comments": bool(cloud.comments),
        "poses": placed,
        "scans": len(cloud.stations) > 1 and not ("scan" in cloud.fields and "scan" in fields),
        "grid": any(station.grid for station in cloud.stations),
    }
    words = {"poses": "sensor poses", "scans": "division into scans", "grid": "rows and columns"}
    lost = [key for key in cloud.fields if key not in fields]
    lost += [f"the {words.get(k, k)}" for k, has in parts.items() if has and k not in holds.split()]
    return lost if own else lost + list(cloud.layout.extras)
