"""The poses of many scans as a file: a CSV with a row for each, or a KITTI or TUM trajectory."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.io.files import FilePath, FormatError, atomic, reading
from regot.io.quaternions import in_space, quaternion_of, rigid_pose
from regot.io.sheets import write_sheet
from regot.io.text import open_text

FORMS = "csv", "kitti", "tum"
REMEDY = "give the CSV that --save-poses writes, or a KITTI or TUM trajectory"


def write_poses(
    path: FilePath,
    form: str,
    names: Sequence[str],
    poses: np.ndarray,
    placed: np.ndarray,
    groups: np.ndarray,
    reasons: Sequence[str],
) -> None:
    if form not in FORMS:
        raise RegotError(f"form: {form!r} is unknown; choose from {', '.join(FORMS)}")
    if form == "csv":
        columns = ["scan", "placed", "group", *_cells(poses.shape[1]), "reason"]
        rows = zip(names, placed.tolist(), groups.tolist(), poses, reasons, strict=True)
        cells = ([*row[:3], *row[3].ravel().tolist(), row[4]] for row in rows)
        return write_sheet(path, columns, cells)
    if form == "kitti" and not placed.all():
        raise RegotError(
            f"{path}: KITTI's form cannot leave out the {(~placed).sum()} scans that were not "
            "placed; use tum or csv"
        )
    lines: list[Iterable[Any]] = []
    for index in np.flatnonzero(placed).tolist():
        pose = in_space(poses[index])
        tum = [index, *pose[:3, 3], *np.roll(quaternion_of(pose), -1)]  # Its w comes last.
        lines.append(pose[:3].ravel() if form == "kitti" else tum)
    with atomic(path) as temporary:
        temporary.write_text("".join(" ".join(f"{v:.17g}" for v in row) + "\n" for row in lines))


def read_poses(path: FilePath, dim: int) -> list[np.ndarray]:
    """In any of the forms, in the file's order."""
    with reading(path) as file, open_text(file) as stream:
        lines = [line for line in stream if line.strip()]
        if "m00" in lines[0]:
            rows, cells = list(csv.DictReader(lines)), _cells(dim + 1)
            if rows and {key for key in rows[0] if key in _cells(4)} != set(cells):
                raise FormatError(f"does not hold poses for {dim}-D points", REMEDY)
            return [np.array([row[c] for c in cells], float).reshape(dim + 1, -1) for row in rows]
        table = np.loadtxt(lines, ndmin=2)
        if table.shape[1] == 12:
            poses = [np.vstack([row.reshape(3, 4), [0, 0, 0, 1]]) for row in table]
        elif table.shape[1] == 8:
            poses = [rigid_pose(row[1:4], np.roll(row[4:], 1).tolist()) for row in table]
        else:
            raise FormatError(f"has {table.shape[1]} numbers on a line", REMEDY)
    return [pose[np.ix_(*[[*range(dim), 3]] * 2)] for pose in poses]


def _cells(side: int) -> list[str]:
    return [f"m{i}{j}" for i in range(side) for j in range(side)]
