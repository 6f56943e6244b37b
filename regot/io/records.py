"""Binary rows of typed columns, read and written a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud, Column
from regot.io.columns import CHUNK_ROWS, Builder, Written
from regot.io.files import FormatError, check_holds
from regot.io.text import in_batches

PADDING_CHECKED = 1 << 20  # Bytes.


class Pieces(NamedTuple):
    """A file that can be read a few rows at a time. Its header has been checked."""

    total: int
    row_bytes: int
    # From the rows in a part, and whether the file repeats 0 0 0, to its parts in turn.
    read: Callable[[int, bool], Iterator[Cloud]]


def pieces_of(
    path: Path,
    offset: int,
    columns: Sequence[Column],
    count: int,
    finish: Callable[[Builder], Cloud],
) -> Pieces:
    size = row_bytes(columns)
    check_holds(count, "points", count * size, path.stat().st_size - offset)

    def read(rows: int, _: bool) -> Iterator[Cloud]:
        for start in range(0, count, rows):
            yield finish(
                read_binary(path, offset + start * size, columns, min(rows, count - start))
            )

    return Pieces(count, size, read)


def row_bytes(columns: Sequence[Column]) -> int:
    return sum(column.dtype.itemsize for column in columns)


def read_binary(path: Path, offset: int, columns: Sequence[Column], count: int) -> Builder:
    record = np.dtype([("", column.dtype) for column in columns])
    check_holds(count, "points", count * record.itemsize, path.stat().st_size - offset)
    built = Builder(columns, count)

    def read(start: int, stop: int) -> None:
        rows = np.fromfile(path, record, stop - start, offset=offset + start * record.itemsize)
        built.put(start, stop, [rows[name] for name in record.names or ()])

    in_chunks(read, count, CHUNK_ROWS)
    return built


def check_end(path: Path, offset: int) -> None:
    """Refuse data after `offset`, where the header says that it ends. Padding is harmless."""
    if np.fromfile(path, "u1", PADDING_CHECKED, offset=offset).tobytes().strip(b"\0 \r\n\x1a"):
        raise FormatError("holds more data than its header declares")


def write_chunks(stream: BinaryIO, count: int, encode: Callable[[slice], Any]) -> None:
    def quietly(start: int) -> Any:
        with np.errstate(all="ignore"):  # Each thread has its own setting.
            return encode(slice(start, min(start + CHUNK_ROWS, count)))

    stream.writelines(in_batches(quietly, range(0, count, CHUNK_ROWS)))


def pack(columns: Sequence[Written], span: slice, order: Any = "<") -> np.ndarray:
    """Some rows, as records."""
    record = np.dtype([("", c.dtype.newbyteorder(order), c.values.shape[1:]) for c in columns])
    rows = np.empty(len(columns[0].values[span]), record)
    for column, name in zip(columns, record.names or (), strict=True):
        rows[name] = column.values[span]
    return rows


def write_binary(stream: BinaryIO, columns: Sequence[Written], order: str = "<") -> None:
    write_chunks(stream, len(columns[0].values), lambda span: pack(columns, span, order).view("u1"))
