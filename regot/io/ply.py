"""PLY, text or binary. Elements other than the vertices are carried through as they were."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from regot.geometry.cloud import Cloud, Column
from regot.geometry.polygons import strip_triangles
from regot.geometry.poses import move
from regot.io import columns as cols
from regot.io import records, text
from regot.io.columns import Builder, Parts, Written
from regot.io.files import FormatError, relocated
from regot.io.ply_elements import Element, Property, read_element, write_element

ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPE_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
TYPE_NAMES |= {"f4": "float", "f8": "double"}
TYPES = {name: code for code, name in TYPE_NAMES.items()}
TYPES |= {np.dtype(code).name: code for code in (*TYPE_NAMES, "i8", "u8")}
CORNERS = "vertex_indices", "vertex_index"
# Triples of properties that move with the vertices.
MOVING = [("view_px", "view_py", "view_pz"), ("x", "y", "z")]
TURNING = [(f"{v}x", f"{v}y", f"{v}z") for v in ("n", "x_axis", "y_axis", "z_axis")]
TEXTURE = re.compile(r"(?<=^comment TextureFile ).*\S", re.IGNORECASE)


@dataclass(frozen=True)
class PlyHeader:
    lines: list[str]
    encoding: str
    elements: list[Element]
    path: Path

    @property
    def vertex(self) -> Element:
        return next(element for element in self.elements if element.name == "vertex")


def read(path: Path) -> Cloud:
    with ExitStack() as opened:
        stream = opened.enter_context(path.open("rb"))
        header = _read_header(stream, path)
        source: Any = stream
        if header.encoding == "ascii":  # A stream of values, whatever its lines.
            from regot.io.words import RowStream

            body = opened.enter_context(text.open_text(stream))
            source = RowStream(body, path.stat().st_size, len(header.lines) + 1, flowing=True)
        for element in header.elements:
            if element is header.vertex:
                built = _vertices(path, source, element, source is stream)
            else:
                read_element(source, element)
        records.check_end(path, stream.tell()) if source is stream else source.finish()
    return _cloud(header, built)


def pieces(path: Path) -> records.Pieces | None:
    """Of a binary file of points. Text, faces and lists have to be read whole."""
    with path.open("rb") as stream:
        header = _read_header(stream, path)
        vertex = header.vertex
        meshed = any(each.count for each in header.elements if each.name in ("face", "tristrips"))
        if header.encoding == "ascii" or meshed or any(p.length_type for p in vertex.properties):
            return None
        for element in header.elements:
            if element is vertex:
                rows = path, stream.tell(), _columns(vertex), vertex.count
                found = records.pieces_of(*rows, partial(_cloud, header))
                stream.seek(found.total * found.row_bytes, 1)
            else:
                read_element(stream, element)
        records.check_end(path, stream.tell())
    return found


def _read_header(stream: BinaryIO, path: Path) -> PlyHeader:
    if not stream.read(8).removeprefix(b"\xef\xbb\xbf").lower().startswith(b"ply"):
        raise FormatError("does not begin with 'ply'", "give it the extension of its format")
    stream.seek(0)
    return _parse_header(text.header_lines(stream, "end_header"), path.absolute())


def _cloud(header: PlyHeader, built: Builder) -> Cloud:
    parts = [faces for element in header.elements for faces in _faces(element, built.points)]
    faces = np.concatenate(parts) if len(parts) > 1 else next(iter(parts), None)
    notes = (line.split(None, 1) for line in header.lines)
    comments = [note[1] for note in notes if len(note) > 1 and note[0] in ("comment", "obj_info")]
    extras = _extras(header.elements)
    return built.cloud(header, extras, faces=faces, **text.split_comments(comments))


def _parse_header(lines: list[str], path: Path) -> PlyHeader:
    encoding, found = "", list[Element]()

    def typed(name: str) -> np.dtype:
        return np.dtype(ORDERS[encoding] + TYPES[name])

    for index, line in enumerate(lines[1:-1], 1):
        match line.split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in ORDERS:
                encoding = name
            case ["element", name, count] if encoding and count.isdecimal():
                found.append(Element(name, int(count)))
            case ["property", "list", length, kind, name] if found and {length, kind} <= {*TYPES}:
                found[-1].properties.append(Property(name, typed(kind), typed(length), index))
            case ["property", kind, *words] if found and kind in TYPES and words:
                found[-1].properties.append(Property(" ".join(words), typed(kind), None, index))
            case _:
                raise FormatError(f"line {index + 1} is not PLY: {line[:40]!r}", text.MEND)
    if [element.name for element in found].count("vertex") != 1:
        raise FormatError("its header needs one vertex element")
    return PlyHeader(lines, encoding, found, path)


def _columns(vertex: Element) -> tuple[Column, ...]:
    dtypes = [object if p.length_type else p.dtype for p in vertex.properties]
    return cols.identify([p.name for p in vertex.properties], dtypes)


def _vertices(path: Path, source: Any, vertex: Element, binary: bool) -> Builder:
    columns = _columns(vertex)
    if any(p.length_type for p in vertex.properties):
        # Photogrammetry lists each point's views. Such a field holds an array for each point.
        read_element(source, each := replace(vertex, columns=[]))
        lists = (v if n is None else _apart(v, n) for v, n in each.columns)
        return Builder(columns, vertex.count).fill(list(lists))
    if not binary:
        return source.points(columns, vertex.count)
    built = records.read_binary(path, source.tell(), columns, vertex.count)
    source.seek(vertex.count * records.row_bytes(columns), 1)
    return built


def _apart(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.fromiter(np.split(values, np.cumsum(lengths)), object, len(lengths))


def _faces(element: Element, points: np.ndarray) -> Iterable[np.ndarray]:
    for p, (corners, sizes) in zip(element.properties, element.columns, strict=False):
        if p.name not in CORNERS or element.name not in ("face", "tristrips"):
            continue
        if sizes is None:
            raise FormatError(f"its {p.name} is not a list")
        if element.name == "tristrips":
            faces = strip_triangles(np.insert(corners.astype(int), np.cumsum(sizes), -1))
            corners, sizes = faces.ravel(), np.full(len(faces), 3)
        yield cols.triangles(corners, sizes, points)


def _extras(found: list[Element]) -> Iterable[str]:
    for element in found:
        if element.name == "face" and element.count:
            yield from (f"the faces' {p.name}" for p in element.properties if p.name not in CORNERS)
        elif element.name not in ("vertex", "tristrips") and element.count:
            yield f"the element {element.name}"


def write(path: Path, cloud: Cloud, parts: Parts | None = None) -> list[str]:
    own = isinstance(cloud.layout.header, PlyHeader)
    cloud, parts, lost = cols.parts_in_colour_depth(cloud, parts, own)
    header = cloud.layout.header if own else _new_header(cloud, parts.total)
    is_text, order = header.encoding == "ascii", ORDERS[header.encoding]
    stored = {p.name: p for p in header.vertex.properties} if own else {}
    columns = _storable(cols.outputs(cloud, own, cols.coordinate_type(cloud, is_text)), stored)
    find = partial(relocated, mesh=header.path, new_folder=path.parent)
    lines = [[TEXTURE.sub(lambda name: find(name[0]), line)] for line in header.lines]
    for p in header.vertex.properties:
        lines[p.line] = []
    lines[header.vertex.properties[0].line] = [_declare(c, stored, header) for c in columns]
    elements = [_moved(element, cloud, lines) for element in header.elements]
    crs = [f"comment {comment}" for comment in text.crs_comments(cloud.crs)]
    head = [line for group in lines for line in group if not line.startswith("comment crs <")]
    first = next(i for i, line in enumerate(head) if line.split()[:1] == ["element"])
    head[first:first] = crs

    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(head) + "\n"))
        for element in elements:
            if element.name == "vertex":
                if not is_text and not any(column.dtype.hasobject for column in columns):
                    for part in parts.clouds:
                        records.write_binary(stream, [c.of(part) for c in columns], order)
                    continue
                element = _vertex_element(columns, stored, order)
            write_element(stream, element, is_text)
        if not own and cloud.faces is not None:
            sizes = np.broadcast_to(np.uint8(3), len(cloud.faces))
            lists = ("u1", sizes), ("i4", cloud.faces)
            face = [Written("", np.dtype(kind), "field", "", values) for kind, values in lists]
            records.write_binary(stream, face)
    return lost + cols.left_out(cloud, own, {c.key for c in columns}, "normals faces CRS comments")


def _new_header(cloud: Cloud, count: int) -> PlyHeader:
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment {comment}" for comment in text.comment_lines(cloud.comments)]
    lines += [f"element vertex {count}", "property double x"]
    if cloud.faces is not None:
        lines += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
    return _parse_header([*lines, "end_header"], Path(cloud.name))


def _storable(columns: list[Written], stored: dict[str, Property]) -> list[Written]:
    """The columns that PLY can hold, which has no standard type for 64-bit integers."""
    result = []
    for column in cols.scalars(columns):
        before = stored.get(column.label)
        if before and before.length_type and column.dtype.hasobject:
            result.append(column)
        for each in cols.numeric([column]):
            as_stored = before and before.dtype.name == each.dtype.name
            if as_stored or each.dtype.str[1:] in TYPE_NAMES:
                result.append(each)
            elif fits := [t for t in ("i4", "u4", "f8") if cols.holds_exactly(each.values, t)]:
                result.append(each._replace(dtype=np.dtype(fits[0])))
    return cols.as_words(result)


def _declare(column: Written, stored: dict[str, Property], header: PlyHeader) -> str:
    before = stored.get(column.label)
    if before and column.dtype.name == ("object" if before.length_type else before.dtype.name):
        return header.lines[before.line]
    return f"property {TYPE_NAMES[column.dtype.str[1:]]} {column.label}"


def _moved(element: Element, cloud: Cloud, lines: list[list[str]]) -> Element:
    """The element with its positions and directions moved, as doubles if the vertices need them."""
    motion, properties, columns = cloud.layout.motion, [*element.properties], [*element.columns]
    if motion is None or len(motion) != 4 or not columns:
        return element
    scalars = ((i, p) for i, p in enumerate(properties) if not p.length_type)
    floats = {p.name: i for i, p in scalars if p.dtype.kind == "f"}
    for triple in (each for each in MOVING + TURNING if floats.keys() >= set(each)):
        vectors = np.column_stack([columns[floats[name]][0] for name in triple]).astype(float)
        vectors = move(vectors, motion) if triple in MOVING else cols.reoriented(vectors, motion)
        for i, values in zip(map(floats.__getitem__, triple), vectors.T, strict=True):
            if triple in MOVING and not cols.single_suffices(cloud.points):
                p = properties[i]
                properties[i] = p._replace(dtype=np.dtype(p.dtype.str[0] + "f8"))
                lines[p.line] = [f"property double {p.name}"]
            columns[i] = values.astype(properties[i].dtype), None
    return replace(element, properties=properties, columns=columns)


def _vertex_element(columns: list[Written], stored: dict[str, Property], order: Any) -> Element:
    vertex = Element("vertex", len(columns[0].values))
    for label, dtype, _, _, values, _ in columns:
        if dtype.hasobject:
            vertex.properties.append(stored[label])
            flat = np.concatenate(values).astype(stored[label].dtype)
            vertex.columns.append((flat, np.fromiter(map(len, values), int)))
        else:
            vertex.properties.append(Property(label, dtype.newbyteorder(order), None, 0))
            vertex.columns.append((np.asarray(values, dtype), None))
    return vertex
