"""One file from many clouds, with only one of them in memory where the format allows.

Each part goes through the format's own writer together with an outline of the whole: a few rows of
every part, with the extremes of every column. So all come out in one layout, and can be spliced.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from regot import io
from regot.geometry.cloud import Cloud
from regot.geometry.missing import missing_rows
from regot.io.files import FilePath, FormatError, atomic

log = logging.getLogger("regot")

OUTLINE_ROWS = 32  # Of each part, besides its extremes.
UNLIKE = "the scans' fields do not fit one layout", "thin the output, or write .e57"


def write_parts(path: FilePath, parts: Callable[[], Iterator[Cloud]]) -> None:
    """As `write(path, Cloud.concatenate(parts()))`. It may go through the parts twice."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".las", ".laz", ".ply"):
        return io.write(path, Cloud.concatenate(parts()))
    outlines, total, meshes = [], 0, True
    for part in parts():
        outlines.append(_outline(part))
        total, meshes = total + len(part), meshes and part.faces is not None
    if meshes:  # Faces follow all the vertices.
        return io.write(path, Cloud.concatenate(parts()))
    outline, lost = Cloud.concatenate(outlines), dict[str, None]()
    kind = "ply" if suffix == ".ply" else "las"
    with atomic(path) as temporary, TemporaryDirectory(prefix=".", dir=temporary.parent) as folder:

        def pieces() -> Iterator[tuple[Path, int]]:
            for part in parts():
                piece, cloud = Path(folder, f"piece.{kind}"), Cloud.concatenate([outline, part])
                with np.errstate(all="ignore"):
                    write = import_module(f"regot.io.{kind}").write
                    lost.update(dict.fromkeys(write(piece, cloud.with_plain_gaps())))
                yield piece, len(cloud)

        if kind == "ply":
            _splice_ply(temporary, pieces(), len(outline), total)
        else:
            import_module("regot.io.laz").splice(temporary, (p for p, _ in pieces()), len(outline))
    if lost:
        log.warning("%s: left out, as this format cannot hold them: %s", path, ", ".join(lost))


def _outline(part: Cloud) -> Cloud:
    real = np.flatnonzero(~missing_rows(part))
    rows = real[:: len(real) // OUTLINE_ROWS + 1].tolist()
    for values in (part.points, *part.fields.values()):
        if values.dtype.kind in "buif":
            for column in values.reshape(len(part), -1).T:
                known = real[~np.isnan(column[real])]
                for extreme in (np.argmin, np.argmax) if len(known) else ():
                    rows.append(known[extreme(column[known])])
                rows += np.setdiff1d(real, known, assume_unique=True)[:1].tolist()
    return Cloud.concatenate([part[np.unique(rows)]._with(faces=None)])  # Lets its header go.


def _splice_ply(path: Path, pieces: Iterator[tuple[Path, int]], skipped: int, total: int) -> None:
    first = None
    with path.open("wb") as stream:
        for piece, count in pieces:
            with piece.open("rb") as source:
                head = re.sub(
                    rb"(?m)^element vertex \d+", b"element vertex %d" % total, _head(source)
                )
                if first is None:
                    stream.write(first := head)
                elif head != first:
                    raise FormatError(*UNLIKE)
                source.seek((piece.stat().st_size - source.tell()) // count * skipped, 1)
                shutil.copyfileobj(source, stream)


def _head(stream: BinaryIO) -> bytes:
    return b"".join([*iter(stream.readline, b"end_header\n"), b"end_header\n"])
