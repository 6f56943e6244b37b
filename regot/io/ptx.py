"""Leica's PTX: organised scans, each with its pose. It is read, and not written."""

from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud, Layout, Station
from regot.geometry.poses import move
from regot.io import columns as cols
from regot.io import text
from regot.io.files import FormatError, check_holds, check_memory

HEADER_COUNTS = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]  # Columns, rows, the scanner's frame, the matrix.
WIDTHS = 3, 4, 7  # x, y, z; intensity; red, green, blue.


def read(path: Path) -> Cloud:
    stations, scans = [], []
    with text.open_text(path) as stream:
        rows = text.RowStream(stream, path.stat().st_size)
        while rows.peek():
            stations.append(_station(rows))
            check_memory(sum(station.count for station in stations), 2 * 35)
            scans += [
                _points(piece, stations[-1]) for piece in rows.take(stations[-1].count, "points")
            ]
    if not scans:
        raise FormatError("holds no points")
    points, intensity, colours, widths = zip(*scans, strict=True)
    fields = {"intensity": np.concatenate(intensity)} if max(widths) > 3 else {}
    if max(widths) == 7:
        fields |= dict(zip(cols.CHANNELS, np.concatenate(colours).T, strict=True))
    parts = {"stations": tuple(stations), "layout": Layout(cols.plain_columns(cols.DOUBLE))}
    return Cloud.adopt(np.concatenate(points), fields=fields, name=str(path), **parts)


def _station(rows: text.RowStream) -> Station:
    values, done = [], 0
    for piece in rows.take(len(HEADER_COUNTS), "header lines"):
        expected = HEADER_COUNTS[done : done + len(piece)]
        piece.require(piece.counts == expected, "is not part of a scan's header")
        values += list(piece.values)
        done += len(piece)
    if not np.isfinite(values).all() or any(v < 0 or v % 1 for v in values[:2]):
        raise FormatError("a scan's header does not begin with its columns and rows")
    columns, lines = int(values[0]), int(values[1])
    check_holds(columns * lines, "points", columns * lines, rows.size)
    pose = np.reshape(values[-16:], (4, 4)).T  # PTX multiplies row vectors.
    if np.abs(pose[3, :3]).max() > 1e-6 or not np.linalg.det(pose[:3, :3]):
        raise FormatError("a scan's matrix is not a pose")
    pose[3] = 0, 0, 0, 1
    return Station(columns * lines, pose, (columns, lines), by_columns=True)


def _points(rows: text.Rows, station: Station) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    rows.require(np.isin(rows.counts, WIDTHS), "is not a point of 3, 4 or 7 values")
    table = np.zeros((len(rows), 7))
    table[np.arange(7) < rows.counts[:, None]] = rows.values
    missing, width = ~table[:, :3].any(axis=1), int(rows.counts.max())
    rows.require(missing | (rows.counts == width), f"holds fewer than the {width} values around it")
    colours = table[:, 4:].astype(np.uint8)
    rows.require((colours == table[:, 4:]).all(axis=1), "has a colour that is not 0 to 255")
    points = move(table[:, :3], station.pose)
    points[missing] = np.nan  # No return: placed by the pose, it would pile up at the scanner.
    return points, table[:, 3].copy(), colours, width
