"""An E57 file as plain values, and back, through pye57's binding of libE57Format.

A structure is a dict, a vector a list, a string a str and a blob an array of bytes. pye57's own
reader and writer know a dozen fields, drop invalid points and write single precision.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regot.compute import libraries
from regot.io.files import EXPORT_AGAIN, FormatError, check_holds

RECORDS_A_CALL = 1 << 16  # Records in one call of the library.
INTEGERS = "BbHhIiq"  # The smallest that holds a node's range is its type.


class Number(NamedTuple):
    """A number, or in a prototype the type of a column."""

    value: float
    dtype: np.dtype
    limits: tuple[float, float] | None = None  # Before scaling.
    scaling: tuple[float, float] | None = None  # Of a scaled integer: its scale and offset.

    def scaled(self, raw: Any) -> Any:
        return raw if self.scaling is None else raw * self.scaling[0] + self.scaling[1]


def double(value: float) -> Number:
    return Number(float(value), np.dtype(float))


def integer(value: float) -> Number:
    return Number(int(value), np.dtype("q"))


@dataclass(frozen=True)
class Records:
    types: dict[str, Number]
    columns: dict[str, np.ndarray]  # Before scaling.
    skipped: tuple[str, ...] = ()  # Columns of text or of structures.


@dataclass(frozen=True)
class XmlTree:
    root: dict[str, Any]
    namespaces: dict[str, str]


def _library() -> Any:
    return libraries.extra("pye57", "e57", "an E57 file").libe57


@contextmanager
def _opened(path: Path, mode: str, remedy: str) -> Iterator[Any]:
    library, file = _library(), None
    try:
        file = library.ImageFile(os.fsencode(path), mode)
        yield file
        file.close()
    except library.E57Exception as error:
        cause = str(error).strip().splitlines()[0]
        raise FormatError(f"the E57 library reports: {cause[:120]}", remedy) from None
    finally:
        if file is not None and file.isOpen():
            file.cancel()


def load_tree(path: Path) -> XmlTree:
    with path.open("rb") as stream:
        head = stream.read(24)
    if head[:8] != b"ASTM-E57":
        raise FormatError("does not begin with 'ASTM-E57'", "give it the extension of its format")
    if len(head) < 24 or int.from_bytes(head[16:], "little") > path.stat().st_size:
        raise FormatError("is cut short")
    with _opened(path, "r", EXPORT_AGAIN) as file:
        scans = file.root()["data3D"]
        counts = [scans[i]["points"].childCount() for i in range(scans.childCount())]
        check_holds(sum(counts), "points", sum(counts) // 8, path.stat().st_size)
        known = range(file.extensionsCount())
        namespaces = {file.extensionsPrefix(i): file.extensionsUri(i) for i in known}
        return XmlTree(_value(file.root(), path.stat().st_size), namespaces)


def _value(node: Any, size: int) -> Any:
    match type(node).__name__:
        case "StructureNode":
            children = (node[i] for i in range(node.childCount()))
            return {child.elementName(): _value(child, size) for child in children}
        case "VectorNode":
            return [_value(node[i], size) for i in range(node.childCount())]
        case "StringNode":
            return node.value()
        case "FloatNode":
            code = "f" if node.precision() == _library().E57_SINGLE else "d"
            return Number(node.value(), np.dtype(code), (node.minimum(), node.maximum()))
        case "BlobNode":
            check_holds(node.byteCount(), "bytes of an image", node.byteCount(), size)
            blob = np.empty(node.byteCount(), np.uint8)
            node.read(blob, 0, len(blob))
            return blob
        case "CompressedVectorNode":
            return _read_records(node, size)
    limits = low, high = node.minimum(), node.maximum()
    code = next(c for c in INTEGERS if np.iinfo(c).min <= low and high <= np.iinfo(c).max)
    if type(node).__name__ == "IntegerNode":
        return Number(node.value(), np.dtype(code), limits)
    return Number(node.rawValue(), np.dtype(code), limits, (node.scale(), node.offset()))


def _buffers(file: Any, types: dict[str, Number], count: int) -> tuple[dict[str, np.ndarray], Any]:
    """Arrays that the library moves records through. Of NumPy's integers it knows "q" for sure."""
    library, size = _library(), min(count, RECORDS_A_CALL)
    arrays = {k: np.empty(size, t.dtype if t.dtype.kind == "f" else "q") for k, t in types.items()}
    buffers = library.VectorSourceDestBuffer()
    for key, array in arrays.items():
        buffers.append(library.SourceDestBuffer(file, key, array, size, True, False))
    return arrays, buffers


def _read_records(node: Any, size: int) -> Records:
    prototype, count = _value(_library().StructureNode(node.prototype()), size), node.childCount()
    types = {key: value for key, value in prototype.items() if isinstance(value, Number)}
    check_holds(count, "records", count // 8, size)
    columns = {key: np.empty(count, kind.dtype) for key, kind in types.items()}
    if count and types:
        arrays, buffers = _buffers(node.destImageFile(), types, count)
        reader, done = node.reader(buffers), 0
        try:
            while done < count and (got := reader.read()):
                for key, array in arrays.items():
                    columns[key][done : done + got] = array[:got]
                done += got
        finally:
            reader.close()
        check_holds(count, "points", count, done)
    return Records(types, columns, tuple(key for key in prototype if key not in types))


def save_tree(path: Path, tree: XmlTree) -> None:
    with _opened(path, "w", "free some space, or write another format") as file:
        for prefix, uri in ({"": _library().E57_V1_0_URI} | tree.namespaces).items():
            file.extensionsAdd(prefix, uri)
        later: list[Callable[[], None]] = []  # Data can only be written to an attached node.
        for key, value in tree.root.items():
            file.root().set(key, _node(file, value, later))
        for write in later:
            write()


def _node(file: Any, value: Any, later: list[Callable[[], None]]) -> Any:
    library = _library()
    match value:
        case dict():
            node = library.StructureNode(file)
            for key, child in value.items():
                node.set(key, _node(file, child, later))
        case list():
            node = library.VectorNode(file, True)
            for child in value:
                node.append(_node(file, child, later))
        case str():
            node = library.StringNode(file, value)
        case np.ndarray():
            node = library.BlobNode(file, len(value))
            later.append(lambda: node.write(value, 0, len(value)))
        case Records():
            prototype = _node(file, value.types, later)
            node = library.CompressedVectorNode(file, prototype, library.VectorNode(file, True))
            later.append(lambda: _write_records(file, node, value))
        case Number(number, dtype, limits, scaling):
            if limits:  # A prototype's own value means nothing, but must be within its range.
                number = min(max(number, limits[0]), limits[1])
            if dtype.kind == "f":
                precision = library.E57_SINGLE if dtype.itemsize == 4 else library.E57_DOUBLE
                node = library.FloatNode(file, number, precision, *limits or ())
            elif scaling:
                node = library.ScaledIntegerNode(file, number, *limits or (), *scaling)
            else:
                node = library.IntegerNode(file, number, *limits or ())
    return node


def _write_records(file: Any, node: Any, records: Records) -> None:
    count = len(next(iter(records.columns.values()), ()))
    if not count:
        return
    arrays, buffers = _buffers(file, records.types, count)
    writer = node.writer(buffers)
    try:
        for start in range(0, count, RECORDS_A_CALL):
            for key, array in arrays.items():
                array[: count - start] = records.columns[key][start : start + RECORDS_A_CALL]
            writer.write(min(RECORDS_A_CALL, count - start))
    finally:
        writer.close()
