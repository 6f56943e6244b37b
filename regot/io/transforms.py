"""Transforms as files: a text matrix, PDAL's 16 numbers, KITTI's 12, or regot's JSON."""

import json
import re
from typing import Any

import numpy as np

from regot.geometry.poses import checked_pose
from regot.io.files import FilePath, FormatError, atomic, reading
from regot.io.text import open_text

BEFORE_JSON = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # Byte-order marks and white space.
MAX_BYTES = 1 << 20  # Far above any result's JSON; keeps a cloud given by mistake unread.
SHAPES = {6: (2, 3), 9: (3, 3), 12: (3, 4), 16: (4, 4)}
FORMS = "give a 4×4 matrix (3×3 in 2-D), its 16 or first 12 numbers, or regot's JSON"


def read_transform(path: FilePath, dim: int | None = None) -> np.ndarray:
    """The pose in `path`, which must suit `dim`-dimensional points if that is given."""
    return read_judged_transform(path, dim)[0]


def read_judged_transform(path: FilePath, dim: int | None = None) -> tuple[np.ndarray, Any]:
    """The pose, and its verdict if the file is a result."""
    with reading(path) as file:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES)
        if data.lstrip(BEFORE_JSON).startswith(b"{"):
            result = json.loads(data)  # As bytes, since PowerShell's > writes UTF-16.
            if "transform" not in result:
                raise FormatError('is JSON with no "transform"', FORMS)
        elif b"\0" in data:
            raise FormatError("is UTF-16, or is not text", f"save it as UTF-8, and {FORMS}")
        else:
            with open_text(file) as lines:
                result = {"transform": _from_text(lines.read(MAX_BYTES).strip())}
    return checked_pose(result["transform"], str(path), dim), result.get("verdict")


def write_transform(path: FilePath, matrix: Any) -> None:
    """Save a pose as text, with the 17 digits that give the same bits back."""
    with atomic(path) as temporary:
        rows = (" ".join(f"{value:.17g}" for value in row) for row in np.asarray(matrix, float))
        temporary.write_text("\n".join(rows) + "\n")


def _from_text(text: str) -> np.ndarray:
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        cells = _cells(line)
        try:
            rows += [[float(cell) for cell in cells]] if cells else []
        except ValueError:
            numbers = sum(bool(re.fullmatch(r"[-+.\de]*\d", cell)) for cell in cells)
            if rows or 2 * numbers > len(cells):  # Words above the matrix are its title.
                raise FormatError(f"line {number} is not a row of numbers", FORMS) from None
    values = np.array([value for row in rows for value in row])
    shape = SHAPES.get(len(values))
    if len(rows) > 4 and {len(row) for row in rows} == {len(rows)}:
        shape = len(rows), len(rows)
    if shape is None or (len(rows) > 1 and [len(row) for row in rows] != [shape[1]] * shape[0]):
        raise FormatError(f"holds {len(values):,} numbers on {len(rows):,} lines", FORMS)
    matrix = np.eye(shape[1])
    matrix[: shape[0]] = values.reshape(shape)
    return matrix


def _cells(line: str) -> list[str]:
    line = re.sub(r"""(#|//).*|^\s*[A-Za-z]\w*:|[][()"']""", " ", line)
    # A comma inside a cell that something else delimits is a decimal mark.
    cells = [cell.strip(",") for cell in re.split(r"[;\s]+", line) if cell.strip(",")]
    if len(cells) > 2 and all(cell.count(",") + cell.count(".") <= 1 for cell in cells):
        return [cell.replace(",", ".") for cell in cells]
    return [part for cell in cells for part in cell.split(",")]
