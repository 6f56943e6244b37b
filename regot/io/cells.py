"""The rows of a text table, as an array for each column."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regot.compute.threads import parallel_map
from regot.io import text, words
from regot.io.dialect import REMARK, Dialect, TableShape
from regot.io.files import FormatError
from regot.io.words import Rows, Strings

BLANKS = "", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"
SERIAL = r"^(0\d+|-?\d{16,})$"  # Digits of which a double would lose some, as of 007.
QUOTED_OR_REMARK = re.compile(r'"[^"]*"|^[ \t]*(?:#|//|%)[^\r\n]*', re.MULTILINE)
WHOLLY_QUOTED = r'^("[^"]*"|[^"]*)$'
GLANCE = 16  # Cells tried first: Arrow is slow to fail on many.
COMPARED = 1000  # Rows whose spellings are.


class Cells(NamedTuple):
    columns: list[np.ndarray]
    typed: dict[int, Strings]  # The cells of numbers that printing might not give back.
    comments: list[str]
    counts: list[tuple[int, int, int]]  # Of a PTS file's later scans: row, count and line.


def read_cells(path: Path, shape: TableShape, axes: list[int]) -> Cells:
    """Every row. The columns `axes` must hold numbers; any other may hold text."""
    parts, comments, counts, rows = [list[Any]() for _ in range(shape.width)], [], [], 0
    with text.open_text(path, newline="") as stream:
        blocks = text.blocks(stream, len(list(islice(stream, len(shape.above)))) + 1)
        for block in text.in_batches(partial(_block, shape, axes), blocks):
            comments += block.comments
            counts += [(rows + row, count, line) for row, count, line in block.counts]
            rows += len(block.columns[0])
            for part, column in zip(parts, block.columns, strict=True):
                part.append(column)

    @np.errstate(invalid="ignore")
    def whole(index: int) -> tuple[np.ndarray, Strings]:
        part, parts[index] = parts[index], []
        if index in axes:
            return np.concatenate(part), None
        return _field(pa.chunked_array(part), shape.dialect)

    columns, typed = zip(*parallel_map(whole, range(shape.width)), strict=True)
    return Cells(list(columns), {i: t for i, t in enumerate(typed) if t}, comments, counts)


def _block(shape: TableShape, axes: list[int], block: tuple[int, str]) -> Cells:
    """Some rows, whose columns other than `axes` are still text."""
    (first, content), dialect, found = block, shape.dialect, Cells([], {}, [], [])

    def less_remark(match: re.Match[str]) -> str:
        if not REMARK.match(match[0]):
            return match[0]
        cells = dialect.cells(match[0])  # A point's name may begin as a comment does.
        named = len(cells) == shape.width and 0 in shape.text_columns()
        if named and all(dialect.is_number(cells[axis]) for axis in axes):
            return match[0]
        found.comments.append(match[0])
        return ""

    content = content.replace("\r", "\n") if "\n" not in content[:-1] else content
    if "#" in content or "%" in content or ("/" in content and "//" in content):
        content = QUOTED_OR_REMARK.sub(less_remark, content)
    rows = _split(first, content, dialect)
    starts, lines, lengths = rows.starts, rows.lines, np.asarray(pc.binary_length(rows.cells))
    if (rows.counts != shape.width).any() or not lengths.all():
        places = np.arange(1, len(lengths) + 1) - np.repeat(starts, rows.counts)
        filled = np.maximum.reduceat(places * (lengths > 0), starts)  # Up to the last that is.
        kept = filled > 0
        for row in np.flatnonzero((filled == 1) & (shape.count is not None)):
            if (count := words.as_list(rows.cells[starts[row] :][:1])[0]).isdecimal():
                kept[row] = False
                found.counts.append((int(kept[:row].sum()), int(count), lines[row]))
        fitting = (filled <= shape.width) & (rows.counts >= shape.width)
        rows.require_width(fitting | ~kept, shape.width)
        starts, lines = starts[kept], lines[kept]
    for index in range(shape.width):
        cells = rows.cells.take(starts + index)
        found.columns.append(_axis(cells, dialect, lines, index) if index in axes else cells)
    return found


def _split(first: int, content: str, dialect: Dialect) -> Rows:
    lines = words.lines_of(content)
    rows = Rows.split(lines, first + np.arange(len(lines)), dialect.delimiter)
    if '"' not in content:
        return rows
    if words.matching(rows.cells, WHOLLY_QUOTED).all():
        return replace(rows, cells=pc.ascii_trim(rows.cells, '"'))
    # Some quotes hold delimiters, quotes or line breaks.
    source = io.StringIO(re.sub(r'" +(?=\r?\n)', '"', content), newline="")
    options: dict[str, Any] = {"delimiter": dialect.delimiter or " ", "skipinitialspace": True}
    reader, records, ends = csv.reader(source, strict=True, **options), [], [0]
    try:
        for record in reader if dialect.delimiter else map(dialect.cells, source):
            records.append(record or [""])
            ends.append(reader.line_num or len(ends))
    except csv.Error:
        raise FormatError(f"line {first + ends[-1]} has an unmatched quote", text.MEND) from None
    cells = words.strings([cell.strip(" \t") for record in records for cell in record])
    return Rows(cells, np.array(list(map(len, records))), first + np.array(ends[:-1]))


def _cast(cells: Strings, kind: str) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid, UnicodeError):
        cells[:GLANCE].cast(kind)
        return np.asarray(cells.cast(kind))
    return None


def _numbers(cells: Strings, dialect: Dialect) -> np.ndarray | None:
    """The cells as doubles, or None if any is something else."""
    bare = cells
    if dialect.mark == ",":  # A point is then no decimal mark, and must not pass for one.
        bare = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    values = _cast(bare, "float64")
    if values is None and all(map(dialect.is_number, words.as_list(cells[:GLANCE]))):
        spelled = list(map(dialect.number, words.as_list(cells)))  # As 1,234.5 or −3 are.
        return None if None in spelled else np.array(spelled)
    return values


def _axis(cells: Strings, dialect: Dialect, lines: np.ndarray, index: int) -> np.ndarray:
    if (values := _numbers(cells, dialect)) is not None:
        return values
    row, cell = next((i, c) for i, c in enumerate(words.as_list(cells)) if not dialect.is_number(c))
    found = repr(cell[:40]) if cell else "nothing"
    cause = f"has {found} in column {index + 1}, where a number such as 1{dialect.mark}5 belongs"
    raise FormatError(f"line {lines[row]} {cause}", text.MEND)


def _field(cells: Strings, dialect: Dialect) -> tuple[np.ndarray, Strings]:
    """Whole numbers in a small type, doubles with their spelling, or text."""
    for kind in ("int64", "uint64"):
        values = _cast(cells, kind)
        if values is not None and cells.equals(pa.chunked_array([values]).cast(pa.string())):
            small = (values.astype(dtype) for dtype in (np.uint8, np.int32))
            return next((cast for cast in small if (cast == values).all()), values), None
    values = _numbers(pc.if_else(pc.is_in(cells, words.strings(BLANKS)), "nan", cells), dialect)
    if values is not None and not words.matching(cells.filter(values % 1 == 0), SERIAL).any():
        # Pegs 1.1 and 1.10 differ in their spelling alone.
        pairs = zip(values[:COMPARED].tolist(), cells[:COMPARED].to_pylist(), strict=True)
        if len(spellings := {pair for pair in pairs if pair[0] % 1 > 0}) == len(dict(spellings)):
            return values, cells
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:  # Bytes of another encoding, which only Python's strings carry through.
        return np.array(words.as_list(cells), object), None
    labels = [np.asarray(chunk).astype(np.dtypes.StringDType()) for chunk in cells.chunks]
    return np.concatenate(labels), None
