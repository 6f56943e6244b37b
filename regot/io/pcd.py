"""PCL's PCD: text, binary or compressed, with its rows, viewpoint and packed colours."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from regot.geometry.cloud import Cloud, Column, Station
from regot.io import columns as cols
from regot.io import quaternions, records, text
from regot.io.columns import Builder, Output
from regot.io.files import FormatError, check_holds, check_memory

ENCODINGS = "ascii", "binary", "binary_compressed"
SIZES = {"F": ("4", "8"), "I": ("1", "2", "4", "8"), "U": ("1", "2", "4", "8")}
PACKED = "blue", "green", "red", "alpha"  # The bytes of an rgb field.
NORMALS = "normal_x", "normal_y", "normal_z"
PADDING = "_"
VIEWPOINT = ["0", "0", "0", "1", "0", "0", "0"]


@dataclass(frozen=True)
class Header:
    encoding: str
    shape: tuple[int, int]  # Height and width.
    viewpoint: list[str]
    packed: Column | None  # The column whose bytes became the colour fields.
    padding: dict[str, np.ndarray]


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with path.open("rb") as stream:
        lines = text.header_lines(stream, "DATA")
        entries = {w[0].upper(): w[1:] for line in lines if (w := line.split())}
        columns, shape, encoding = _parse(entries)
        count, offset = shape[0] * shape[1], stream.tell()
        if encoding == "ascii":
            with text.open_text(stream) as body:
                rows = text.RowStream(body, size, len(lines) + 1)
                built = records.read_text(rows, columns, count)
                rows.finish()
        elif encoding == "binary":
            built = records.read_binary(path, offset, columns, count)
            records.check_end(path, offset + count * sum(c.dtype.itemsize for c in columns))
        else:
            built = _read_compressed(path, offset, columns, count)
    viewpoint = entries.get("VIEWPOINT", VIEWPOINT)
    numbers = [float(word) for word in viewpoint]
    if len(numbers) != 7 or not np.isfinite(numbers).all():
        raise FormatError("its VIEWPOINT is not seven numbers")
    pose = quaternions.pose_of(numbers[:3], numbers[3:])
    if built.points.shape[1] == 2:
        pose = pose[np.ix_([0, 1, 3], [0, 1, 3])]
    station = Station(count, pose, shape if min(shape) > 1 else None)
    padding = {c.key: built.fields.pop(c.key) for c in columns if c.label == PADDING}
    header = Header(encoding, shape, viewpoint, _unpack_colours(built), padding)
    comments = (line[1:] for line in lines if line.startswith("#") and ".PCD v" not in line)
    return built.cloud(path, header, stations=(station,), **text.split_comments(comments))


def _parse(entries: dict[str, list[str]]) -> tuple[tuple[Column, ...], tuple[int, int], str]:
    labels = entries.get("FIELDS", entries.get("COLUMNS", []))
    described = [
        entries.get(key, [default] * len(labels))
        for key, default in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
    ]
    if not labels or any(len(entry) != len(labels) for entry in described):
        raise FormatError("its FIELDS, SIZE, TYPE and COUNT lines do not agree")
    dtypes = []
    for label, kind, size, count in zip(labels, *described, strict=True):
        if size not in SIZES.get(kind.upper(), ()) or not count.isdecimal() or not int(count):
            raise FormatError(f"its field {label} has TYPE {kind}, SIZE {size} and COUNT {count}")
        dtypes.append((f"<{kind.lower()}{size}", () if int(count) == 1 else (int(count),)))
    sizes = {k: "".join(entries[k]) for k in ("WIDTH", "HEIGHT", "POINTS") if k in entries}
    if not all(map(str.isdecimal, sizes.values())) or not {"WIDTH", "POINTS"} & set(sizes):
        raise FormatError("its WIDTH, HEIGHT and POINTS are not counts")
    height, width = int(sizes.get("HEIGHT", 1)), int(sizes.get("WIDTH") or sizes["POINTS"])
    if int(sizes.get("POINTS", height * width)) != height * width:
        raise FormatError(
            f"declares {int(sizes['POINTS']):,} points in {height:,} rows of {width:,}"
        )
    if (encoding := " ".join(entries["DATA"]).lower()) not in ENCODINGS:
        raise FormatError(f"its DATA is {encoding[:20]!r}", f"save it as {' or '.join(ENCODINGS)}")
    return cols.identify(labels, dtypes), (height, width), encoding


def _read_compressed(path: Path, offset: int, columns: tuple[Column, ...], count: int) -> Builder:
    from regot.io import lzf

    stored, size = map(int, records.read_into(path, offset, np.empty(2, "<u4")))
    check_holds(count, "points", stored, path.stat().st_size - offset - 8)
    check_holds(count, "points", size, stored * lzf.MAX_RATIO)
    ends = np.cumsum([0, *(count * column.dtype.itemsize for column in columns)])
    if size != ends[-1]:
        raise FormatError(f"declares {count:,} points, which its compressed data do not match")
    check_memory(count, 24 + 2 * size // max(count, 1))
    data = lzf.decompress(records.read_into(path, offset + 8, np.empty(stored, np.uint8)), size)
    fields = zip(columns, ends, strict=False)  # Each field's values lie together.
    return Builder(columns, count).fill(np.frombuffer(data, c.dtype, count, at) for c, at in fields)


def _unpack_colours(built: Builder) -> Column | None:
    for column in built.columns:
        packed = column.label.lower() in ("rgb", "rgba") and column.dtype.itemsize == 4
        if packed and not column.dtype.shape and built.fields.keys().isdisjoint(PACKED):
            blue, green, red, alpha = built.fields.pop(column.key).view("u1").reshape(-1, 4).T
            built.fields |= {"red": red, "green": green, "blue": blue}
            if column.label.lower() == "rgba" or alpha.any():
                built.fields["alpha"] = alpha
            return column
    return None


def write(path: Path, cloud: Cloud) -> list[str]:
    own = isinstance(cloud.layout.header, Header)
    cloud, lost = (cloud, []) if own else cols.with_byte_colours(cloud)
    station = cloud.stations[0] if len(cloud.stations) == 1 else Station(len(cloud), np.eye(4))
    header = cloud.layout.header
    if not own:
        header = Header("binary", station.grid or (1, len(cloud)), [], None, {})
    viewpoint = header.viewpoint
    if not own or cloud.layout.motion is not None:
        pose = quaternions.in_space(station.pose)
        numbers = (*pose[:3, 3], *quaternions.quaternion_of(pose))
        viewpoint = [repr(float(number)).removesuffix(".0") for number in numbers]

    packed, hidden = _pack_colours(cloud, header, own)
    coordinates = cols.coordinate_type(cloud, header.encoding == "ascii")
    fields = {key: v for key, v in cloud.fields.items() if key not in hidden}
    found = cols.outputs(cloud, own, coordinates, NORMALS, fields | packed | header.padding)
    columns = cols.as_words(cols.numeric(found))
    size = len(cloud) * records.pack(columns, slice(0)).itemsize
    too_long = header.encoding == "binary_compressed" and size > 4 * 10**9  # For its 32-bit sizes.
    encoding = "binary" if too_long else header.encoding
    comments = [*text.comment_lines(cloud.comments), *text.crs_comments(cloud.crs)]
    lines = [f"# {line}" for line in (".PCD v0.7 - Point Cloud Data file format", *comments)]
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": [c.label for c in columns],
        "SIZE": [c.dtype.itemsize for c in columns],
        "TYPE": [c.dtype.kind.upper() for c in columns],
        "COUNT": [c.values[0].size for c in columns],
        "WIDTH": header.shape[1:],
        "HEIGHT": header.shape[:1],
        "VIEWPOINT": viewpoint,
        "POINTS": [len(cloud)],
        "DATA": [encoding],
    }
    lines += [" ".join(map(str, (key, *values))) for key, values in entries.items()]
    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(lines) + "\n"))
        if encoding == "ascii":
            records.write_text(stream, cols.scalars(columns))
        elif encoding == "binary":
            records.write_binary(stream, cloud.points, columns)
        else:
            _write_compressed(stream, columns, size)
    holds = "normals CRS comments" + " poses grid" * (len(cloud.stations) == 1)
    return lost + cols.left_out(cloud, own, {*hidden, *(c.key for c in columns)}, holds)


def _pack_colours(
    cloud: Cloud, header: Header, own: bool
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The one field that PCL takes for colour, and the fields that went into it."""
    keys = cols.colour_fields(cloud)[::-1] + ["alpha"] * ("alpha" in cloud.fields)
    is_bytes = len(keys) > 2 and all(cloud.fields[key].dtype == np.uint8 for key in keys)
    if not is_bytes or (own and header.packed is None) or {"rgb", "rgba"} & set(cloud.fields):
        return {}, []
    packed = np.zeros((len(cloud), 4), np.uint8)
    for place, key in enumerate(keys):
        packed[:, place] = cloud.fields[key]
    name, dtype = ("rgba", "<u4") if "alpha" in keys else ("rgb", "<f4")
    if header.packed:
        name, dtype = header.packed.key, header.packed.dtype.str
    return {name: packed.view(dtype)[:, 0]}, keys


def _write_compressed(stream: BinaryIO, columns: list[Output], size: int) -> None:
    from regot.io import lzf

    start = stream.tell()
    stream.write(bytes(8))
    for column in columns:

        def encode(span: slice, column: Output = column) -> memoryview:
            return lzf.compress(records.pack([column], span).view(np.uint8)).data

        records.write_chunks(stream, len(column.values), 4 * cols.CHUNK, encode)
    stored = stream.tell() - start - 8
    stream.seek(start)
    stream.write(struct.pack("<II", stored, size))
