"""Geomview's OFF, with its normals, colours and textures, and ModelNet's glued header."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import names, polygons, records, text
from regot.io.files import FormatError

OPENING = re.compile(r"((?:ST)?C?N?OFF)\s*(\d+)\s+(\d+)(?:\s+(\d+))?")
MAX_HEADER_LINES = 10_000


@dataclass(frozen=True)
class Header:
    keyword: str
    counts: tuple[int, int]  # Of faces and edges.
    faces: list[str]  # As they were written, with their colours.


def read(path: Path) -> Cloud:
    with text.open_text(path) as stream:
        opening, comments, line = _opening(stream)
        rows = text.RowStream(stream, path.stat().st_size, line + 1)
        if (first := rows.peek()) is None:
            raise FormatError("is cut short after its header")
        keyword, count, face_count = opening[1], int(opening[2]), int(opening[3])
        labels = ["x", "y", "z", *["nx", "ny", "nz"] * ("N" in keyword)]
        texture, width = ["s", "t"] * ("ST" in keyword), int(first.counts[0])
        channels = width - len(labels) - len(texture)
        first.require(np.array([channels >= 0]), f"is too short for a vertex of {keyword}")
        colours = [*cols.CHANNELS, "alpha"][:channels] if channels in (3, 4) else [""] * channels
        labels = names.numbered([*labels, *colours, *texture], width)
        built = records.read_text(rows, cols.identify(labels, [cols.DOUBLE] * width), count)
        found = {key: built.fields[key] for key in colours if key}  # To 255, or else to 1.
        if all(cols.holds_exactly(v, np.uint8) for v in found.values()) and any(
            (v > 1).any() for v in found.values()
        ):
            built.fields |= {key: values.astype(np.uint8) for key, values in found.items()}
        outlines, faces, coloured = [], [], False
        for piece in rows.take(face_count, "faces"):
            starts = np.cumsum(piece.counts) - piece.counts
            sizes = piece.values[starts].astype(np.int64)
            piece.require((sizes >= 0) & (sizes < piece.counts), "lacks corners that it declares")
            outlines.append(
                polygons.outlines(piece.values[polygons.ranges(starts + 1, sizes)], sizes)
            )
            faces.append(text.COMMENT.sub("", piece.text()))
            coloured |= bool((piece.counts > sizes + 1).any())
        rows.finish()
    comments += rows.comments
    header = Header(keyword, (face_count, int(opening[4] or 0)), faces)
    triangles = polygons.joined_triangles(outlines, built.points)
    extras = ["the faces' colours"] * coloured
    return built.cloud(path, header, extras, faces=triangles, **text.split_comments(comments))


def _opening(stream: TextIO) -> tuple[re.Match[str], list[str], int]:
    """The keyword and the counts, the comments among them, and how many lines they take."""
    words, comments = list[str](), []
    for line in range(1, MAX_HEADER_LINES):
        content = stream.readline(text.BLOCK)
        comments += text.COMMENT.findall(content)
        words += content.split("#")[0].split()
        if opening := OPENING.fullmatch(" ".join(words)):
            return opening, comments, line
        if len(words) > 1 or not content:
            break
    raise FormatError("does not begin with OFF and its counts", "save it as a text OFF file in 3-D")


def write(path: Path, cloud: Cloud) -> list[str]:
    header, own = cloud.layout.header, isinstance(cloud.layout.header, Header)
    if own:
        columns = cols.outputs(cloud, own, cols.DOUBLE)[: len(cloud.layout.columns)]
        keys, values = [c.key for c in columns], [c.values for c in columns]
    else:
        normals, (colours, keys) = cloud.normals, cols.rgba(cloud)
        values = [*cols.in_3d(cloud.points).T, *(() if normals is None else cols.in_3d(normals).T)]
        values += [] if colours is None else list(colours.T)
        keyword = "C" * (colours is not None) + "N" * (normals is not None) + "OFF"
        header = Header(keyword, (0 if cloud.faces is None else len(cloud.faces), 0), [])
    comments = [*text.comment_lines(cloud.comments), *text.crs_comments(cloud.crs)]
    lines = [header.keyword, *(f"# {comment}" for comment in comments)]
    lines.append(f"{len(cloud)} {header.counts[0]} {header.counts[1]}\n")
    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(lines)))
        records.write_columns(stream, values)
        stream.writelines(map(text.encode, header.faces))
        if not own and cloud.faces is not None:
            records.write_columns(stream, list(cloud.faces.T), start="3 ")
    return cols.left_out(cloud, own, keys, "normals faces CRS comments")
