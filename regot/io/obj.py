"""Wavefront OBJ. Its groups, materials, texture coordinates and polygons are kept as they were."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regot.geometry.cloud import Cloud, Layout
from regot.io import columns as cols
from regot.io import polygons, records, skeleton, text
from regot.io.digits import format_rows
from regot.io.files import FormatError, check_memory

VERTEX, NORMAL, FACE = map(skeleton.statement, ("v", "vn", "f"))
EXTRA_VALUES = {4: ("w",), 6: cols.CHANNELS, 7: (*cols.CHANNELS, "alpha")}  # By a line's length.
CRS_LINE = re.compile(r"\n# crs <.*")
EXTRAS = {"\nvt ": "the texture coordinates", "\nusemtl ": "the materials", "\ng ": "the groups"}


@dataclass(frozen=True)
class Header:
    skeletons: list[str]
    normals: np.ndarray  # Every vn line.
    fields: tuple[str, ...]
    crs: str | None


class Block(NamedTuple):
    skeleton: str
    vertices: np.ndarray
    normals: np.ndarray
    faces: polygons.Outlines
    own_normals: bool


def read(path: Path) -> Cloud:
    size, found, before = path.stat().st_size, list[Block](), 0
    check_memory(size // 100, 200)  # A vertex and its two faces: their text, then that with arrays.
    with text.open_text(path) as stream:
        for line, block in skeleton.blocks(text.blocks(stream)):
            width = next((each.vertices.shape[1] for each in found if len(each.vertices)), None)
            found.append(_block(line, block, size, before, width))
            before += len(found[-1].vertices)
    if not before:
        raise FormatError("holds no vertices", "check that it is a Wavefront OBJ file")
    vertices = [block.vertices for block in found if len(block.vertices)]
    points = np.concatenate([part[:, :3] for part in vertices])
    labels = EXTRA_VALUES.get(vertices[0].shape[1], ())
    fields = {k: np.concatenate([part[:, i] for part in vertices]) for i, k in enumerate(labels, 3)}
    normals = np.concatenate([block.normals for block in found])
    skeletons, outlines = [block.skeleton for block in found], [block.faces for block in found]
    per_vertex = len(normals) == len(points) and all(block.own_normals for block in found)
    del found, vertices

    # Looking for one letter is far quicker than looking for a word.
    extras = [v for k, v in EXTRAS.items() if any(k[-2] in s and k in s for s in skeletons)]
    extras += ["the corners' normals"] * (len(normals) > 0 and not per_vertex)
    notes = text.split_comments(
        c for each in skeletons if "#" in each for c in text.COMMENT.findall(each)
    )
    header = Header(skeletons, normals, labels, notes["crs"])
    return Cloud.adopt(
        points,
        normals=normals if per_vertex else None,
        faces=polygons.joined_triangles(outlines, points),
        fields=fields,
        name=str(path),
        layout=Layout(cols.plain_columns(cols.DOUBLE), header, tuple(extras)),
        **notes,
    )


def _block(line: int, block: str, size: int, before: int, width: int | None) -> Block:
    block = block.replace("\\\n", " ") if "\\" in block else block
    hollow, (vertices, normals) = skeleton.hollow(line, block, (VERTEX, NORMAL), size)
    vertices.require(np.isin(vertices.counts, (3, *EXTRA_VALUES)), "is not a vertex's x, y and z")
    listed = skeleton.values_in(FACE.split(hollow)) if "f" in hollow else ""
    faces = skeleton.rows_of(listed.replace("/", " "), FACE, block, line, size)
    named, sizes, own_normals = _corners(faces, listed)
    faces.require(sizes >= 3, "is a face of fewer than three corners")
    corners = named - 1
    if "-" in listed:  # These count back from the last vertex so far.
        places = (skeleton.lines_of(kind, block) for kind in (VERTEX, FACE))
        so_far = before + np.searchsorted(next(places), next(places))
        corners += (named < 0) * np.repeat(so_far + 1, sizes)
    return Block(
        hollow,
        vertices.matrix(width or int(vertices.counts[0] if len(vertices) else 3)).copy(),
        normals.matrix(3).copy(),
        polygons.outlines(corners, sizes),
        own_normals,
    )


def _corners(faces: text.Rows, listed: str) -> tuple[np.ndarray, np.ndarray, bool]:
    """The vertices in v/vt/vn corners, each face's count, and whether each vn is that of its v."""
    if "/" not in listed:
        return faces.values, faces.counts, True
    data = np.frombuffer(b" " + text.encode(listed), np.uint8)
    slash = data == ord("/")
    gap = slash | (data <= ord(" "))
    before = np.flatnonzero(gap[:-1] & ~gap[1:])  # The byte before each number.
    vertex = ~slash[before]
    skips_texture = slash[before - 1]
    normals = np.flatnonzero(~vertex & (skips_texture | ~np.roll(vertex, 1)))
    owners = normals - 2 + skips_texture[normals]
    sizes = np.add.reduceat(vertex, np.cumsum(faces.counts) - faces.counts, dtype=int)
    return faces.values[vertex], sizes, np.array_equal(faces.values[normals], faces.values[owners])


def write(path: Path, cloud: Cloud) -> list[str]:
    header, own = cloud.layout.header, isinstance(cloud.layout.header, Header)
    comments = [] if own else text.comment_lines(cloud.comments)
    comments += [] if own and header.crs == cloud.crs else text.crs_comments(cloud.crs)
    with path.open("wb") as stream:
        stream.write(text.encode("".join(f"# {comment}\n" for comment in comments)))
        if own:
            keys, skeletons = list(header.fields), header.skeletons
            if header.crs != cloud.crs:
                skeletons = [CRS_LINE.sub("", each) for each in skeletons]
            vertices = [*cloud.points.T, *(cloud.fields[key] for key in keys)]
            normals = skeleton.turned(header.normals, cloud.layout.motion)
            stream.writelines(skeleton.refilled(skeletons, (vertices, list(normals.T))))
        else:
            colours = cloud.colours()
            keys = [] if colours is None else cols.colour_fields(cloud)
            vertices = [*cols.in_3d(cloud.points).T, *(() if colours is None else colours.T)]
            records.write_columns(stream, vertices, start="v ")
            if cloud.normals is not None:
                records.write_columns(stream, list(cols.in_3d(cloud.normals).T), start="vn ")
            if (faces := cloud.faces) is not None:
                twice = cloud.normals is not None
                records.write_chunks(
                    stream, len(faces), records.TEXT_CHUNK, lambda s: _faces(faces[s], twice)
                )
    return cols.left_out(cloud, own, keys, "normals faces CRS comments")


def _faces(faces: np.ndarray, with_normals: bool) -> bytes:
    corners = list(faces.T + 1)
    if not with_normals:
        return format_rows(corners, start="f ")
    slashes, space = np.full(len(faces), b"//"), np.full(len(faces), b" ")
    return format_rows(
        [p for c in corners for p in (space, c, slashes, c)], delimiter="", start="f"
    )
