"""The elements of a PLY file whose rows may hold lists: faces, strips, grids, cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from struct import Struct
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from regot.geometry.polygons import ranges
from regot.io import records
from regot.io.columns import CHUNK_ROWS, DOUBLE, holds_exactly
from regot.io.files import FormatError

if TYPE_CHECKING:
    from regot.io.words import RowStream

WINDOW = 16 * CHUNK_ROWS  # Bytes.
SPECULATED_ROWS = 64  # Equal rows in a row, after which the rest of a window is guessed equal too.

Types = Sequence[tuple[np.dtype, np.dtype | None]]  # Of each property, and of a list's length.
Values = tuple[np.ndarray, np.ndarray | None]  # End to end; and for a list, the rows' lengths.


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_type: np.dtype | None  # Of a list.
    line: int  # Its place in the header.


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)
    columns: list[Values] = field(default_factory=list)


def read_element(source: "BinaryIO | RowStream", element: Element) -> None:
    """Fill in the element's columns. Text is taken apart as the doubles that it spells."""
    binary: Any = source if hasattr(source, "seek") else None
    text: Any = source
    types = [(p.dtype, p.length_type) for p in element.properties]
    types = types if binary else [(DOUBLE, each and DOUBLE) for _, each in types]
    parts = [_columns(types, b"", np.empty(0, int))]
    left, wanted = element.count if types else 0, WINDOW
    while left:
        data = binary.read(wanted) if binary else text.peek(wanted // 8).values.tobytes()
        starts = _row_starts(types, data, left)
        if len(starts) == 1 and len(data) < wanted:
            raise FormatError(f"is cut short within its {element.count:,} {element.name} rows")
        binary.seek(starts[-1] - len(data), 1) if binary else text.skip(starts[-1] // 8)
        parts.append(_columns(types, data, starts[:-1]))
        left, wanted = left - len(starts) + 1, wanted * (4 if len(starts) == 1 else 1)
    for p, pieces in zip(element.properties, zip(*parts, strict=True), strict=True):
        values = np.concatenate([values for values, _ in pieces])
        if not binary and p.dtype.kind != "f":
            if not holds_exactly(values, p.dtype):
                raise FormatError(f"has a {element.name} whose {p.name} is no {p.dtype.name}")
            values = values.astype(p.dtype)
        lengths = p.length_type and np.concatenate([lengths for _, lengths in pieces], dtype="i4")
        element.columns.append((values, lengths))


def _at_every_byte(data: Any, dtype: Any) -> np.ndarray:
    return np.ndarray(max(len(data) - np.dtype(dtype).itemsize + 1, 0), dtype, data, 0, (1,))


def _places(starts: np.ndarray, lengths: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.repeat(starts, lengths) + ranges(np.zeros_like(lengths), lengths) * dtype.itemsize


def _columns(types: Types, data: bytes, starts: np.ndarray) -> list[Values]:
    found: list[Values] = []
    for dtype, length_type in types:
        if length_type is None:
            found.append((_at_every_byte(data, dtype)[starts], None))
            starts = starts + dtype.itemsize
            continue
        lengths = _at_every_byte(data, length_type)[starts].astype(int)
        starts = starts + length_type.itemsize
        if len(lengths) and lengths.min() == lengths.max() > 0:
            values = _at_every_byte(data, f"V{lengths[0] * dtype.itemsize}")[starts].view(dtype)
        else:
            values = _at_every_byte(data, dtype)[_places(starts, lengths, dtype)]
        found.append((values, lengths))
        starts = starts + lengths * dtype.itemsize
    return found


def _row_starts(types: Types, data: bytes, limit: int) -> np.ndarray:
    """Where each whole row of `data` starts, up to `limit` rows, and where the last ends."""
    steps = [(t.itemsize, n and Struct(n.byteorder.strip("|") + n.char), n) for t, n in types]
    starts, at, first = [0], 0, []  # The first row's lengths: their places, types and values.
    while len(starts) <= limit:
        for size, reader, length_type in steps:
            if reader is None:
                at += size
            elif at + reader.size > len(data):
                at = len(data) + 1
            elif (length := reader.unpack_from(data, at)[0]) >= 0 and not length % 1:
                first += [(at, length_type, length)] if len(starts) == 1 else []
                at += reader.size + size * int(length)
            else:
                raise FormatError(f"has a list of {length} values")
        if at > len(data):
            break
        starts.append(at)
        if len(starts) == SPECULATED_ROWS:
            guess = np.arange(min(len(data) // starts[1], limit) + 1) * starts[1]
            if all((_at_every_byte(data, t)[guess[:-1] + i] == n).all() for i, t, n in first):
                return guess
    return np.array(starts)


def write_element(stream: BinaryIO, element: Element, text: bool) -> None:
    types = [(p.dtype, p.length_type) for p in element.properties]
    every = np.arange(element.count + 1 if element.columns else 0)
    ends = [every if n is None else np.r_[0, np.cumsum(n)] for _, n in element.columns]

    def encode(span: slice) -> Any:
        pairs, a, b = zip(element.columns, ends, strict=True), span.start, span.stop
        part = [(v[e[a] : e[b]], n if n is None else n[span]) for (v, n), e in pairs]
        return _spelled(part) if text else _packed(types, part, b - a)

    records.write_chunks(stream, len(every) - 1, encode)


def _spelled(columns: Sequence[Values]) -> memoryview:
    from regot.io import words

    cells = []
    for values, lengths in columns:
        cells.append(words.printed(values))
        if lengths is not None:
            items = words.glued([words.printed(lengths), words.in_runs(cells[-1], lengths)], " ")
            cells[-1] = words.pc.ascii_rtrim_whitespace(items)
    return words.as_bytes(words.glued([words.glued(cells, " "), "\n"]))


def _packed(types: Types, columns: Sequence[Values], count: int) -> np.ndarray:
    runs = list[Any]()  # A list is two: its lengths, and its values.
    for (dtype, length_type), (values, lengths) in zip(types, columns, strict=True):
        runs += [] if lengths is None else [(length_type, lengths, np.ones(count, int))]
        runs.append((dtype, values, np.ones(count, int) if lengths is None else lengths))
    sizes = np.array([lengths * np.dtype(dtype).itemsize for dtype, _, lengths in runs])
    starts = (np.cumsum(sizes.T).reshape(count, -1) - sizes.T).T
    data = np.empty(sizes.sum(), np.uint8)
    for (dtype, values, lengths), places in zip(runs, starts, strict=True):
        _at_every_byte(data, dtype)[_places(places, lengths, np.dtype(dtype))] = values
    return data
