"""PCL's PCD: text, binary or compressed, with its rows, viewpoint and packed colours."""

import struct
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from regot.geometry.cloud import Cloud, Column, Station
from regot.geometry.colour import channel_names
from regot.geometry.poses import invert
from regot.io import columns as cols
from regot.io import quaternions, records, text
from regot.io.columns import Builder, Parts, Written
from regot.io.files import FormatError, check_holds

ENCODINGS = "ascii", "binary", "binary_compressed"
SIZES = {"F": ("4", "8"), "I": ("1", "2", "4", "8"), "U": ("1", "2", "4", "8")}
PACKED = "blue", "green", "red", "alpha"  # The bytes of an rgb field.
PCL_NORMALS = "normal_x", "normal_y", "normal_z"
PADDING = "_"
VIEWPOINT = ["0", "0", "0", "1", "0", "0", "0"]
SENSOR = "# sensor <"  # Begins the comment that holds the sensor's pose, where VIEWPOINT cannot.
LZF_RATIO = 88  # At most: the longest copy takes three bytes.


@dataclass(frozen=True)
class PcdHeader:
    encoding: str
    shape: tuple[int, int]  # Height and width.
    viewpoint: list[str]
    packed: Column | None  # The column whose bytes became the colour fields.
    padding: dict[str, np.ndarray]


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with path.open("rb") as stream:
        lines = text.header_lines(stream, "DATA")
        columns, shape, encoding = _parse(_entries(lines))
        count, offset = shape[0] * shape[1], stream.tell()
        if encoding == "ascii":
            from regot.io.words import RowStream

            with text.open_text(stream) as body:
                rows = RowStream(body, size, len(lines) + 1)
                built = rows.points(columns, count)
                rows.finish()
        elif encoding == "binary":
            built = records.read_binary(path, offset, columns, count)
            records.check_end(path, offset + count * records.row_bytes(columns))
        else:
            built = _read_compressed(path, offset, columns, count)
    return _cloud(lines, built)


def pieces(path: Path) -> records.Pieces | None:
    """Of a binary file. Text, and the one block of a compressed file, have to be read whole."""
    with path.open("rb") as stream:
        lines, offset = text.header_lines(stream, "DATA"), stream.tell()
    columns, (height, width), encoding = _parse(_entries(lines))
    if encoding != "binary":
        return None
    rows = path, offset, columns, height * width
    plain = records.pieces_of(*rows, partial(_cloud, lines))
    records.check_end(path, offset + plain.total * plain.row_bytes)
    if not any(column.label.lower() == "rgb" for column in columns):
        return plain

    @cache
    def has_alpha() -> bool:  # The spare byte is a field if any point uses it.
        return any("alpha" in part.fields for part in plain.read(8 * cols.CHUNK_ROWS, True))

    return records.pieces_of(*rows, lambda built: _cloud(lines, built, has_alpha()))


def _entries(lines: list[str]) -> dict[str, list[str]]:
    return {words[0].upper(): words[1:] for line in lines if (words := line.split())}


def _cloud(lines: list[str], built: Builder, has_alpha: bool = False) -> Cloud:
    columns, shape, encoding = _parse(entries := _entries(lines))
    viewpoint = entries.get("VIEWPOINT", VIEWPOINT)
    sensors = (line[len(SENSOR) : -1].split() for line in lines if line.startswith(SENSOR))
    pose = _pose(next(sensors, viewpoint))
    pose = pose[quaternions.PLANE] if built.points.shape[1] == 2 else pose
    station = Station(len(built.points), pose, shape if min(shape) > 1 else None)
    padding = {c.key: built.fields.pop(c.key) for c in columns if c.label == PADDING}
    header = PcdHeader(encoding, shape, viewpoint, _unpack_colours(built, has_alpha), padding)
    notes = (line for line in lines if ".PCD v" not in line and not line.startswith(SENSOR))
    comments = (line[1:] for line in notes if line.startswith("#"))
    return built.cloud(header, stations=(station,), **text.split_comments(comments))


def _pose(viewpoint: list[str]) -> np.ndarray:
    numbers = [float(word) for word in viewpoint]
    if len(numbers) != 7 or not np.isfinite(numbers).all():
        raise FormatError("its VIEWPOINT is not seven numbers")
    return quaternions.rigid_pose(numbers[:3], numbers[3:])


def _viewpoint(pose: np.ndarray) -> list[str]:
    numbers = *pose[:3, 3], *quaternions.quaternion_of(pose)
    return [repr(float(number) + 0.0).removesuffix(".0") for number in numbers]


def _parse(entries: dict[str, list[str]]) -> tuple[tuple[Column, ...], tuple[int, int], str]:
    labels = entries.get("FIELDS", entries.get("COLUMNS", []))
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
    described = [entries.get(key, [default] * len(labels)) for key, default in defaults.items()]
    if not labels or any(len(entry) != len(labels) for entry in described):
        raise FormatError("its FIELDS, SIZE, TYPE and COUNT lines do not agree")
    dtypes = []
    for label, kind, size, count in zip(labels, *described, strict=True):
        if size not in SIZES.get(kind.upper(), ()) or not count.isdecimal():
            raise FormatError(f"its field {label} has TYPE {kind}, SIZE {size} and COUNT {count}")
        dtypes.append((f"<{kind.lower()}{size}", () if int(count) == 1 else (int(count),)))
    held = [i for i, (_, shape) in enumerate(dtypes) if shape != (0,)]  # Ouster pads with COUNT 0.
    labels, dtypes = [labels[i] for i in held], [dtypes[i] for i in held]
    sizes = {k: "".join(entries[k]) for k in ("WIDTH", "HEIGHT", "POINTS") if k in entries}
    if not all(map(str.isdecimal, sizes.values())) or not {"WIDTH", "POINTS"} & set(sizes):
        raise FormatError("its WIDTH, HEIGHT and POINTS are not counts")
    height, width = int(sizes.get("HEIGHT", 1)), int(sizes.get("WIDTH") or sizes["POINTS"])
    if int(sizes.get("POINTS", height * width)) != height * width:
        raise FormatError(f"declares {sizes['POINTS']} points in {height} rows of {width}")
    if (encoding := " ".join(entries["DATA"]).lower()) not in ENCODINGS:
        raise FormatError(f"its DATA is {encoding[:20]!r}", f"save it as {' or '.join(ENCODINGS)}")
    return cols.identify(labels, dtypes), (height, width), encoding


def _read_compressed(path: Path, offset: int, columns: tuple[Column, ...], count: int) -> Builder:
    stored, size = map(int, np.fromfile(path, "<u4", 2, offset=offset))
    check_holds(count, "points", stored, path.stat().st_size - offset - 8)
    check_holds(count, "points", size, stored * LZF_RATIO)
    ends = np.cumsum([0, *(count * column.dtype.itemsize for column in columns)])
    if size != ends[-1]:
        raise FormatError(f"declares {count:,} points, which its compressed data do not match")
    data = lzf.decompress(np.fromfile(path, "u1", stored, offset=offset + 8), size)
    if data is None or len(data) != size:
        raise FormatError("its compressed points are damaged")
    fields = zip(columns, ends, strict=False)  # Each field's values lie together.
    parts = [np.frombuffer(data, column.dtype, count, at) for column, at in fields]
    return Builder(columns, count).fill(parts)


def _unpack_colours(built: Builder, has_alpha: bool) -> Column | None:
    for column in built.columns:
        packed = column.label.lower() in ("rgb", "rgba") and column.dtype.itemsize == 4
        if packed and not column.dtype.shape and built.fields.keys().isdisjoint(PACKED):
            blue, green, red, alpha = built.fields.pop(column.key).view("u1").reshape(-1, 4).T
            built.fields |= {"red": red, "green": green, "blue": blue}
            if column.label.lower() == "rgba" or has_alpha or alpha.any():
                built.fields["alpha"] = alpha
            return column
    return None


def write(path: Path, cloud: Cloud, parts: Parts | None = None) -> list[str]:
    own = isinstance(cloud.layout.header, PcdHeader)
    cloud, parts, lost = cols.parts_in_colour_depth(cloud, parts, own)
    station = cloud.stations[0] if len(cloud.stations) == 1 else Station(len(cloud), np.eye(4))
    header = cloud.layout.header
    if not own:
        header = PcdHeader("binary", station.grid or (1, parts.total), VIEWPOINT, None, {})
    # Some programs move the points by VIEWPOINT and some do not. Each must see them move once.
    viewpoint, view = header.viewpoint, _pose(header.viewpoint)
    if cloud.layout.motion is not None and not np.array_equal(view, np.eye(4)):
        motion = quaternions.in_space(cloud.layout.motion)
        viewpoint = _viewpoint(view := motion @ view @ invert(motion))

    def stored(part: Cloud) -> tuple[dict[str, np.ndarray], list[str]]:
        packed, hidden = _pack_colours(part, header, own)
        fields = {key: v for key, v in part.fields.items() if key not in hidden}
        return fields | packed | (part.layout.header.padding if own else {}), hidden

    fields, hidden = stored(cloud)
    coordinates = cols.coordinate_type(cloud, header.encoding == "ascii")
    found = cols.outputs(cloud, own, coordinates, PCL_NORMALS, fields)
    columns = cols.as_words(cols.numeric(found))
    size = len(cloud) * records.pack(columns, slice(0)).itemsize
    too_long = header.encoding == "binary_compressed" and size > 4 * 10**9  # For its 32-bit sizes.
    encoding = "binary" if too_long else header.encoding
    comments = [*text.comment_lines(cloud.comments), *text.crs_comments(cloud.crs)]
    lines = [f"# {line}" for line in (".PCD v0.7 - Point Cloud Data file format", *comments)]
    if not np.array_equal(sensor := quaternions.in_space(station.pose), view):
        lines.append(f"{SENSOR}{' '.join(_viewpoint(sensor))}>")
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": [c.label for c in columns],
        "SIZE": [c.dtype.itemsize for c in columns],
        "TYPE": [c.dtype.kind.upper() for c in columns],
        "COUNT": [c.values[0].size for c in columns],
        "WIDTH": header.shape[1:],
        "HEIGHT": header.shape[:1],
        "VIEWPOINT": viewpoint,
        "POINTS": [parts.total],
        "DATA": [encoding],
    }
    lines += [" ".join(map(str, (key, *values))) for key, values in entries.items()]
    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(lines) + "\n"))
        if encoding == "ascii":
            from regot.io.words import write_numbers

            write_numbers(stream, [np.asarray(c.values, c.dtype) for c in cols.scalars(columns)])
        elif encoding == "binary":
            for part in parts.clouds:
                held = fields if part is cloud else stored(part)[0]
                records.write_binary(stream, [column.of(part, held) for column in columns])
        else:
            _write_compressed(stream, columns, size)
    holds = "normals CRS comments" + " poses grid" * (len(cloud.stations) == 1)
    return lost + cols.left_out(cloud, own, {*hidden, *(c.key for c in columns)}, holds)


def _pack_colours(
    cloud: Cloud, header: PcdHeader, own: bool
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The one field that PCL takes for colour, and the fields that went into it."""
    keys = channel_names(cloud)[::-1]
    keys += ["alpha"] * ("alpha" in cloud.fields and cloud.fields["alpha"].dtype == np.uint8)
    is_bytes = len(keys) > 2 and all(cloud.fields[key].dtype == np.uint8 for key in keys)
    apart = header.packed is None and not cols.recoloured(cloud, own)
    if not is_bytes or apart or {"rgb", "rgba"} & set(cloud.fields):
        return {}, []
    packed = np.zeros((len(cloud), 4), np.uint8)
    for place, key in enumerate(keys):
        packed[:, place] = cloud.fields[key]
    name, dtype = ("rgba", "<u4") if "alpha" in keys else ("rgb", "<f4")
    if header.packed:
        name, dtype = header.packed.key, header.packed.dtype.str
    return {name: packed.view(dtype)[:, 0]}, keys


def _write_compressed(stream: BinaryIO, columns: list[Written], size: int) -> None:
    start = stream.tell()
    stream.write(bytes(8))
    for column in columns:

        def encode(span: slice, column: Written = column) -> bytes:
            data = records.pack([column], span).tobytes()
            return lzf.compress(data, len(data) * 17 // 16 + 16)  # Pieces can simply be joined.

        records.write_chunks(stream, len(column.values), encode)
    stored = stream.tell() - start - 8
    stream.seek(start)
    stream.write(struct.pack("<II", stored, size))
