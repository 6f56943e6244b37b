"""Rows of typed columns, binary or text, read and written a chunk at a time."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Column
from regot.io.columns import CHUNK, SINGLE, Builder, Output, single_suffices
from regot.io.digits import format_rows
from regot.io.files import FormatError, check_holds
from regot.io.text import COMMENT, Rows, RowStream, in_batches

Order = Literal["<", ">", "="]

CHUNK_BYTES = 1 << 20
TEXT_CHUNK = 1 << 13  # Rows; formatting makes some thirty temporaries of this length.


def record_type(dtypes: Sequence[Any]) -> np.dtype:
    return np.dtype([(f"f{i}", dtype) for i, dtype in enumerate(dtypes)])


def read_into(path: Path, offset: int, array: np.ndarray) -> np.ndarray:
    with path.open("rb") as stream:
        stream.seek(offset)
        if stream.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
            raise FormatError("is cut short")
    return array


def read_binary(path: Path, offset: int, columns: Sequence[Column], count: int) -> Builder:
    record = record_type([column.dtype for column in columns])
    check_holds(count, "points", count * record.itemsize, path.stat().st_size - offset)
    built = Builder(columns, count)
    bare = _bare(columns)

    def read(start: int, stop: int) -> None:
        at = offset + start * record.itemsize
        if bare and columns[0].dtype == float:
            read_into(path, at, built.points[start:stop])
            return
        rows = read_into(path, at, np.empty(stop - start, record))
        with np.errstate(invalid="ignore"):  # A signalling NaN is a NaN.
            if bare:
                built.points[start:stop] = rows.view(columns[0].dtype).reshape(-1, len(columns))
                return
            for target, name in zip(built.targets, record.names or (), strict=True):
                target[start:stop] = rows[name]

    in_chunks(read, count, CHUNK_BYTES // record.itemsize + 1)
    return built


def _bare(columns: Sequence[Column | Output]) -> bool:
    """Whether a record is just x, y, z, so that a chunk converts in one pass."""
    dtype = columns[0].dtype
    return all((c.role, c.key, c.dtype) == ("point", i, dtype) for i, c in enumerate(columns))


def check_end(path: Path, offset: int) -> None:
    """Refuse data after `offset`, where the header says that it ends. Padding is harmless."""
    with path.open("rb") as stream:
        stream.seek(offset)
        if stream.read(CHUNK_BYTES).strip(b"\0 \r\n\x1a"):
            raise FormatError("holds more data than its header declares")


def read_text(stream: RowStream, columns: Sequence[Column], count: int) -> Builder:
    widths = [column.dtype.itemsize // column.dtype.base.itemsize for column in columns]
    check_holds(count, "points", count * sum(widths), stream.size)
    built, start = Builder(columns, count), 0
    for rows in stream.take(count, "points"):
        matrix, at = rows.matrix(sum(widths)), 0
        for column, target, width in zip(columns, built.targets, widths, strict=True):
            part = target[start : start + len(rows)].reshape(len(rows), width)
            part[:] = matrix[:, at : at + width]
            if column.dtype.base.kind in "ui":
                _whole_numbers(rows, at, part, column)
            at += width
        start += len(rows)
    for role, vectors in (("point", built.points), ("normal", built.normals)):
        # Many files declare map coordinates single, and print the digits of doubles.
        single = all(column.dtype == SINGLE for column in columns if column.role == role)
        if vectors is not None and single and (role == "normal" or single_suffices(vectors)):
            for start in range(0, count, CHUNK):
                vectors[start : start + CHUNK] = vectors[start : start + CHUNK].astype(SINGLE)
    return built


def _whole_numbers(rows: Rows, at: int, part: np.ndarray, column: Column) -> None:
    """Check `part` against the column's type, and restore the digits that a float cannot hold."""
    values = rows.values.reshape(len(rows), -1)[:, at : at + part.shape[1]]
    if part.dtype.itemsize == 8 and np.abs(values).max() >= 2**53:
        words = np.array(COMMENT.sub("", rows.text()).split()).reshape(len(rows), -1)
        part[:] = words[:, at : at + part.shape[1]].astype(part.dtype)
    good = (part.astype(column.dtype.base).astype(float) == values).all(axis=1)
    rows.require(good, f"has a {column.label} that is no {column.dtype.base.name}")


def write_chunks(stream: BinaryIO, count: int, size: int, encode: Callable[[slice], Any]) -> None:
    spans = (slice(start, min(start + size, count)) for start in range(0, count, size))

    def quietly(span: slice) -> Any:
        with np.errstate(all="ignore"):  # Each thread has its own setting.
            return encode(span)

    stream.writelines(in_batches(quietly, spans))


def pack(columns: Sequence[Output], span: slice, order: Order = "<") -> np.ndarray:
    """Some rows, as records."""
    record = record_type([(c.dtype.newbyteorder(order), c.values.shape[1:]) for c in columns])
    rows = np.empty(len(columns[0].values[span]), record)
    for column, name in zip(columns, record.names or (), strict=True):
        rows[name] = column.values[span]
    return rows


def write_binary(
    stream: BinaryIO, points: np.ndarray, columns: Sequence[Output], order: Order = "<"
) -> None:
    if _bare(columns) and len(columns) == points.shape[1]:
        dtype = columns[0].dtype.newbyteorder(order)
        row_bytes = len(columns) * dtype.itemsize
        write_fixed(stream, len(points), row_bytes, lambda span: np.asarray(points[span], dtype))
    else:
        row_bytes = sum(c.dtype.itemsize * np.size(c.values[0]) for c in columns)
        write_fixed(stream, len(points), row_bytes, lambda span: pack(columns, span, order))


def write_fixed(
    stream: BinaryIO, count: int, row_bytes: int, encode: Callable[[slice], np.ndarray]
) -> None:
    """Rows of one length. One thread makes a chunk while another writes its own."""
    offset, turn = stream.tell(), threading.Lock()
    if count * row_bytes > CHUNK_BYTES and hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # It only saves time; a full disk fails the writes too.
            os.posix_fallocate(stream.fileno(), offset, count * row_bytes)

    def write(start: int, stop: int) -> None:
        with np.errstate(all="ignore"):
            rows = encode(slice(start, stop))
        with turn:
            stream.seek(offset + start * row_bytes)
            stream.write(rows.view(np.uint8).data)

    in_chunks(write, count, CHUNK_BYTES // row_bytes + 1)
    stream.seek(offset + count * row_bytes)


def write_text(stream: BinaryIO, columns: Sequence[Output]) -> None:
    def encode(span: slice) -> bytes:
        return format_rows([np.asarray(c.values[span], c.dtype) for c in columns])

    write_chunks(stream, len(columns[0].values), TEXT_CHUNK, encode)


def write_columns(stream: BinaryIO, columns: Sequence[np.ndarray], start: str = "") -> None:
    def encode(span: slice) -> bytes:
        return format_rows([column[span] for column in columns], start=start)

    write_chunks(stream, len(columns[0]), TEXT_CHUNK, encode)
