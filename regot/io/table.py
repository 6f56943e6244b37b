"""Text tables: XYZ, CSV, TSV, TXT, ASC, Leica's PTS, and Open3D's XYZN and XYZRGB."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regot.geometry import colour
from regot.geometry.cloud import Cloud, Station
from regot.io import columns as cols
from regot.io import guess, names, raster, text, words
from regot.io.cells import Cells, read_cells
from regot.io.columns import Written
from regot.io.dialect import REMARK, Dialect, TableShape, read_shape
from regot.io.files import FormatError

NEW_DELIMITERS = {".csv": ",", ".tsv": "\t"}  # The rest get spaces.
TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
PLACEHOLDER = re.compile(r"((v|x|f|c|var|col|column|field|dim|unnamed:)[ _]?)?\d+|", re.IGNORECASE)
# What follows x, y and z in the formats that know their columns by their number.
FIXED_LABELS = {
    (".pts", 4): ("intensity",),
    (".pts", 7): ("intensity", *colour.CHANNELS),
    (".xyzn", 6): ("nx", "ny", "nz"),
    (".xyzrgb", 6): colour.CHANNELS,
}


@dataclass(frozen=True)
class TableText:
    suffix: str
    shape: TableShape
    later_comments: list[str]
    bom: bool  # Without it, a spreadsheet misreads names that are not ASCII.
    newline: str
    typed: dict[str, words.Strings]  # Fields of numbers as they were spelled: 1.10, 1E5, NA.

    def cut(self, rows: np.ndarray) -> "TableText":
        return replace(self, typed={key: cells.take(rows) for key, cells in self.typed.items()})


def lacks_names(path: Path) -> bool:
    return not raster.is_raster(path) and not names.names_axes(read_shape(path).labels)


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    if raster.is_raster(path):
        return raster.read(path)
    shape = read_shape(path)
    labels = shape.labels if columns is None else names.numbered(columns, shape.width)
    axes = names.find(labels, names.AXIS_NAMES)
    if not (named := len(axes) > 1):
        if columns is not None:
            raise guess.doubt("the columns given have no x and y", "id,x,y,z")
        axes = list(range(_first_axis(shape), shape.width)[:3])
    strict = path.suffix.lower() in (".xyzn", ".xyzrgb") and not named  # All must be numbers.
    cells = read_cells(path, shape, list(range(shape.width)) if strict else axes)
    values = cells.columns
    if not len(values[0]):
        raise FormatError("holds no points")
    for last in (column[-1] for column in values if column.dtype.kind in "TO"):
        if TOTAL.fullmatch(last):
            raise FormatError(f"its last row is a {last!r}, not a point", text.MEND)
    if not named:
        labels = _positional_labels(path.suffix.lower(), values, axes[0])
    elif columns is None:
        guess.check_flat(labels, values)
    found = cols.identify(names.numbered(labels, shape.width), [v.dtype for v in values])
    built = cols.Builder(found, len(values[0])).fill(values)

    titles = [line for i, line in enumerate(shape.above) if i not in (shape.header, shape.count)]
    notes = (REMARK.sub("", s, 1) if REMARK.match(s) else s for s in titles + cells.comments)
    comments = tuple(filter(None, (note.strip(" \t;,|") for note in notes)))
    with path.open("rb") as stream:
        head = stream.readline(text.BLOCK_LENGTH)
    bom, newline = head[:3] == b"\xef\xbb\xbf", "\r\n" if head.endswith(b"\r\n") else "\n"
    typed = {found[i].key: each for i, each in cells.typed.items() if found[i].role == "field"}
    header = TableText(path.suffix.lower(), shape, cells.comments, bom, newline, typed)
    return built.cloud(header, comments=comments, stations=_scans(shape, cells, len(axes)))


def _first_axis(shape: TableShape) -> int:
    """Where x is, in a table that does not say."""
    if not all(map(PLACEHOLDER.fullmatch, shape.labels)):
        line, shown = (shape.header or 0) + 1, ", ".join(shape.labels)[:60]
        raise guess.doubt(f"line {line} names {shown}, but not both x and y", "id,x,y,z")
    if shape.dialect.delimiter and shape.sample[0] == list(map(str, range(shape.width))):
        cause = "its first row could be a point, or pandas' numbers for the columns"
        raise FormatError(cause, "replace it by x,y,z, or if it is a point pass --columns x,y,z")
    # OBJ's vertex lines, which some programs save as a table, all begin with the same tag.
    start = int({row[0] for row in shape.sample} == {"v"} or shape.labels[:1] == [""])
    while not any(row[start] for row in shape.sample):  # A spreadsheet's empty first columns.
        start += 1
    if start in shape.text_columns():
        raise guess.ids_first("text", shape.width)
    return start


def _positional_labels(suffix: str, values: list[np.ndarray], start: int) -> list[str]:
    fixed = FIXED_LABELS.get((suffix, len(values))) if not start else None
    if not fixed or suffix == ".pts":  # Not every PTS is Leica's.
        labels = guess.guess_labels(values, start)
        if not fixed or "nx" in labels:
            return labels
    return ["x", "y", "z", *fixed]


def _scans(shape: TableShape, cells: Cells, dim: int) -> tuple[Station, ...]:
    """Checks the count lines. A PTS file has one before each of its scans."""
    if shape.count is None:
        return ()
    counts = [(0, int(shape.above[shape.count].strip(" \t;,|")), shape.count + 1), *cells.counts]
    stops = [row for row, _, _ in cells.counts] + [len(cells.columns[0])]
    for (start, count, line), stop in zip(counts, stops, strict=True):
        if count != stop - start:
            raise FormatError(
                f"line {line} declares {count:,} points, and {stop - start:,} follow",
                "copy the file again if it is cut short, or else mend that line",
            )
    return tuple(Station(count, np.eye(dim + 1)) for _, count, _ in counts) if cells.counts else ()


def write(path: Path, cloud: Cloud) -> list[str]:
    header, suffix = cloud.layout.header, path.suffix.lower()
    own = isinstance(header, TableText) and header.suffix == suffix
    dialect = header.shape.dialect if own else Dialect(NEW_DELIMITERS.get(suffix, ""))
    delimiter, newline = dialect.delimiter or " ", header.newline if own else "\n"
    counted = header.shape.count is not None if own else suffix == ".pts"
    fixed = suffix in (".xyzn", ".xyzrgb") or (suffix == ".pts" and counted)
    cloud, lost = cols.in_colour_depth(cloud, own) if suffix == ".pts" else (cloud, [])
    columns = cols.scalars(cols.outputs(cloud, own, cols.DOUBLE))
    columns = [c for c in columns if c.dtype.kind in "buifTUS" or set(map(type, c.values)) == {str}]
    if fixed and own and not cols.recoloured(cloud, own):
        columns = columns[: len(cloud.layout.columns)]
    elif fixed:
        columns = _fixed(cloud, suffix, columns)
    counts = [s.count for s in cloud.stations] if counted and cloud.stations else [len(cloud)]
    if own:
        above = _own_lines(header, cloud, columns, counts[0], fixed)
    else:
        above = [str(counts[0])] * counted if fixed else _new_lines(cloud, columns, dialect)
    typed = {}
    if isinstance(header, TableText) and (own or (header.shape.dialect.mark == "." and not fixed)):
        typed = {key: header.typed[key] for key in cols.unchanged(cloud) & header.typed.keys()}

    def cells(start: int, span: slice) -> list[words.Strings]:
        span = slice(start + span.start, start + span.stop)
        return [_cells(c, typed.get(c.key), span, dialect, own) for c in columns]

    with path.open("wb") as stream:
        stream.write(text.encode("\ufeff" * (own and header.bom) + newline.join([*above, ""])))
        for start, count in zip(np.cumsum([0, *counts]).tolist(), counts, strict=False):
            stream.write(f"{count}{newline}".encode() if start else b"")
            words.write_lines(stream, count, partial(cells, start), delimiter, newline)
    labels = [c for c in columns if c.dtype.kind in "TUO" and not dialect.delimiter]
    lost += [f"the line breaks in {c.key}" for c in labels if any("\n" in v for v in c.values)]
    holds = ["normals"] * any(c.role == "normal" for c in columns) + ["scans"] * counted
    holds += ["comments"] * (own or not (fixed or dialect.delimiter))
    return lost + cols.left_out(cloud, own, {c.key for c in columns}, " ".join(holds))


def _fixed(cloud: Cloud, suffix: str, columns: list[Written]) -> list[Written]:
    """The columns of a format whose readers know them by their number alone."""

    def triple(vectors: np.ndarray, role: str, keys: Sequence[str | int]) -> list[Written]:
        each = zip(keys, cols.in_3d(vectors).T, strict=True)
        return [Written("", cols.DOUBLE, role, key, values) for key, values in each]

    xyz, channels = triple(cloud.points, "point", range(3)), colour.channel_names(cloud)
    if suffix == ".pts":
        keys = [cols.field_called(cloud.fields, "intensity"), *channels]
        fields = [c for key in keys for c in columns if c.role == "field" and c.key == key]
        return xyz + fields if fields else xyz[: cloud.dim]
    if suffix == ".xyzn" and cloud.normals is not None:
        return xyz + triple(cloud.normals, "normal", range(3))
    if suffix == ".xyzrgb" and (colours := cloud.colours()) is not None:
        return xyz + triple(colours, "field", channels)
    wanted = "normals" if suffix == ".xyzn" else "colours"
    raise FormatError(f"this format needs {wanted}, and the cloud has none", "write .xyz")


def _new_lines(cloud: Cloud, columns: list[Written], dialect: Dialect) -> list[str]:
    if dialect.delimiter:  # Spreadsheets and CSV readers know no comments.
        return [_header_line([c.label for c in columns], dialect)]
    lines = [f"# {comment}" for comment in text.comment_lines(cloud.comments)]
    if lines or len(columns) > cloud.dim or guess.need_names(cloud.points):
        lines.append("# " + _header_line([c.label for c in columns], dialect))
    return lines


def _own_lines(
    header: TableText, cloud: Cloud, columns: list[Written], count: int, fixed: bool
) -> list[str]:
    shape, labels = header.shape, [column.label for column in columns]
    above = list(shape.above)
    if shape.count is not None:
        above[shape.count] = re.sub(r"\d+", str(count), above[shape.count])
    if labels != [column.label for column in cloud.layout.columns] and not fixed:
        old = "# " * (not shape.dialect.delimiter) if shape.header is None else above[shape.header]
        sign = REMARK.match(old)
        line = (sign[0] if sign else "") + _header_line(labels, shape.dialect)
        if shape.header is None:
            above.insert(len(above) if shape.count is None else shape.count, line)
        else:
            above[shape.header] = line
    return header.later_comments + above


def _header_line(labels: list[str], dialect: Dialect) -> str:
    cells = _quoted(words.strings([" ".join(label.splitlines()) for label in labels]), dialect)
    return (dialect.delimiter or " ").join(words.as_list(cells))


def _cells(
    column: Written, typed: words.Strings, span: slice, dialect: Dialect, own: bool
) -> words.Strings:
    values = column.values[span]
    if column.dtype.kind not in "buif":
        labels = [text.decode(v) if isinstance(v, bytes) else v for v in values.tolist()]
        return _quoted(words.strings(labels), dialect)
    if typed is None or not (own or np.isfinite(values).all()):  # Not all readers know NA.
        return words.printed(values, "." if dialect.delimiter == "," else dialect.mark)
    return _quoted(pa.concat_arrays(typed[span].chunks), dialect)


def _quoted(cells: words.Strings, dialect: Dialect) -> words.Strings:
    special = rf'["\n\r{dialect.delimiter}]|^\s|\s$' if dialect.delimiter else r'["\s]|^$'
    needed = pc.match_substring_regex(cells, rf"{special}|^(#|//|%)")
    some = pc.replace_substring(cells.filter(needed), '"', '""')
    some = some if dialect.delimiter else pc.replace_substring_regex(some, r"[\r\n]+", " ")
    return pc.replace_with_mask(cells, needed, words.glued(['"', some, '"']))
