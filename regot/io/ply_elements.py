"""The elements of a PLY file whose rows may hold lists: faces, strips, grids, cameras."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from regot.geometry.poses import move, scale_of
from regot.io.columns import CHUNK, DOUBLE
from regot.io.files import FormatError, check_holds
from regot.io.polygons import ranges
from regot.io.text import Rows, RowStream, decode, encode

# Triples of properties that move with the vertices.
POSITIONS = [("view_px", "view_py", "view_pz"), ("x", "y", "z")]
DIRECTIONS = [("nx", "ny", "nz"), *[tuple(f"{a}_axis{b}" for b in "xyz") for a in "xyz"]]
SPECULATED_ROWS = 64  # Equal rows in a row, after which the rest of a chunk is guessed equal too.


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
    pieces: list[bytes] = field(default_factory=list)  # Its rows, as the file has them.


class Piece:
    """Some rows of an element, and where each property lies in them. Text is held as doubles."""

    def __init__(self, element: Element, data: bytes | bytearray, starts: np.ndarray, text: bool):
        self.data = data
        self.places: dict[str, tuple[np.dtype, np.ndarray, np.ndarray | None]] = {}
        for name, dtype, length_type, _ in element.properties:
            dtype, lengths = DOUBLE if text else dtype, None
            if length_type is not None:
                length_type = DOUBLE if text else length_type
                found = self._view(length_type)[starts.clip(0, len(data) - length_type.itemsize)]
                lengths = np.where(found >= 0, np.minimum(found, np.int64(len(data))), len(data))
                lengths, starts = lengths.astype(np.int64), starts + length_type.itemsize
            self.places[name] = dtype, starts, lengths
            starts = starts + dtype.itemsize * (1 if lengths is None else lengths)
        self.ends = starts

    def _view(self, dtype: np.dtype) -> np.ndarray:
        """A value of `dtype` at every byte."""
        return np.ndarray(max(len(self.data) - dtype.itemsize + 1, 0), dtype, self.data, 0, (1,))

    def values(self, name: str) -> np.ndarray:
        """A property's values; those of a list end to end."""
        dtype, starts, lengths = self.places[name]
        if lengths is None:
            return self._view(dtype)[starts]
        if (lengths == lengths[0]).all():
            row = np.dtype((np.void, int(lengths[0]) * dtype.itemsize))
            return self._view(row)[starts].view(dtype) if lengths[0] else np.empty(0, dtype)
        within = ranges(np.zeros_like(lengths), lengths)
        return self._view(dtype)[np.repeat(starts, lengths) + within * dtype.itemsize]

    def lengths(self, name: str) -> np.ndarray:
        lengths = self.places[name][2]
        if lengths is None:
            raise FormatError(f"its {name} is not a list")
        return lengths

    def move(self, triple: tuple[str, ...], pose: np.ndarray) -> None:
        vectors = np.column_stack([self.values(name) for name in triple]).astype(float)
        if triple in POSITIONS:
            vectors = move(vectors, pose)
        else:
            vectors = vectors @ pose[:3, :3].T / scale_of(pose)
        for name, values in zip(triple, vectors.T, strict=True):
            dtype, starts, _ = self.places[name]
            self._view(dtype)[starts] = values


def read_binary_rows(stream: BinaryIO, element: Element, size: int) -> Iterator[Piece]:
    """Reads the element into `element.pieces`, yielding each piece."""
    least = sum((p.length_type or p.dtype).itemsize for p in element.properties)
    check_holds(element.count, f"{element.name} rows", element.count * least, size - stream.tell())
    left, wanted = element.count if least else 0, 16 * CHUNK
    while left:
        at = stream.tell()
        data = stream.read(wanted)
        starts = _row_starts(element, data, left)
        if len(starts) == 1 and len(data) < wanted:
            raise FormatError(f"is cut short within its {element.count:,} {element.name} rows")
        stream.seek(at + int(starts[-1]))
        if len(starts) == 1:
            wanted *= 4
            continue
        element.pieces.append(data[: starts[-1]])
        left -= len(starts) - 1
        yield Piece(element, element.pieces[-1], starts[:-1], text=False)


def _row_starts(element: Element, data: bytes | bytearray, limit: int) -> np.ndarray:
    """Where each whole row of `data` starts, up to `limit` rows, and where the last ends."""
    steps = [(p.dtype.itemsize, _length_reader(p.length_type)) for p in element.properties]
    starts, at = [0], 0
    while len(starts) <= limit:
        for size, length in steps:
            if length is None:
                at += size
            elif at + length.size <= len(data):
                at += length.size + size * length.unpack_from(data, at)[0]
            else:
                at = len(data) + 1
        if at > len(data):
            break
        starts.append(at)
        if len(starts) == SPECULATED_ROWS:
            guess = np.arange(min(len(data) // starts[1], limit) + 1) * starts[1]
            if (Piece(element, data, guess[:-1], text=False).ends == guess[1:]).all():
                return guess
    return np.array(starts)


def _length_reader(dtype: np.dtype | None) -> struct.Struct | None:
    if dtype is None:
        return None
    return struct.Struct((">" if dtype.str[0] == ">" else "<") + "BHI"[dtype.itemsize // 2])


def read_text_rows(stream: RowStream, element: Element) -> Iterator[Piece]:
    for rows in stream.take(element.count if element.properties else 0, f"{element.name} rows"):
        element.pieces.append(encode(rows.text()))
        yield _text_piece(element, rows)


def _text_piece(element: Element, rows: Rows) -> Piece:
    ends = np.cumsum(rows.counts, dtype=np.int64) * 8
    piece = Piece(element, bytearray(rows.values.data), ends - rows.counts * 8, text=True)
    rows.require(piece.ends == ends, f"is not a {element.name} as the header describes it")
    return piece


def triples(element: Element) -> list[tuple[str, ...]]:
    present = {p.name for p in element.properties if p.dtype.kind == "f" and not p.length_type}
    return [triple for triple in (*POSITIONS, *DIRECTIONS) if present.issuperset(triple)]


def moved_pieces(element: Element, pose: np.ndarray | None, text: bool) -> Iterator[bytes]:
    """The element's rows, unchanged but for the positions and directions in them."""
    moving = triples(element)
    for data in element.pieces:
        if pose is None or len(pose) != 4 or not moving:
            yield data
            continue
        if text:
            rows = Rows.parse(decode(data), len(data), int)
            piece = _text_piece(element, rows)
        else:
            starts = _row_starts(element, data, element.count)[:-1]
            piece = Piece(element, bytearray(data), starts, text=False)
        for triple in moving:
            piece.move(triple, pose)
        if not text:
            yield bytes(piece.data)
            continue
        words = np.array(data.split(), object)
        for name in (name for triple in moving for name in triple):
            words[piece.places[name][1] // 8] = piece.values(name).astype("S")
        yield b"".join(b" ".join(row) + b"\n" for row in np.split(words, piece.ends[:-1] // 8))
