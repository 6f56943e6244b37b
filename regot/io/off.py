"""Geomview's OFF, with its normals, colours and textures, and ModelNet's glued header."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from regot.geometry.cloud import Cloud
from regot.geometry.colour import CHANNELS
from regot.geometry.polygons import ranges
from regot.io import columns as cols
from regot.io import names, text, words
from regot.io.files import FormatError

KEYWORD = re.compile(r"((?:ST)?C?N?OFF)\s*(\d+)\s+(\d+)(?:\s+(\d+))?")
MAX_HEADER_LINES = 10_000


@dataclass(frozen=True)
class OffText:
    keyword: str
    counts: tuple[int, int]  # Of faces and edges.
    faces: bytes  # As they were written, with their colours.


def read(path: Path) -> Cloud:
    with text.open_text(path) as stream:
        opening, comments, line = _opening(stream)
        rows = words.RowStream(stream, path.stat().st_size, line + 1)
        if not (first := rows.peek()):
            raise FormatError("is cut short after its header")
        keyword, count, face_count = opening[1], int(opening[2]), int(opening[3])
        labels = ["x", "y", "z", *["nx", "ny", "nz"] * ("N" in keyword)]
        texture, width = ["s", "t"] * ("ST" in keyword), int(first.counts[0])
        channels = width - len(labels) - len(texture)
        first.require(np.array([channels >= 0]), f"is too short for a vertex of {keyword}")
        colours = [*CHANNELS, "alpha"][:channels] if channels in (3, 4) else [""] * channels
        labels = names.numbered([*labels, *colours, *texture], width)
        built = rows.points(cols.identify(labels, [cols.DOUBLE] * width), count)
        held = [built.fields[key] for key in colours if key]  # To 255, or else to 1.
        if all(cols.holds_exactly(v, np.uint8) for v in held) and any((v > 1).any() for v in held):
            built.fields |= {key: built.fields[key].astype(np.uint8) for key in colours}
        faces = words.Rows.join([first[:0], *rows.take(face_count, "faces")])
        rows.finish()
    sizes = faces.values[faces.starts].astype(np.int64)
    faces.require((sizes >= 0) & (sizes < faces.counts), "lacks corners that it declares")
    triangles = cols.triangles(faces.values[ranges(faces.starts + 1, sizes)], sizes, built.points)
    lines = words.glued([words.in_runs(faces.cells, faces.counts), "\n"])
    header = OffText(keyword, (face_count, int(opening[4] or 0)), bytes(words.as_bytes(lines)))
    extras = ["the faces' colours"] * bool((faces.counts > sizes + 1).any())
    notes = text.split_comments(comments + rows.comments)
    return built.cloud(header, extras, faces=triangles, **notes)


def _opening(stream: TextIO) -> tuple[re.Match[str], list[str], int]:
    """The keyword and the counts, the comments among them, and how many lines they take."""
    found, comments = list[str](), []
    for line in range(1, MAX_HEADER_LINES):
        content = stream.readline(text.BLOCK_LENGTH)
        comments += text.COMMENT.findall(content)
        found += content.split("#")[0].split()
        if opening := KEYWORD.fullmatch(" ".join(found)):
            return opening, comments, line
        if len(found) > 1 or not content:
            break
    raise FormatError("does not begin with OFF and its counts", "save it as a text OFF file in 3-D")


def write(path: Path, cloud: Cloud) -> list[str]:
    header, own = cloud.layout.header, isinstance(cloud.layout.header, OffText)
    if not own:
        header = OffText("", (0 if cloud.faces is None else len(cloud.faces), 0), b"")
    if own and not cols.recoloured(cloud, own):
        columns = cols.outputs(cloud, own, cols.DOUBLE)[: len(cloud.layout.columns)]
        keys, values = [c.key for c in columns], [c.values for c in columns]
    else:
        normals, (colours, keys) = cloud.normals, cols.rgba(cloud)
        values = [*cols.in_3d(cloud.points).T, *(() if normals is None else cols.in_3d(normals).T)]
        values += [] if colours is None else list(colours.T)
        keyword = "C" * (colours is not None) + "N" * (normals is not None) + "OFF"
        header = replace(header, keyword=keyword)
    comments = [*text.comment_lines(cloud.comments), *text.crs_comments(cloud.crs)]
    lines = [header.keyword, *(f"# {comment}" for comment in comments)]
    lines.append(f"{len(cloud)} {header.counts[0]} {header.counts[1]}\n")
    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(lines)))
        words.write_numbers(stream, values)
        stream.write(header.faces)
        if not own and cloud.faces is not None:
            words.write_numbers(stream, list(cloud.faces.T), "3")
    return cols.left_out(cloud, own, keys, "normals faces CRS comments")
