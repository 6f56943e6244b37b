"""Esri's ASCII raster: a point at the centre of each cell, and NaN for a void."""

import re
from pathlib import Path

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import text, words
from regot.io.files import FormatError

OPENING = re.compile(r"\s*(n(cols|rows)\s+\d|north:\s*[-\d]|dsaa\s)", re.IGNORECASE)
ENTRY = re.compile(r"\s*([a-z_]{2,})(?<!nan)\s+(\S+)\s*", re.IGNORECASE)


def is_raster(path: Path) -> bool:
    with text.open_text(path) as stream:
        return OPENING.match(stream.read(80)) is not None


def read(path: Path) -> Cloud:
    with text.open_text(path) as stream:
        entries, start = {}, 0
        while entry := ENTRY.fullmatch(stream.readline(text.BLOCK_LENGTH)):
            entries[entry[1].lower()], start = float(entry[2].replace(",", ".")), stream.tell()
        stream.seek(start)
        steps = [entries.get(f"d{axis}", entries.get("cellsize", np.nan)) for axis in "xy"]
        edges = [entries.get(f"{axis}llcorner", np.nan) for axis in "xy"] + np.divide(steps, 2)
        origin = [entries.get(f"{a}llcenter", edge) for a, edge in zip("xy", edges, strict=True)]
        width, height = int(entries.get("ncols", 0)), int(entries.get("nrows", 0))
        if not np.isfinite([steps, origin]).all() or min(width, height) < 1:
            raise FormatError("is a raster without Esri's header", "convert it to Esri ASCII")
        cells = words.RowStream(stream, path.stat().st_size, len(entries) + 1, flowing=True)
        heights = np.concatenate([rows.values for rows in cells.take(width * height, "cells")])
        cells.finish()
    row, column = np.divmod(np.arange(len(heights)), width)  # From the north-west.
    points = np.c_[origin + np.c_[column, height - 1 - row] * steps, heights]
    points[np.isclose(heights, entries.get("nodata_value", np.nan), 1e-7, 0), 2] = np.nan
    return Cloud.adopt(points, layout=cols.plain(cols.DOUBLE))
