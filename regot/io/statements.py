"""Text meshes, kept word for word but for the numbers that a motion changes."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regot.io import text, words
from regot.io.words import Rows

BEFORE_REMARK = r"^[^#]*?( ?#.*\n|\n)"


def _opening(keyword: str) -> str:
    return rf"(?i)^\s*{keyword}(?:\s+|#|$)".replace(" ", r"\s+")


def arguments(first: int, block: str, keywords: Sequence[str]) -> Iterator[Rows]:
    """For each keyword, what follows it on the lines that it begins."""
    lines = words.lines_of(text.COMMENT.sub("", block) if "#" in block else block)
    for keyword in keywords:
        found, length = words.matching(lines, _opening(keyword)), len(keyword.split())
        rows = Rows.split(lines.filter(found), first + np.flatnonzero(found))
        rows.require(rows.counts > length, "holds no values")
        kept = np.ones(len(rows.cells), bool)
        kept[rows.starts[:, None] + np.arange(length)] = False
        yield Rows(rows.cells.filter(kept), rows.counts - length, rows.lines)


def refilled(
    blocks: Sequence[tuple[str, Sequence[int]]], tables: Mapping[str, Sequence[np.ndarray]]
) -> Iterator[memoryview]:
    """The file again, each keyword with the rows of its table. A block says how many it has."""
    ends = np.cumsum([[0] * len(tables), *(counts for _, counts in blocks)], axis=0)

    def refill(index: int) -> memoryview:
        lines = words.lines_of(blocks[index][0])
        for (keyword, table), start, stop in zip(tables.items(), *ends[index:][:2], strict=True):
            if start == stop:
                continue
            found = words.matching(lines, _opening(keyword))
            old, rest = lines.filter(found), "\n"
            if "#" in blocks[index][0]:
                rest = pc.replace_substring_regex(old.cast(pa.binary()), BEFORE_REMARK, r"\1")
                rest = rest.view(pa.string())
            opening = re.findall(_opening(keyword), words.as_list(old[:1])[0])[0]
            numbers = words.glued([words.printed(column[start:stop]) for column in table], " ")
            lines = pc.replace_with_mask(lines, found, words.glued([opening, numbers, rest]))
        return words.as_bytes(lines)

    return text.in_batches(refill, range(len(blocks)))
