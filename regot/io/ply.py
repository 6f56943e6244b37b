"""PLY, text or binary. Elements other than the vertices are carried through as they were."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from regot.geometry.cloud import Cloud
from regot.io import columns as cols
from regot.io import ply_elements as elements
from regot.io import polygons, records, text
from regot.io.columns import Builder, Output
from regot.io.files import FormatError, check_holds
from regot.io.ply_elements import Element, Piece, Property

ORDERS: dict[str, records.Order] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
TYPE_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
TYPE_NAMES |= {"f4": "float", "f8": "double"}
TYPES = {name: code for code, name in TYPE_NAMES.items()}
TYPES |= {np.dtype(code).name: code for code in (*TYPE_NAMES, "i8", "u8")}
CORNERS = "vertex_indices", "vertex_index"


@dataclass(frozen=True)
class Header:
    lines: list[str]
    encoding: str
    elements: list[Element]

    @property
    def vertex(self) -> Element:
        return next(element for element in self.elements if element.name == "vertex")


def read(path: Path) -> Cloud:
    size = path.stat().st_size
    with ExitStack() as opened:
        stream = opened.enter_context(path.open("rb"))
        if not stream.read(8).removeprefix(b"\xef\xbb\xbf").lower().startswith(b"ply"):
            raise FormatError("does not begin with 'ply'", "give it the extension of its format")
        stream.seek(0)
        header = _parse_header(text.header_lines(stream, "end_header"))
        rows = None
        if header.encoding == "ascii":
            body = opened.enter_context(text.open_text(stream))
            rows = text.RowStream(body, size, len(header.lines) + 1)
        outlines = []
        for element in header.elements:
            if rows:
                pieces = elements.read_text_rows(rows, element)
            else:
                pieces = elements.read_binary_rows(stream, element, size)
            if element is header.vertex:
                built = _vertices(path, stream, rows, element, pieces)
                continue
            name = next((p.name for p in element.properties if p.name in CORNERS), None)
            for piece in pieces:
                if name and element.name in ("face", "tristrips"):
                    outlines.append(_outline(element.name, piece.values(name), piece.lengths(name)))
        if rows:
            rows.finish()
        else:
            records.check_end(path, stream.tell())
    faces = polygons.joined_triangles(outlines, built.points)
    notes = (line.split(None, 1) for line in header.lines)
    comments = [note[1] for note in notes if len(note) > 1 and note[0] in ("comment", "obj_info")]
    extras = _extras(header.elements)
    return built.cloud(path, header, extras, faces=faces, **text.split_comments(comments))


def _parse_header(lines: list[str]) -> Header:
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
            case ["property", "list", length, kind, name] if (
                found
                and kind in TYPES
                and TYPES.get(length) in ("i1", "u1", "i2", "u2", "i4", "u4")
            ):
                found[-1].properties.append(Property(name, typed(kind), typed(length), index))
            case ["property", kind, *words] if found and kind in TYPES and words:
                found[-1].properties.append(Property(" ".join(words), typed(kind), None, index))
            case _:
                raise FormatError(f"line {index + 1} is not PLY: {line[:40]!r}", text.MEND)
    if [element.name for element in found].count("vertex") != 1:
        raise FormatError("its header needs one vertex element")
    return Header(lines, encoding, found)


def _vertices(
    path: Path,
    stream: BinaryIO,
    rows: text.RowStream | None,
    vertex: Element,
    pieces: Iterable[Piece],
) -> Builder:
    dtypes = [object if p.length_type else p.dtype for p in vertex.properties]
    columns = cols.identify([p.name for p in vertex.properties], dtypes)
    if not any(p.length_type for p in vertex.properties):
        if rows:
            return records.read_text(rows, columns, vertex.count)
        built = records.read_binary(path, stream.tell(), columns, vertex.count)
        stream.seek(vertex.count * sum(column.dtype.itemsize for column in columns), 1)
        return built

    # Photogrammetry lists each point's views. Such a field holds an array for each point.
    check_holds(vertex.count, "points", vertex.count * len(columns), path.stat().st_size)
    built, start = Builder(columns, vertex.count), 0
    for piece in pieces:
        for p, target in zip(vertex.properties, built.targets, strict=True):
            values = piece.values(p.name)
            if p.length_type:
                lists = np.split(values.astype(p.dtype), np.cumsum(piece.lengths(p.name))[:-1])
                values = np.fromiter(lists, object, len(lists))
            target[start : start + len(values)] = values
        start += len(piece.ends)
    vertex.pieces.clear()
    return built


def _outline(kind: str, corners: np.ndarray, sizes: np.ndarray) -> polygons.Outlines:
    if kind == "face":
        return polygons.outlines(corners, sizes)
    faces = polygons.strip_triangles(np.insert(corners.astype(np.int64), np.cumsum(sizes), -1))
    return polygons.outlines(faces.ravel(), np.full(len(faces), 3))


def _extras(found: list[Element]) -> Iterable[str]:
    for element in found:
        if element.name == "face" and element.count:
            yield from (f"the faces' {p.name}" for p in element.properties if p.name not in CORNERS)
        elif element.name not in ("vertex", "tristrips") and element.count:
            yield f"the element {element.name}"


def write(path: Path, cloud: Cloud) -> list[str]:
    own = isinstance(cloud.layout.header, Header)
    cloud, lost = (cloud, []) if own else cols.with_byte_colours(cloud)
    header = cloud.layout.header if own else _new_header(cloud)
    is_text, order = header.encoding == "ascii", ORDERS[header.encoding]
    stored = {p.name: p for p in header.vertex.properties} if own else {}
    columns = _storable(cols.outputs(cloud, own, cols.coordinate_type(cloud, is_text)), stored)
    lines: list[list[str]] = [[line] for line in header.lines]
    for p in header.vertex.properties:
        lines[p.line] = []
    lines[header.vertex.properties[0].line] = [_declare(c, stored, header) for c in columns]
    others = [_widened(element, cloud, lines, is_text) for element in header.elements]
    crs = [f"comment {comment}" for comment in text.crs_comments(cloud.crs)]
    head = [line for group in lines for line in group if not line.startswith("comment crs <")]
    first = next(i for i, line in enumerate(head) if line.split()[:1] == ["element"])
    head[first:first] = crs

    with path.open("wb") as stream:
        stream.write(text.encode("\n".join(head) + "\n"))
        for element in others:
            if element.name != "vertex":
                stream.writelines(elements.moved_pieces(element, cloud.layout.motion, is_text))
            elif any(column.dtype.hasobject for column in columns):
                _write_lists(stream, columns, stored, order, is_text)
            elif is_text:
                records.write_text(stream, columns)
            else:
                records.write_binary(stream, cloud.points, columns, order)
        if not own and cloud.faces is not None:
            sizes = np.broadcast_to(np.uint8(3), len(cloud.faces))
            face = [
                Output("", np.dtype(t), "field", "", v)
                for t, v in (("u1", sizes), ("i4", cloud.faces))
            ]
            records.write_binary(stream, cloud.faces, face)
    return lost + cols.left_out(cloud, own, {c.key for c in columns}, "normals faces CRS comments")


def _new_header(cloud: Cloud) -> Header:
    lines = ["ply", "format binary_little_endian 1.0"]
    lines += [f"comment {comment}" for comment in text.comment_lines(cloud.comments)]
    lines += [f"element vertex {len(cloud)}", "property double x"]
    if cloud.faces is not None:
        lines += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
    return _parse_header([*lines, "end_header"])


def _storable(columns: list[Output], stored: dict[str, Property]) -> list[Output]:
    """The columns that PLY can hold, which has no standard type for 64-bit integers."""
    result = []
    for column in cols.scalars(columns):
        before = stored.get(column.label)
        if before and before.length_type and column.dtype.hasobject:
            result.append(column)
        for each in cols.numeric([column]):
            if each.dtype.str[1:] in TYPE_NAMES or (
                before and before.dtype.name == each.dtype.name
            ):
                result.append(each)
            elif fits := [t for t in ("i4", "u4", "f8") if cols.holds_exactly(each.values, t)]:
                result.append(each._replace(dtype=np.dtype(fits[0])))
    return cols.as_words(result)


def _declare(column: Output, stored: dict[str, Property], header: Header) -> str:
    before = stored.get(column.label)
    if before and column.dtype.name == ("object" if before.length_type else before.dtype.name):
        return header.lines[before.line]
    return f"property {TYPE_NAMES[column.dtype.str[1:]]} {column.label}"


def _widened(element: Element, cloud: Cloud, lines: list[list[str]], is_text: bool) -> Element:
    """The element with its positions as doubles, once the vertices need them."""
    wide = {
        n for triple in elements.triples(element) if triple in elements.POSITIONS for n in triple
    }
    fixed = not any(p.length_type for p in element.properties)
    if element.name == "vertex" or not wide or not fixed or cols.single_suffices(cloud.points):
        return element
    properties = list(element.properties)
    for i, p in enumerate(properties):
        if p.name in wide:
            properties[i] = p._replace(dtype=np.dtype(p.dtype.str[0] + "f8"))
            lines[p.line] = [f"property double {p.name}"]
    old, new = (
        records.record_type([p.dtype for p in ps]) for ps in (element.properties, properties)
    )
    pieces = [d if is_text else np.frombuffer(d, old).astype(new).tobytes() for d in element.pieces]
    return replace(element, properties=properties, pieces=pieces)


def _write_lists(
    stream: BinaryIO,
    columns: Sequence[Output],
    stored: dict[str, Property],
    order: records.Order,
    is_text: bool,
) -> None:
    for row in range(len(columns[0].values)):
        parts = []
        for column in columns:
            value, dtype = column.values[row], column.dtype
            if dtype.hasobject:
                _, dtype, length_type, _ = stored[column.label]
                parts.append(np.array([len(value)], length_type))
            parts.append(np.array(value, dtype.newbyteorder(order), ndmin=1))
        if is_text:
            stream.write(b" ".join(word for part in parts for word in part.astype("S")) + b"\n")
        else:
            stream.write(b"".join(part.tobytes() for part in parts))
