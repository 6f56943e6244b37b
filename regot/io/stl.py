"""STL, text or binary. Each triangle has three vertices of its own, as in the file."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud, Layout
from regot.io import columns as cols
from regot.io import records, skeleton, text
from regot.io.files import FormatError, check_holds, check_memory

FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
TITLE_BYTES = 80
STATEMENTS = tuple(map(skeleton.statement, ("(?i:vertex)", r"(?i:facet[ \t]+normal)")))
LAST_LINE = re.compile(r"\n\s*end ?solid[^\n]*\s*\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    normals: np.ndarray  # Of the triangles.
    title: bytes = b""
    attributes: np.ndarray | None = None  # Where some programs keep a colour.
    skeletons: list[str] | None = None  # Of a text file.


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with path.open("rb") as stream:
        head = stream.read(512)
    count = int.from_bytes(head[TITLE_BYTES : TITLE_BYTES + 4], "little")
    # Binary files may begin with "solid" too; but their count, at least, holds a zero byte.
    is_text = b"solid" in head[:40].lower() and b"\0" not in head and size != 84 + 50 * count
    points, header = _read_text(path, size) if is_text else _read_binary(path, size, count, head)
    columns = cols.plain_columns(cols.DOUBLE if is_text else cols.SINGLE)
    coloured = header.attributes is not None and header.attributes.any()
    layout = Layout(columns, header, ("the faces' attributes",) if coloured else ())
    faces = np.arange(len(points)).reshape(-1, 3)
    return Cloud.adopt(points, faces=faces, name=str(path), layout=layout)


def _read_binary(path: Path, size: int, count: int, head: bytes) -> tuple[np.ndarray, Header]:
    offset = TITLE_BYTES + 4
    check_holds(count, "triangles", count * FACET.itemsize, size - offset)
    check_memory(3 * count, 37)
    records.check_end(path, offset + count * FACET.itemsize)
    corners, normals = np.empty((count, 3, 3)), np.empty((count, 3), np.float32)
    attributes = np.empty(count, np.uint16)

    def read_some(start: int, stop: int) -> None:
        rows = records.read_into(
            path, offset + start * FACET.itemsize, np.empty(stop - start, FACET)
        )
        with np.errstate(invalid="ignore"):  # A signalling NaN is a NaN.
            corners[start:stop] = rows["corners"]
        normals[start:stop], attributes[start:stop] = rows["normal"], rows["attribute"]

    in_chunks(read_some, count, cols.CHUNK)
    return corners.reshape(-1, 3), Header(normals, head[:TITLE_BYTES], attributes)


def _read_text(path: Path, size: int) -> tuple[np.ndarray, Header]:
    check_memory(size // 80, 100)  # A vertex: its share of the text, then that with the arrays.
    skeletons, points, normals = [], [], []
    with text.open_text(path) as stream:
        for line, block in skeleton.blocks(text.blocks(stream)):
            hollow, (vertices, facets) = skeleton.hollow(line, block, STATEMENTS, size)
            skeletons.append(hollow)
            points.append(vertices.matrix(3).copy())
            normals.append(facets.matrix(3).copy())
    if not LAST_LINE.search("".join(skeletons[-2:])[-1000:]):
        raise FormatError("is cut short: it does not end with endsolid")
    if sum(map(len, points)) != 3 * sum(map(len, normals)):
        raise FormatError("has a facet without three vertices")
    return np.concatenate(points), Header(np.concatenate(normals), skeletons=skeletons)


def write(path: Path, cloud: Cloud) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, Header) else None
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
            rows["normal"] = skeleton.turned(header.normals[span], cloud.layout.motion)
            rows["attribute"] = np.asarray(header.attributes)[span]
        return rows

    with path.open("wb") as stream:
        if header and header.skeletons:
            normals = skeleton.turned(header.normals, cloud.layout.motion)
            stream.writelines(
                skeleton.refilled(header.skeletons, (list(points.T), list(normals.T)))
            )
        else:
            cols.require_single(points)
            title = header.title if header else b"regot".ljust(TITLE_BYTES)
            stream.write(title + struct.pack("<I", len(faces)))
            records.write_fixed(stream, len(faces), FACET.itemsize, encode)
    used = np.zeros(len(cloud), bool)
    used[faces.ravel()] = True
    lost = cols.left_out(cloud, header is not None, (), "faces")
    return lost + ["the vertices of no triangle"] * (not used.all())
