"""STL, text or binary. Each triangle has three vertices of its own, as in the file."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import records, text
from regot.io.files import FormatError, check_holds

FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
TITLE_BYTES = 80
KEYWORDS = "vertex", "facet normal"
LAST_LINE = re.compile(r"\n\s*end ?solid[^\n]*\s*\Z", re.IGNORECASE)


@dataclass(frozen=True)
class StlFacets:
    normals: np.ndarray  # Of the triangles.
    title: bytes = b""
    attributes: Any = 0  # Where some programs keep a colour.
    blocks: list[tuple[str, tuple[int, int]]] | None = None  # Of a text file.


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with path.open("rb") as stream:
        head = stream.read(512)
    count = int.from_bytes(head[TITLE_BYTES : TITLE_BYTES + 4], "little")
    # Binary files may begin with "solid" too; but their count, at least, holds a zero byte.
    is_text = b"solid" in head[:40].lower() and b"\0" not in head and size != 84 + 50 * count
    points, header = _read_text(path) if is_text else _read_binary(path, size, count, head)
    extras = ["the faces' attributes"] * bool(np.any(header.attributes))
    layout = cols.plain(cols.DOUBLE if is_text else cols.SINGLE, header, extras)
    return Cloud.adopt(points, faces=np.arange(len(points)).reshape(-1, 3), layout=layout)


def _read_binary(path: Path, size: int, count: int, head: bytes) -> tuple[np.ndarray, StlFacets]:
    offset = TITLE_BYTES + 4
    check_holds(count, "triangles", count * FACET.itemsize, size - offset)
    records.check_end(path, offset + count * FACET.itemsize)
    rows = np.fromfile(path, FACET, count, offset=offset)
    facets = StlFacets(rows["normal"].copy(), head[:TITLE_BYTES], rows["attribute"].copy())
    return rows["corners"].astype(float).reshape(-1, 3), facets


def _read_text(path: Path) -> tuple[np.ndarray, StlFacets]:
    from regot.io.statements import arguments

    def parse(block: tuple[int, str]) -> tuple[str, np.ndarray, np.ndarray]:
        points, normals = (rows.numeric().matrix(3) for rows in arguments(*block, KEYWORDS))
        return block[1], points, normals

    with text.open_text(path) as stream:
        contents, points, normals = zip(*text.in_batches(parse, text.blocks(stream)), strict=True)
    if not LAST_LINE.search("".join(contents[-2:])[-text.BLOCK_LENGTH :]):
        raise FormatError("is cut short: it does not end with endsolid")
    if sum(map(len, points)) != 3 * sum(map(len, normals)):
        raise FormatError("has a facet without three vertices")
    blocks = [(s, (len(p), len(n))) for s, p, n in zip(contents, points, normals, strict=True)]
    return np.concatenate(points), StlFacets(np.concatenate(normals), blocks=blocks)


def write(path: Path, cloud: Cloud) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, StlFacets) else None
    if (faces := cloud.faces) is None:
        raise FormatError("STL holds triangles, and this cloud has none", "write .ply")
    points = cols.in_3d(cloud.points)

    def encode(span: slice) -> np.ndarray:
        corners = points.take(faces[span], axis=0)
        rows = np.zeros(len(corners), FACET)
        rows["corners"] = corners
        if header is None:
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
            rows["normal"] = normals / (lengths + (lengths == 0))[:, None]
        else:
            rows["normal"] = cols.reoriented(header.normals[span], cloud.layout.motion)
            rows["attribute"] = header.attributes[span]
        return rows

    with path.open("wb") as stream:
        if header and header.blocks:
            from regot.io.statements import refilled

            tables = (
                list(points.T),
                list(cols.reoriented(header.normals, cloud.layout.motion).T),
            )
            stream.writelines(refilled(header.blocks, dict(zip(KEYWORDS, tables, strict=True))))
        else:
            cols.require_single(points)
            title = header.title if header else b"regot".ljust(TITLE_BYTES)
            stream.write(title + struct.pack("<I", len(faces)))
            records.write_chunks(stream, len(faces), lambda span: encode(span).view("u1"))
    used = np.zeros(len(cloud), bool)
    used[faces.ravel()] = True
    lost = cols.left_out(cloud, header is not None, (), "faces")
    return lost + ["the vertices of no triangle"] * (not used.all())
