"""Picked pairs of points, as a table."""

import re

import numpy as np

from regot.io import names
from regot.io.cells import read_cells
from regot.io.dialect import TableShape, read_shape
from regot.io.files import FilePath, FormatError, reading

SIDES = (
    {"source", "src", "s", "from", "moving", "aligned", "local", "old", "0"},
    {"1", "a"},  # The first of 1 and 2, and the second of 0 and 1.
    {"target", "tgt", "t", "to", "fixed", "ref", "reference", "dst", "dest", "new", "2", "b"},
)
ORDER = "give x, y, z in the source and then in the target, or name them source_x and so on"


def picked_pairs(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """One pair a row: x, y, z in the source, then in the target, or as a header says."""
    with reading(path) as file:
        shape = read_shape(file)
        sides = _sides(shape)
        values = read_cells(file, shape, [*sides[0], *sides[1]]).columns
        source, target = (np.column_stack([values[i] for i in side]) for side in sides)
        if not np.isfinite([source, target]).all():
            raise FormatError("holds NaN or infinity", "remove those pairs")
    return source, target


def _sides(shape: TableShape) -> list[list[int]]:
    numeric = [i for i in range(shape.width) if i not in shape.text_columns()]
    told = {i: _axis_and_side(label) for i, label in enumerate(shape.labels)}
    numbered = len(numeric) % 2 and all(row[0].isdecimal() for row in shape.sample)
    if numbered and not (told and told[0][0] == "x"):
        numeric = numeric[1:]
    ordered = sorted(told.keys() & set(numeric), key=lambda i: (told[i][1], i))
    by_axis = [[i for i in ordered if told[i][0] == axis] for axis in "xyz"]
    found = list(map(len, by_axis))
    if found == [2, 2, 2] or (found == [2, 2, 0] and len(numeric) < 6):
        return [[pair[side] for pair in by_axis if pair] for side in (0, 1)]
    if len(numeric) not in (4, 6):
        raise FormatError(f"has {len(numeric)} columns of numbers", ORDER)
    if any(found) or re.search("source|target|src|dst|ref", " ".join(shape.labels).lower()):
        raise FormatError("its header does not name each axis twice", ORDER)
    return [numeric[: len(numeric) // 2], numeric[len(numeric) // 2 :]]


def _axis_and_side(label: str) -> tuple[str | None, int]:
    """What "Target X", "sx" or "y2" says. The source's side sorts first."""
    parts = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower())
    glued = (re.fullmatch(r"([xyz])(\w+)|(\w+)([xyz])", part) for part in parts)
    for pieces in ([piece for piece in match.groups() if piece] for match in list(glued) if match):
        parts += pieces * any(side & set(pieces) for side in SIDES)
    axes = sorted(filter(None, map(names.axis_of, parts)), key=lambda axis: axis not in parts)
    parts.sort(key=lambda part: len(part) < 2)  # A word says more than a letter or a digit.
    sides = (i for part in parts for i, side in enumerate(SIDES) if part in side)
    return axes[0] if axes else None, next(sides, 1)
