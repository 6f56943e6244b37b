"""The rows of a text table, as an array for each column."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from regot.io import names, text
from regot.io.dialect import COMMENT, Dialect, TableShape, sniff
from regot.io.files import FormatError, check_memory

MAX_LINES_ABOVE = 2000
TEXT = np.dtypes.StringDType()
WHOLE = re.compile(r"[-+]?\d+|")
PADDED = re.compile(r"0\d+")  # An ID such as 007, whose zeros a number would lose.
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"}


@dataclass
class Cells:
    """A table, or a block of one."""

    columns: list[np.ndarray]
    comments: list[str] = field(default_factory=list)
    counts: list[tuple[int, int, int]] = field(default_factory=list)  # Row, count and line.


class NotNumbers(Exception):
    """These columns held numbers in the sample, and must be read as text after all."""


def read_shape(path: Path) -> TableShape:
    with text.open_text(path) as stream:
        _, block = next(text.blocks(stream), (1, ""))
    return sniff(block.split("\n", MAX_LINES_ABOVE)[:-1])


def text_columns(shape: TableShape) -> set[int]:
    """The columns that the sample shows to be mostly words."""
    found = set()
    for index, cells in enumerate(zip(*shape.sample[:: len(shape.sample) // 20 + 1], strict=True)):
        words = [c for c in cells if c not in MISSING and not shape.dialect.is_number(c)]
        if 2 * len(words) > len(cells):
            found.add(index)
    return found


def read_cells(path: Path, shape: TableShape, axes: list[int]) -> Cells:
    """Every row. The columns `axes` must hold numbers; any other may hold text."""
    columns = list(enumerate(zip(*shape.sample, strict=True)))
    others = [(i, cells) for i, cells in columns if i not in axes]
    whole = {i for i, cells in others if all(map(WHOLE.fullmatch, cells))}
    words = {i for i, cells in others if i in whole and any(map(PADDED.fullmatch, cells))}
    labels = names.numbered(shape.labels, len(columns))
    words |= {i for i, cells in others if not any(cells) and labels[i].startswith("column_")}
    size = path.stat().st_size
    line_bytes = sum(len(cell) + 1 for _, cells in columns for cell in cells) / len(shape.sample)
    check_memory(int(size / line_bytes), 8 * len(axes) + len(others))
    while True:
        try:
            return _Reader(shape, size, axes, whole, words).read(path)
        except NotNumbers as error:
            words.update(error.args)


@dataclass(frozen=True)
class _Reader:
    shape: TableShape
    size: int
    axes: list[int]
    whole: set[int]
    words: set[int]

    @property
    def width(self) -> int:
        return len(self.shape.sample[0])

    def read(self, path: Path) -> Cells:
        table, rows, parts = Cells([]), 0, [list[np.ndarray]() for _ in range(self.width)]
        with text.open_text(path) as stream:
            skipped = len(list(islice(stream, len(self.shape.above))))
            for block in text.in_batches(self._block, text.blocks(stream, skipped + 1)):
                table.comments += block.comments
                table.counts += [(rows + row, count, line) for row, count, line in block.counts]
                rows += len(block.columns[0])
                for part, column in zip(parts, block.columns, strict=True):
                    part.append(column)
        table.columns = [np.concatenate(parts.pop(0)) for _ in range(self.width)]
        for index in self.words:
            table.columns[index] = _long_integers(table.columns[index])
        return table

    def _block(self, block: tuple[int, str]) -> Cells:
        first, content = block
        dialect = self.shape.dialect
        if not self.words:
            parsed = text.parse_quickly(content, self.size, dialect.delimiter, dialect.mark)
            if parsed and ((parsed[1] == self.width) | (parsed[1] == 0)).all():
                columns = parsed[0].reshape(-1, self.width).T
                return Cells([self._typed(i, column) for i, column in enumerate(columns)])
        cells, rows, lines = Cells([]), list[list[str]](), []
        for line, row in self._rows(content, first, cells.comments):
            if len(row) != self.width and not any(row[self.width :]):
                row = row[: self.width]
            if self.shape.count is not None and row[0].isdecimal() and not any(row[1:]):
                cells.counts.append((len(rows), int(row[0]), line))
            elif len(row) != self.width:
                raise FormatError(f"line {line} {text.ragged(len(row), self.width)}", text.MEND)
            else:
                rows.append(row)
                lines.append(line)
        for index in range(self.width):
            column = [row[index] for row in rows]
            if index in self.words:
                cells.columns.append(_strings(column))
            else:
                cells.columns.append(self._typed(index, self._numbers(index, column, lines)))
        return cells

    def _rows(
        self, content: str, first: int, comments: list[str]
    ) -> Iterator[tuple[int, list[str]]]:
        dialect, lines = self.shape.dialect, content.split("\n")
        if any(sign in content for sign in ("#", "//", "%")):
            for index, line in enumerate(lines):
                if COMMENT.match(line) and not self._is_row(line):
                    comments.append(line)
                    lines[index] = ""
        if not dialect.delimiter or '"' not in content:
            yield from ((n, r) for n, r in enumerate(map(dialect.cells, lines), first) if any(r))
            return
        ended = (line.rstrip(" ") + "\n" for line in lines)
        reader = csv.reader(ended, delimiter=dialect.delimiter, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                if any(row := [cell.strip() for cell in row]):
                    yield first + done, row
                done = reader.line_num
        except csv.Error:
            raise FormatError(f"line {first + done} has an unmatched quote", text.MEND) from None

    def _is_row(self, line: str) -> bool:
        """Whether a line that begins like a comment is a point whose name begins so."""
        cells = self.shape.dialect.cells(line)
        named = 0 in self.words and len(cells) == self.width
        return named and all(self.shape.dialect.is_number(cells[axis]) for axis in self.axes)

    def _numbers(self, index: int, cells: list[str], lines: list[int]) -> np.ndarray:
        dialect = self.shape.dialect
        if (values := _plain_numbers(cells, dialect)) is not None:
            return values
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            value = dialect.number(cell)
            if value is None and index in self.axes:
                found = f"{cell[:40]!r}" if cell else "nothing"
                raise FormatError(
                    f"line {lines[row]} has {found} in column {index + 1}, where a number such as "
                    f"1{dialect.mark}5 belongs",
                    text.MEND,
                )
            if value is None and cell not in MISSING:
                raise NotNumbers(index)
            values[row] = np.nan if value is None else value
        return values

    def _typed(self, index: int, values: np.ndarray) -> np.ndarray:
        """Whole numbers in a small type that holds them; joining the blocks widens it."""
        if index in self.whole:
            if (np.abs(values) >= 2**53).any():
                raise NotNumbers(index)
            with np.errstate(invalid="ignore"):
                for dtype in (np.uint8, np.int32, np.int64):
                    if ((cast := values.astype(dtype)) == values).all():
                        return cast
        return values.copy()


def _plain_numbers(cells: list[str], dialect: Dialect) -> np.ndarray | None:
    joined = "\0".join(cells)
    if "_" in joined or (dialect.mark == "," and "." in joined):
        return None
    cells = joined.replace(",", ".").split("\0") if dialect.mark == "," and cells else cells
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None


def _strings(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, TEXT)
    except UnicodeError:  # Bytes of another encoding, which only Python's strings carry through.
        return np.array(cells, object)


def _long_integers(column: np.ndarray) -> np.ndarray:
    """A column of text as integers, if it is exactly that: timestamps in nanoseconds, say."""
    for dtype in (np.int64, np.uint64):
        try:
            if ((numbers := column.astype(dtype)).astype(TEXT) == column).all():
                return numbers
        except (ValueError, OverflowError):
            pass
    return column
