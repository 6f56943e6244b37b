"""What columns with no names hold, where their values leave no doubt."""

from collections.abc import Iterator, Sequence

import numpy as np

from regot.geometry.colour import CHANNELS
from regot.io import names
from regot.io.files import FormatError

ROWS_SEEN = 10_000  # Rows.
MAX_UNNAMED = 16  # Columns. Points with all the usual fields have fewer, and a raster has more.
FEWEST_IN_A_PATTERN = 4  # Rows; fewer are distinct, or rise, by chance.
UNIT_TOLERANCE = 0.02  # Of a normal's length, printed with two digits.


def doubt(cause: str, example: str) -> FormatError:
    return FormatError(cause, f"name the columns, as in --columns {example} (columns=)")


def ids_first(kind: str, width: int) -> FormatError:
    cause = f"its first column looks like point IDs ({kind}), and no header names x and y"
    return doubt(cause, "id,x,y,z" if width > 3 else "id,x,y")


def guess_labels(columns: Sequence[np.ndarray], start: int = 0) -> list[str]:
    """Labels for unnamed columns: x, y, z from `start`, then any unit vectors and colours."""
    if len(columns) > MAX_UNNAMED:
        cause = f"has {len(columns)} columns with no names, as a raster or a row of points has"
        raise FormatError(cause, "give a row for each point; if it has, pass --columns x,y,z")
    labels = ([""] * start + ["x", "y", "z"] + [""] * len(columns))[: len(columns)]
    samples = [column[:: len(column) // ROWS_SEEN + 1] for column in columns]

    def triples() -> Iterator[tuple[int, np.ndarray]]:
        for i in range(start + 3, len(columns) - 2):
            if not any(labels[i : i + 3]) and all(map(_is_numeric, samples[i : i + 3])):
                yield i, np.column_stack(samples[i : i + 3]).astype(float)

    at, normals = next(((i, vectors) for i, vectors in triples() if _are_unit(vectors)), (0, None))
    if at:
        labels[at : at + 3] = "nx", "ny", "nz"
    colours = [i for i, rgb in triples() if (rgb == rgb.clip(0, 255).round()).all()]
    colours = colours or [i for i, rgb in triples() if (rgb == rgb.clip(0, 1)).all()]
    if len(colours) == 1:
        labels[colours[0] : colours[0] + 3] = CHANNELS
    followed = any(labels[start + 3 : start + 4])  # By a triple, which shows where z is.
    _check_front([each for each in samples[start:] if _is_numeric(each)][:5], followed)
    if normals is not None and not colours and not (normals < 0).any():
        cause = f"its columns {at + 1} to {at + 3} could be normals, which turn, or colours"
        raise doubt(cause, "x,y,z,nx,ny,nz or x,y,z,red,green,blue")
    return names.numbered(labels, len(columns))


def need_names(points: np.ndarray) -> bool:
    """Whether these coordinates would be in doubt as bare columns."""
    try:
        guess_labels(list(points.T))
    except FormatError:
        return True
    return False


def _is_numeric(column: np.ndarray) -> bool:
    return column.dtype.kind in "uif"


def _are_unit(vectors: np.ndarray) -> bool:
    lengths = np.linalg.norm(vectors, axis=1)
    lengths = lengths[lengths > 0]  # A missing normal is zero or NaN.
    return len(lengths) > len(vectors) / 2 and np.abs(lengths - 1).max() < UNIT_TOLERANCE


def _check_front(columns: list[np.ndarray], followed: bool) -> None:
    """Refuse first columns that count or time the points, as coordinates seldom seem to."""
    first, width = columns[0], len(columns)
    whole = [not (column % 1 > 0).any() for column in columns]
    rising = len(first) > 1 and (first[1:] > first[:-1]).all()
    distinct = len(np.unique(first)) == len(first) >= FEWEST_IN_A_PATTERN
    if width > 3 and whole[0] and (rising or (len(first) > 1 and not whole[1])):
        raise ids_first("whole numbers", width)
    if width > 3 and distinct and whole[0] and np.ptp(first) == len(first) - 1:
        raise ids_first("a run of whole numbers", width)
    if width == 3 and distinct and whole == [True, False, False]:
        raise ids_first("distinct whole numbers", width)
    if whole == [True, True, False, False, False] and not followed:
        raise doubt("its first two columns look like rows and columns", "row,column,x,y,z")
    if width > 3 and rising and len(first) > 2 * FEWEST_IN_A_PATTERN and not followed:
        raise doubt("its first column only rises, as times do", "time,x,y,z")


def check_flat(labels: Sequence[str], columns: Sequence[np.ndarray]) -> None:
    """Refuse named columns that have no z, and one that could be it."""
    if len(axes := names.find(labels, names.AXIS_NAMES)) != 2:
        return
    for index in sorted(range(len(labels)), key=lambda i: i < max(axes)):  # Likeliest first.
        label, column = labels[index], columns[index]
        spare = index not in axes and bool(label or index)  # pandas' index is first, and unnamed.
        if spare and _is_numeric(column) and column.ndim == 1 and names.may_be_z(label):
            given = list(labels)
            given[axes[0]], given[axes[1]] = "x", "y"
            flat, solid = ",".join(given), ",".join([*given[:index], "z", *given[index + 1 :]])
            cause = f"has x and y, no z, and a column {label[:40]!r} that could be the height"
            raise doubt(cause, f"{solid} or, for 2-D, {flat}")
