"""Text tables: XYZ, CSV, TSV, TXT, ASC and Leica's PTS."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud, Station
from regot.io import columns as cols
from regot.io import names, records, text
from regot.io.cells import Cells, read_cells, read_shape, text_columns
from regot.io.columns import Output
from regot.io.dialect import COMMENT, Dialect, TableShape
from regot.io.digits import format_rows
from regot.io.files import FilePath, FormatError, reading

DELIMITERS = {".csv": ",", ".tsv": "\t"}  # Of a new file; the rest get spaces.
TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
PTS_FIELDS = {4: ["intensity"], 7: ["intensity", *cols.CHANNELS]}


@dataclass(frozen=True)
class Header:
    suffix: str
    shape: TableShape
    later_comments: list[str]
    bom: bool  # Without it, a spreadsheet misreads names that are not ASCII.
    newline: str


def read(path: Path, columns: Sequence[str] | None = None) -> Cloud:
    shape = read_shape(path)
    width, words = len(shape.sample[0]), text_columns(shape)
    labels = shape.labels if columns is None else names.numbered(columns, width)
    if columns is not None and not names.names_axes(labels):
        raise FormatError("the columns given have no x and y", "name them as in --columns id,x,y,z")
    # OBJ's vertex lines, which some programs save as a table, all begin with the same tag.
    start = int(0 in words and {row[0] for row in shape.sample} == {"v"})
    while not any(row[start] for row in shape.sample):  # A spreadsheet's empty first columns.
        start += 1
    named = names.names_axes(labels)
    if not named and start in words:
        raise _ids_first("text", width)
    axes = names.find(labels, names.AXES) if named else list(range(start, width)[:3])
    cells = read_cells(path, shape, axes)
    values = cells.columns
    for last in (column[-1] for column in values if column.dtype.kind in "TO"):
        if TOTAL.fullmatch(last):
            raise FormatError(f"its last row is a {last!r}, not a point", text.MEND)
    if not named:
        labels = _positional_labels(path, shape, values, start)
    columns_found = cols.identify(names.numbered(labels, width), [v.dtype for v in values])
    built = cols.Builder(columns_found, len(values[0])).fill(values)

    titles = [line for i, line in enumerate(shape.above) if i not in (shape.header, shape.count)]
    notes = (
        COMMENT.sub("", line, 1) if COMMENT.match(line) else line
        for line in titles + cells.comments
    )
    comments = tuple(filter(None, (note.strip(" \t;,|") for note in notes)))
    with path.open("rb") as stream:
        head = stream.readline(text.BLOCK)
    newline = "\r\n" if head.endswith(b"\r\n") else "\n"
    header = Header(
        path.suffix.lower(), shape, cells.comments, head[:3] == b"\xef\xbb\xbf", newline
    )
    return built.cloud(path, header, comments=comments, stations=_scans(shape, cells, len(axes)))


def lacks_names(path: Path) -> bool:
    return not names.names_axes(read_shape(path).labels)


def _ids_first(kind: str, width: int) -> FormatError:
    order = "id,x,y,z" if width > 3 else "id,x,y"
    return FormatError(
        f"its first column looks like point IDs ({kind}), and no header names x and y",
        f"name the columns, as in --columns {order} (columns=), with y first for northings",
    )


def _positional_labels(
    path: Path, shape: TableShape, values: list[np.ndarray], start: int
) -> list[str]:
    first = values[start]
    rising = len(values) > start + 3 and len(first) > 1 and (first[1:] > first[:-1]).all()
    if rising and (first == np.rint(first)).all():
        raise _ids_first("rising whole numbers", len(values))
    labels = cols.guess_labels(values, start)
    if shape.header is not None:
        rest = zip(labels[start + 3 :], shape.labels[start + 3 :], strict=True)
        for label, place in zip(shape.labels, labels, strict=True):
            if names.axis_of(label) not in (None, place):
                raise FormatError(
                    f"line {shape.header + 1} names {label}, but not both x and y",
                    "name the columns, as in --columns id,x,y,z (columns=)",
                )
        labels[start + 3 :] = [own if guess.startswith("column") else guess for guess, own in rest]
    elif path.suffix.lower() == ".pts" and "nx" not in labels and len(values) in PTS_FIELDS:
        labels[3:] = PTS_FIELDS[len(values)] if not start else labels[3:]
    return labels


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


def read_picks(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """Picked pairs, one a row: x, y, z in the source, then in the target, and maybe a label."""
    with reading(path) as file:
        shape = read_shape(file)
        words = text_columns(shape)
        axes = [i for i in range(len(shape.sample[0])) if i not in words]
        axes = axes[1:] if len(axes) in (5, 7) and axes[0] == 0 else axes
        if len(axes) not in (4, 6):
            raise FormatError(
                f"has {len(axes)} columns of numbers",
                "give x, y, z in the source and then in the target, one pair a row",
            )
        values = read_cells(file, shape, axes).columns
        sides = [axes[: len(axes) // 2], axes[len(axes) // 2 :]]
        if shape.labels:
            sides = _picks_by_name(shape.labels, axes) or sides
        if not all(np.isfinite(values[i]).all() for i in axes):
            raise FormatError("holds NaN or infinity", "remove those pairs")
    source, target = (np.column_stack([values[i] for i in side]) for side in sides)
    return source, target


def _picks_by_name(labels: list[str], axes: list[int]) -> list[list[int]] | None:
    """The columns of each side, if the header has each axis twice: x1,x2,… or target_x,…"""
    target = re.compile(r"target|ref|dst|dest", re.IGNORECASE)
    found: dict[str, list[int]] = {axis: [] for axis in "xyz"[: len(axes) // 2]}
    for i in sorted(axes, key=lambda i: bool(target.search(labels[i]))):
        words = re.findall(r"[a-z]+", labels[i].lower())
        for axis in found.keys() & {names.axis_of(word) or "" for word in words}:
            found[axis].append(i)
    pairs = list(found.values())
    complete = all(len(pair) == 2 for pair in pairs)
    return [list(side) for side in zip(*pairs, strict=True)] if complete else None


def write(path: Path, cloud: Cloud) -> list[str]:
    header, suffix = cloud.layout.header, path.suffix.lower()
    own = isinstance(header, Header) and header.suffix == suffix
    cloud, lost = cols.with_byte_colours(cloud) if suffix == ".pts" and not own else (cloud, [])
    columns = cols.scalars(cols.outputs(cloud, own, cols.DOUBLE))
    columns = [
        c for c in columns if c.dtype.kind in "buifTUS" or all(isinstance(v, str) for v in c.values)
    ]
    dialect = header.shape.dialect if own else Dialect(DELIMITERS.get(suffix, ""))
    newline = header.newline if own else "\n"
    counted = header.shape.count is not None if own else suffix == ".pts"
    if suffix == ".pts" and counted:  # Other programs know its columns by their number alone.
        columns = columns[: len(cloud.layout.columns)] if own else _pts_columns(cloud, columns)
    counts = [s.count for s in cloud.stations] if counted and cloud.stations else [len(cloud)]
    if own:
        above = _own_lines(header, cloud, columns)
    else:
        above = [str(counts[0])] if counted else _new_lines(cloud, columns, dialect)

    longest = max([1, *(max(map(len, c.values)) for c in columns if c.dtype.kind not in "buif")])
    mark = "." if dialect.delimiter == "," else dialect.mark
    style = {"delimiter": dialect.delimiter or " ", "mark": mark, "end": newline}
    with path.open("wb") as stream:
        stream.write(text.encode("\ufeff" * (own and header.bom) + newline.join([*above, ""])))
        start = 0
        for index, count in enumerate(counts):
            stream.write(f"{count}{newline}".encode() if index else b"")
            scan = [c._replace(values=c.values[start : start + count]) for c in columns]

            def encode(span: slice, scan: list[Output] = scan) -> bytes:
                return format_rows([_printable(c.values[span], dialect) for c in scan], **style)

            records.write_chunks(
                stream, count, min(records.TEXT_CHUNK, 2**22 // longest + 1), encode
            )
            start += count
    holds = ["normals"] * any(c.role == "normal" for c in columns) + ["scans"] * counted
    holds += ["comments"] * (own or not (counted or dialect.delimiter))
    return lost + cols.left_out(cloud, own, {c.key for c in columns}, " ".join(holds))


def _pts_columns(cloud: Cloud, columns: list[Output]) -> list[Output]:
    keys = [cols.field_called(cloud.fields, "intensity"), *cols.colour_fields(cloud)]
    fields = [c for key in keys for c in columns if c.role == "field" and c.key == key]
    xyz = [Output("", cols.DOUBLE, "point", i, v) for i, v in enumerate(cols.in_3d(cloud.points).T)]
    return xyz + fields if fields else columns[: cloud.dim]


def _new_lines(cloud: Cloud, columns: list[Output], dialect: Dialect) -> list[str]:
    if dialect.delimiter:  # Spreadsheets and CSV readers know no comments.
        return [_header_line([c.label for c in columns], dialect)]
    lines = [f"# {comment}" for comment in text.comment_lines(cloud.comments)]
    if lines or len(columns) > cloud.dim:
        lines.append("# " + _header_line([c.label for c in columns], dialect))
    return lines


def _own_lines(header: Header, cloud: Cloud, columns: list[Output]) -> list[str]:
    shape, labels = header.shape, [column.label for column in columns]
    above = list(shape.above)
    if labels != [column.label for column in cloud.layout.columns]:
        old = "# " if shape.header is None else shape.above[shape.header]
        sign = (
            COMMENT.match(old) if shape.header is not None or not shape.dialect.delimiter else None
        )
        line = (sign[0] if sign else "") + _header_line(labels, shape.dialect)
        if shape.header is None:
            above.insert(len(above) if shape.count is None else shape.count, line)
        else:
            above[shape.header] = line
    return header.later_comments + above


def _header_line(labels: list[str], dialect: Dialect) -> str:
    cells = (_quoted(" ".join(label.splitlines()), dialect) for label in labels)
    return (dialect.delimiter or " ").join(cells)


def _quoted(cell: str, dialect: Dialect) -> str:
    if not dialect.delimiter:
        cell = " ".join(cell.splitlines())
    special = f'["\n\r{dialect.delimiter}]' if dialect.delimiter else r'["\s]|^$'
    if re.search(special, cell) or COMMENT.match(cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _printable(values: np.ndarray, dialect: Dialect) -> np.ndarray:
    if values.dtype.kind in "buif":
        return values
    cells = (text.decode(cell) if isinstance(cell, bytes) else cell for cell in values.tolist())
    return np.array([text.encode(_quoted(cell, dialect)) for cell in cells])
