"""Leica's PTX: organised scans, each with its pose. It is read, and not written."""

from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud, Station
from regot.geometry.colour import CHANNELS
from regot.geometry.poses import move
from regot.io import columns as cols
from regot.io import text
from regot.io.files import FormatError
from regot.io.words import Rows, RowStream

HEADER_COUNTS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]  # Columns, rows, the scanner's frame, the matrix.
POINT_WIDTHS = 3, 4, 7, 10  # x, y, z; intensity; red, green, blue; a normal.


def read(path: Path) -> Cloud:
    stations, parts = [], [Cloud(np.empty((0, 3)))]
    with text.open_text(path) as stream:
        rows = RowStream(stream, path.stat().st_size)
        while rows.peek():
            stations.append(station := _station(*rows.take(1, "scan", len(HEADER_COUNTS))))
            parts += [_points(piece, station.pose) for piece in rows.take(station.count, "points")]
    return Cloud.concatenate(parts)._with(stations=tuple(stations), layout=cols.plain(cols.DOUBLE))


def _station(rows: Rows) -> Station:
    rows.require(rows.counts == HEADER_COUNTS, "is not part of a scan's header")
    if not np.isfinite(rows.values).all() or any(v < 0 or v % 1 for v in rows.values[:2]):
        raise FormatError("a scan's header does not begin with its columns and rows")
    columns, lines = map(int, rows.values[:2])
    pose = rows.values[-16:].reshape(4, 4).T.copy()  # PTX multiplies row vectors.
    if np.abs(pose[3, :3]).max() > 1e-6 or not np.linalg.det(pose[:3, :3]):
        raise FormatError("a scan's matrix is not a pose")
    pose[3] = 0, 0, 0, 1
    return Station(columns * lines, pose, (columns, lines), by_columns=True)


def _points(rows: Rows, pose: np.ndarray) -> Cloud:
    rows.require(np.isin(rows.counts, POINT_WIDTHS), "is not a point of 3, 4, 7 or 10 values")
    table = np.zeros((len(rows), width := int(rows.counts.max())))
    table[np.arange(width) < rows.counts[:, None]] = rows.values
    missing, colours = ~table[:, :3].any(axis=1), table[:, 4:7].astype(np.uint8)
    rows.require(missing | (rows.counts == width), f"holds fewer than the {width} values around it")
    rows.require((colours == table[:, 4:7]).all(axis=1), "has a colour that is not 0 to 255")
    points = move(table[:, :3], pose)
    points[missing] = np.nan  # No return: placed by the pose, it would pile up at the scanner.
    fields = zip(("intensity", *CHANNELS), (*table[:, 3:4].T.copy(), *colours.T), strict=False)
    normals = cols.reoriented(table[:, 7:], pose) if width > 7 else None
    return Cloud.adopt(points, normals=normals, fields=dict(fields))
