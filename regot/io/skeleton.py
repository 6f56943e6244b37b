"""Text meshes, kept word for word but for the numbers that a motion changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from regot.geometry.poses import scale_of
from regot.io import text
from regot.io.digits import format_rows
from regot.io.files import FormatError
from regot.io.text import Rows

HOLES = "\0", "\ud800"  # No decoded text holds either.


def statement(keyword: str) -> re.Pattern[str]:
    """Matches the lines that begin with `keyword`, as that beginning and the values after it."""
    return re.compile(rf"(\n[ \t]*{keyword}[ \t]+)([^\n#]*)")


def rows_of(found: list[str], pattern: re.Pattern[str], block: str, line: int, size: int) -> Rows:
    """The numbers in the statements `found` in `block`, which begins with a newline."""

    def locate(index: int) -> int:
        match = next(islice(pattern.finditer(block), index, None))
        return line + block.count("\n", 0, match.start())

    rows = Rows.parse("\n".join([*found, ""]), size, locate)
    if len(rows) != len(found):
        empty = next(index for index, values in enumerate(found) if not values.strip())
        raise FormatError(f"line {locate(empty)} holds no values", text.MEND)
    return rows


def hollow(
    line: int, block: str, patterns: Sequence[re.Pattern[str]], size: int
) -> tuple[str, list[Rows]]:
    """`block` with a hole for the values of each statement, and those values for each pattern."""
    skeleton, tables = block, []
    for pattern, hole in zip(patterns, HOLES, strict=True):
        parts = pattern.split(skeleton)
        tables.append(rows_of(parts[2::3], pattern, block, line, size))
        parts[2::3] = [hole] * len(tables[-1])
        skeleton = "".join(parts)
    return skeleton, tables


def blocks(source: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Blocks with each newline before its line, where a pattern finds it fastest."""
    return ((line, "\n" + block[:-1]) for line, block in source)


def refilled(skeletons: Sequence[str], tables: Sequence[Sequence[np.ndarray]]) -> Iterator[bytes]:
    """The file again. `tables` has the columns for each kind of hole."""
    counts = [[skeleton.count(hole) for hole in HOLES] for skeleton in skeletons]
    ends = np.cumsum([[0, 0], *counts], axis=0)
    yield from text.in_batches(partial(_refill, skeletons, tables, ends), range(len(skeletons)))
    yield b"\n"


def _refill(
    skeletons: Sequence[str], tables: Sequence[Sequence[np.ndarray]], ends: np.ndarray, index: int
) -> bytes:
    block = skeletons[index][1:] if index == 0 else skeletons[index]
    for hole, columns, start, stop in zip(HOLES, tables, ends[index], ends[index + 1], strict=True):
        if start < stop:
            with np.errstate(all="ignore"):
                lines = format_rows([column[start:stop] for column in columns]).decode().split("\n")
            block = "".join(chain.from_iterable(zip(block.split(hole), lines, strict=True)))
    return text.encode(block)


def turned(normals: np.ndarray, motion: np.ndarray | None) -> np.ndarray:
    return normals if motion is None else normals @ (motion[:3, :3].T / scale_of(motion))
