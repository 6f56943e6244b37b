"""Text meshes, kept word for word but for the numbers that a motion changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from regot.geometry.poses import scale_of
from regot.io import text
from regot.io.digits import format_rows
from regot.io.files import FormatError
from regot.io.text import Rows

HOLES = "\0", "\r"  # Neither is left in a block of text.


def statement(keyword: str) -> re.Pattern[str]:
    """Matches a run of lines that begin alike with `keyword`: that beginning, and the rest."""
    return re.compile(
        rf"(\n[ \t]*+{keyword}(?:[ \t]|(?![^\n])))([^\n#]*+(?:\1(?<=[ \t])[^\n#]*+)*+)"
    )


def values_in(parts: list[str]) -> str:
    """What follows the keywords, a line each, in the parts of a block split by a statement."""
    values = "\n".join([*parts[2::3], ""])
    for opening in set(parts[1::3]):
        values = values.replace(opening, "\n")
    return values


def lines_of(pattern: re.Pattern[str], block: str) -> list[int]:
    """The lines of `block`, from 0, that hold the statement."""
    found, line, at = list[int](), 0, 0
    for match in pattern.finditer(block):
        line, at = line + block.count("\n", at, match.start()), match.start()
        found += range(line, line + match[0].count("\n"))
    return found


def rows_of(values: str, pattern: re.Pattern[str], block: str, line: int, size: int) -> Rows:
    """The numbers in `values`, which the statements of `block` hold."""
    rows = Rows.parse(values, size, lambda index: line + lines_of(pattern, block)[index])
    if len(rows) != text.count_lines(values):
        empty = [bool(each.strip()) for each in values.split("\n")].index(False)
        raise FormatError(f"line {rows.locate(empty)} holds no values", text.MEND)
    return rows


def hollow(
    line: int, block: str, patterns: Sequence[re.Pattern[str]], size: int
) -> tuple[str, list[Rows]]:
    """`block` with a hole for the values of each statement, and those values for each pattern."""
    skeleton, tables = block, []
    for pattern, hole in zip(patterns, HOLES, strict=True):
        parts = pattern.split(skeleton)
        tables.append(rows_of(values_in(parts), pattern, block, line, size))
        if len(tables[-1]) == len(parts) // 3:  # Runs of one line, as where v and vn alternate.
            parts[2::3] = [hole] * len(tables[-1])
        else:
            runs = zip(parts[1::3], parts[2::3], strict=True)
            parts[2::3] = [hole + (opening + hole) * run.count("\n") for opening, run in runs]
        skeleton = "".join(parts)
        if "#" in skeleton:
            skeleton = skeleton.replace(hole + "#", hole + " #")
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
