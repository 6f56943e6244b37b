"""Wavefront OBJ. Its groups, materials, texture coordinates and polygons are kept as they were."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from regot.geometry.cloud import Cloud
from regot.geometry.colour import CHANNELS, channel_names
from regot.io import columns as cols
from regot.io import statements, text, words
from regot.io.files import FormatError, relocated
from regot.io.words import Rows

EXTRA_VALUES = {4: ("w",), 6: CHANNELS, 7: (*CHANNELS, "alpha")}  # By a line's length.
CRS_LINE = re.compile(r"^# crs <.*\n", re.MULTILINE)
MATERIAL_FILES = re.compile(r"^([ \t]*mtllib[ \t]+)(.*\S)", re.MULTILINE)
PARTS = {"\nvt ": "the texture coordinates", "\nusemtl ": "the materials", "\ng ": "the groups"}


@dataclass(frozen=True)
class ObjText:
    blocks: list[tuple[str, tuple[int, int]]]  # Each with its number of v and vn lines.
    normals: np.ndarray  # Every vn line.
    crs: str | None
    path: Path


def read(path: Path) -> Cloud:
    blocks, parts, count = [], list[tuple[np.ndarray, ...]](), 0
    width, own_normals = 0, True
    with text.open_text(path) as stream:
        for content, vertices, normals, faces, own in text.in_batches(_parse, text.blocks(stream)):
            width = width or int(vertices.counts[:1].sum())
            corners = faces.values - 1
            if (back := faces.values < 0).any():  # These count from the last vertex so far.
                so_far = count + np.searchsorted(vertices.lines, faces.lines)
                corners += back * np.repeat(so_far + 1, faces.counts)
            parts.append((vertices.matrix(width or 3).ravel(), normals, corners, faces.counts))
            blocks.append((content, (len(vertices), len(normals))))
            count, own_normals = count + len(vertices), own_normals and own
    if not count:
        raise FormatError("holds no vertices", "check that it is a Wavefront OBJ file")
    values, normals, corners, sizes = map(np.concatenate, zip(*parts, strict=True))
    points = np.ascontiguousarray(values.reshape(-1, width)[:, :3])
    fields = {key: values[i::width] for i, key in enumerate(EXTRA_VALUES.get(width, ()), 3)}
    per_vertex = len(normals) == count and own_normals

    # Looking for one letter is far quicker than looking for a word.
    extras = [v for k, v in PARTS.items() if any(k[-2] in s and k in s for s, _ in blocks)]
    extras += ["the corners' normals"] * (len(normals) > 0 and not per_vertex)
    notes = text.split_comments(c for s, _ in blocks if "#" in s for c in text.COMMENT.findall(s))
    notes |= {"normals": normals if per_vertex else None, "fields": fields}
    header = ObjText(blocks, normals, notes["crs"], path.absolute())
    layout = cols.plain(cols.DOUBLE, header, extras)
    return Cloud.adopt(points, faces=cols.triangles(corners, sizes, points), layout=layout, **notes)


def _parse(block: tuple[int, str]) -> tuple[str, Rows, np.ndarray, Rows, bool]:
    """Its text, vertices, normals and faces, and whether each vn is that of its v."""
    content = block[1].replace("\\\n", " ") if "\\" in block[1] else block[1]
    vertices, normals, faces = statements.arguments(block[0], content, ("v", "vn", "f"))
    vertices.require(np.isin(vertices.counts, (3, *EXTRA_VALUES)), "is not a vertex's x, y and z")
    faces.require(faces.counts >= 3, "is a face of fewer than three corners")
    own_normals = True
    if "/" in content:  # A corner is v/vt/vn.
        lists = pc.split_pattern(faces.cells, "/")
        starts, numbers = np.asarray(lists.offsets), lists.values
        full = starts[:-1][np.diff(starts) == 3]
        own_normals = numbers.take(full).equals(numbers.take(full + 2))
        faces = replace(faces, cells=numbers.take(starts[:-1]))
    return content, vertices.numeric(), normals.numeric().matrix(3), faces.numeric(), own_normals


def write(path: Path, cloud: Cloud) -> list[str]:
    header, own = cloud.layout.header, isinstance(cloud.layout.header, ObjText)
    comments = [] if own else text.comment_lines(cloud.comments)
    comments += [] if own and header.crs == cloud.crs else text.crs_comments(cloud.crs)
    keys = list(cloud.layout.fields) if own else []
    values = [cloud.fields[key] for key in keys]
    if cols.recoloured(cloud, own) and (colours := cloud.colours()) is not None:
        keys, values = channel_names(cloud), list(colours.T)
    vertices = [*cols.in_3d(cloud.points).T, *values]
    with path.open("wb") as stream:
        stream.write(text.encode("".join(f"# {comment}\n" for comment in comments)))
        if own:
            blocks = [(_updated(s, header, cloud, path.parent), n) for s, n in header.blocks]
            normals = list(cols.reoriented(header.normals, cloud.layout.motion).T)
            stream.writelines(statements.refilled(blocks, {"v": vertices, "vn": normals}))
        else:
            words.write_numbers(stream, vertices, "v")
            if cloud.normals is not None:
                words.write_numbers(stream, list(cols.in_3d(cloud.normals).T), "vn")
            faces = np.empty((0, 3), int) if cloud.faces is None else cloud.faces

            times = 1 if cloud.normals is None else 2  # A corner is v, or v//vn.

            def corners(span: slice) -> list[words.Strings]:
                return [words.glued([words.printed(v + 1)] * times, "//") for v in faces[span].T]

            words.write_lines(stream, len(faces), lambda span: ["f", *corners(span)])
    return cols.left_out(cloud, own, keys, "normals faces CRS comments")


def _updated(block: str, header: ObjText, cloud: Cloud, folder: Path) -> str:
    """The block less a CRS that has changed, and with its material files found from `folder`."""

    def moved(line: re.Match[str]) -> str:
        whole = relocated(line[2], header.path, folder)  # One name with spaces, or several.
        each = (relocated(name, header.path, folder) for name in line[2].split(" "))
        return line[1] + (whole if whole != line[2] else " ".join(each))

    block = CRS_LINE.sub("", block) if header.crs != cloud.crs and "#" in block else block
    return MATERIAL_FILES.sub(moved, block) if "m" in block else block
