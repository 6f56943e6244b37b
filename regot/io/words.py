"""Lines of text as cells and numbers, and back, by Arrow's compute functions.

Those run on the calling thread and release the GIL, so they share regot's pool and survive a fork.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regot.geometry.cloud import Column
from regot.geometry.polygons import ranges
from regot.io import text
from regot.io.columns import SINGLE, Builder, single_suffices
from regot.io.files import FormatError, check_holds
from regot.io.records import write_chunks

Strings = Any  # An Arrow array of them. It is never validated, so any encoding passes through.
PLAIN_BELOW = 1e10  # Arrow prints larger numbers with an exponent.


def strings(items: Sequence[str]) -> Strings:
    return pa.array([text.encode(item) for item in items], pa.binary()).view(pa.string())


def as_list(cells: Strings) -> list[str]:
    return [text.decode(cell) for cell in cells.cast(pa.binary()).to_pylist()]


def lines_of(block: str) -> Strings:
    """The lines of a block, each with its newline."""
    data = text.encode(block)
    ends = np.flatnonzero(np.frombuffer(b"\n" + data, np.uint8) == ord("\n")).astype(np.int32)
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))


def matching(cells: Strings, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(cells.cast(pa.binary()), pattern), bool)


@dataclass(frozen=True)
class Rows:
    """Lines of a file, as cells."""

    cells: Strings  # End to end.
    counts: np.ndarray  # How many each row holds.
    lines: np.ndarray  # Each row's number in the file.
    values: np.ndarray = field(default_factory=lambda: np.empty(0))  # Once they are `numeric`.

    @classmethod
    def split(cls, lines: Strings, numbers: np.ndarray, delimiter: str = "") -> "Rows":
        """Cells between delimiters, or else between runs of white space."""
        if delimiter:
            lists = pc.split_pattern(lines, delimiter)
            return cls(pc.ascii_trim_whitespace(lists.values), np.diff(lists.offsets), numbers)
        lines = pc.ascii_trim_whitespace(lines)
        if not (filled := np.asarray(pc.binary_length(lines)) > 0).all():
            lines, numbers = lines.filter(filled), numbers[filled]
        lists = pc.ascii_split_whitespace(lines)
        return cls(lists.values, np.diff(lists.offsets), numbers)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, span: slice) -> "Rows":
        start, stop = (int(self.counts[:edge].sum()) for edge in span.indices(len(self))[:2])
        cells = slice(start, stop)
        return Rows(self.cells[cells], self.counts[span], self.lines[span], self.values[cells])

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        cells, *arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(pa.concat_arrays(cells), *map(np.concatenate, arrays))

    @property
    def starts(self) -> np.ndarray:
        """Where each row's first cell is."""
        return np.cumsum(self.counts) - self.counts

    def numeric(self) -> "Rows":
        try:
            return replace(self, values=np.asarray(self.cells.cast(pa.float64())))
        except (pa.ArrowInvalid, UnicodeError):
            if len(self) > 1:  # Arrow does not say where.
                self[: len(self) // 2].numeric()
                self[len(self) // 2 :].numeric()
            shown = " ".join(as_list(self.cells))[:40]
            cause = f"line {self.lines[0]} is not numbers: {shown!r}"
            raise FormatError(cause, text.MEND) from None

    def require(self, good: np.ndarray, cause: str) -> None:
        """Refuse the first row that is not `good`."""
        if not good.all():
            raise FormatError(f"line {self.lines[np.argmin(good)]} {cause}", text.MEND)

    def require_width(self, good: np.ndarray, width: int) -> None:
        if not good.all():
            count = self.counts[np.argmin(good)]
            self.require(good, f"holds {count} value{'s' * int(count != 1)}, not {width}")

    def matrix(self, width: int) -> np.ndarray:
        self.require_width(self.counts == width, width)
        return self.values.reshape(-1, width)


class RowStream:
    """The rest of a file of numbers and comments. If it is `flowing`, each value is a row."""

    def __init__(self, stream: TextIO, size: int, line: int = 1, flowing: bool = False) -> None:
        self.size, self.flowing, self.comments = size, flowing, list[str]()
        self._parsed = text.in_batches(self._parse, text.blocks(stream, line))
        self._waiting = Rows(strings([]), np.empty(0, int), np.empty(0, int))

    def _parse(self, block: tuple[int, str]) -> tuple[Rows, list[str]]:
        first, content = block
        comments = text.COMMENT.findall(content) if "#" in content else []
        lines = lines_of(text.COMMENT.sub("", content) if comments else content)
        rows = Rows.split(lines, first + np.arange(len(lines))).numeric()
        if self.flowing:
            numbers = np.repeat(rows.lines, rows.counts)
            rows = replace(rows, counts=np.ones(len(numbers), np.int32), lines=numbers)
        return rows, comments

    def peek(self, least: int = 1) -> Rows:
        """The rows that come next: `least` or more, unless the file ends first."""
        while len(self._waiting) < least and (more := next(self._parsed, None)):
            self._waiting = Rows.join([self._waiting, more[0]]) if self._waiting else more[0]
            self.comments += more[1]
        return self._waiting

    def skip(self, count: int) -> None:
        self._waiting = self._waiting[count:]

    def take(self, count: int, what: str, each: int = 1) -> Iterator[Rows]:
        """`count` things of `each` rows, some at a time."""
        left = count
        while left > 0:
            rows = self.peek(each)
            if not (held := min(len(rows) // each, left)):
                raise FormatError(f"is cut short: it declares {count:,} {what}, and lacks {left:,}")
            self.skip(held * each)
            left -= held
            yield rows[: held * each]

    def finish(self) -> None:
        if rows := self.peek():
            cause = f"line {rows.lines[0]} is past the counts in its header"
            raise FormatError(cause, "correct them, or export it again")

    def points(self, columns: Sequence[Column], count: int) -> Builder:
        widths = [column.dtype.itemsize // column.dtype.base.itemsize for column in columns]
        total, start = sum(widths), 0
        check_holds(count, "points", count * total, self.size)
        built = Builder(columns, count)
        for rows in self.take(count, "points", total if self.flowing else 1):
            if self.flowing:
                lines = rows.lines[::total]
                rows = replace(rows, counts=np.full(len(lines), total), lines=lines)
            matrix, at = rows.matrix(total), 0
            for column, target, width in zip(columns, built.targets, widths, strict=True):
                part = target[start : start + len(rows)].reshape(len(rows), width)
                part[:] = values = matrix[:, at : at + width]
                if (kind := column.dtype.base).kind in "ui":
                    if kind.itemsize == 8 and np.abs(values).max() >= 2**53:  # Past a double.
                        cells = rows.cells.take(ranges(rows.starts + at, rows.counts * 0 + width))
                        part[:] = np.asarray(cells.cast(kind.name)).reshape(part.shape)
                    good = (part.astype(kind).astype(float) == values).all(axis=1)
                    rows.require(good, f"has a {column.label} that is no {kind.name}")
                at += width
            start += len(rows)
        for role, vectors in (("point", built.points), ("normal", built.normals)):
            # Many files declare map coordinates single, and print the digits of doubles.
            single = all(column.dtype == SINGLE for column in columns if column.role == role)
            if vectors is not None and single and (role == "normal" or single_suffices(vectors)):
                vectors[:] = vectors.astype(SINGLE)
        return built


def printed(values: np.ndarray, mark: str = ".") -> Strings:
    """Each number in the fewest digits that read back to its bits."""
    kind, size = values.dtype.kind, values.dtype.itemsize
    dtype = {"b": "u1", "f": "f4" if size <= 4 else "f8"}.get(kind, f"{kind}{size}")
    values = np.ascontiguousarray(values, dtype)
    cells = pa.array(values).cast(pa.string())
    # Readers of OFF and of tables tell a fraction from a count by its decimal mark.
    if kind == "f" and (whole := (values == np.rint(values)) & (abs(values) < PLAIN_BELOW)).any():
        cells = pc.replace_with_mask(cells, whole, glued([cells.filter(whole), ".0"]))
    return cells if mark == "." else pc.replace_substring(cells, ".", mark)


def glued(parts: Sequence[Strings | str], between: str = "") -> Strings:
    """For each row, its cells of `parts` as one. A `str` is the same in every row."""
    return pc.binary_join_element_wise(*parts, between)


def in_runs(cells: Strings, counts: np.ndarray) -> Strings:
    """Each run of `counts` cells as one, with spaces between."""
    return pc.binary_join(pa.ListArray.from_arrays(np.r_[0, np.cumsum(counts)], cells), " ")


def as_bytes(lines: Strings) -> memoryview:
    _, offsets, data = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(data)[start:stop]


def write_lines(
    stream: BinaryIO,
    count: int,
    cells: Callable[[slice], Sequence[Strings | str]],
    delimiter: str = " ",
    end: str = "\n",
) -> None:
    def encode(span: slice) -> memoryview:
        parts = [part for column in cells(span) for part in (delimiter, column)]
        return as_bytes(glued([*parts[1:], end]))

    write_chunks(stream, count, encode)


def write_numbers(stream: BinaryIO, columns: Sequence[np.ndarray], *tags: str) -> None:
    """A line for each row, after the same `tags`."""
    write_lines(stream, len(columns[0]), lambda span: [*tags, *(printed(c[span]) for c in columns)])
