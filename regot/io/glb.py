"""Binary glTF. A file is moved by a new root node, so its materials and scene stay as they were."""

import base64
import copy
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regot.geometry.cloud import Cloud, Layout
from regot.geometry.poses import compose, move
from regot.io import columns as cols
from regot.io import polygons, quaternions, records
from regot.io.files import FormatError, check_memory

TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
VERTEX_TARGET, INDEX_TARGET = 34962, 34963
ATTRIBUTES = "POSITION", "NORMAL", "COLOR_0"
COMPRESSIONS = "draco", "meshopt"
PLAINLY = "export it as a plain GLB, with no compression or outside files"


@dataclass(frozen=True)
class Header:
    document: dict[str, Any]
    binary: np.ndarray
    buffers: list[np.ndarray | None]  # None for one in another file.


def read(path: Path) -> Cloud:
    try:
        return _cloud(path, _chunks(path))
    except (AttributeError, RecursionError):  # JSON of another shape than the standard's.
        raise FormatError("its scene is damaged") from None


def _chunks(path: Path) -> Header:
    with path.open("rb") as stream:
        magic, version, size, length, kind = struct.unpack("<4sIII4s", stream.read(20).ljust(20))
        if (magic, version, kind) != (b"glTF", 2, b"JSON"):
            raise FormatError("is not binary glTF 2", PLAINLY)
        if not 20 + length <= size <= path.stat().st_size:
            raise FormatError(f"is cut short: it declares {size:,} bytes")
        check_memory(size // 12, 40)
        document = json.loads(stream.read(length))
    for name in document.get("extensionsRequired", []):
        if any(compression in name for compression in COMPRESSIONS):
            raise FormatError(f"is compressed with {name}", PLAINLY)
    binary = np.empty(max(size - length - 28, 0), np.uint8)
    if len(binary):
        stored = records.read_into(path, 20 + length, np.empty(1, "<u4"))[0]
        binary = records.read_into(path, 28 + length, binary[:stored])
    return Header(document, binary, [_buffer(each, binary) for each in document["buffers"]])


def _buffer(described: dict[str, Any], binary: np.ndarray) -> np.ndarray | None:
    if "uri" not in described:
        return binary
    kind, _, data = described["uri"].partition(";base64,")  # Open3D writes these.
    return np.frombuffer(base64.b64decode(data), np.uint8) if kind.startswith("data:") else None


def _cloud(path: Path, header: Header) -> Cloud:
    parts = list(_primitives(header.document))
    arrays = [
        {
            key: _array(header, i, key == "COLOR_0")
            for key, i in part["attributes"].items()
            if key in ATTRIBUTES
        }
        for part, _ in parts
    ]
    ends = np.cumsum([0, *(len(each["POSITION"]) for each in arrays)])
    check_memory(int(ends[-1]), 100)
    points = np.empty((ends[-1], 3))
    normals = np.zeros_like(points) if any("NORMAL" in each for each in arrays) else None
    outlines = []
    for (part, pose), each, start, stop in zip(parts, arrays, ends, ends[1:], strict=False):
        placed = not np.array_equal(pose, np.eye(4))
        points[start:stop] = move(each["POSITION"], pose) if placed else each["POSITION"]
        if normals is not None and "NORMAL" in each:
            normals[start:stop] = _normals(each["NORMAL"], pose) if placed else each["NORMAL"]
        faces = _triangles(header, part, stop - start) + start
        outlines.append(faces[:, ::-1] if np.linalg.det(pose) < 0 else faces)
    if not len(points):
        raise FormatError("holds no points")
    fields = {}
    if colours := [each["COLOR_0"] for each in arrays if "COLOR_0" in each]:
        alike = len(colours) == len(arrays) and len({(c.dtype, c.shape[1]) for c in colours}) == 1
        if alike:
            fields = dict(zip((*cols.CHANNELS, "alpha"), np.concatenate(colours).T, strict=False))
    exact = all(np.array_equal(pose, np.eye(4)) for _, pose in parts)
    extras = [f"the {key}" for key in ("materials", "animations") if header.document.get(key)]
    extras += ["the colours"] * bool(colours and not fields)
    layout = Layout(
        cols.plain_columns(cols.SINGLE if exact else cols.DOUBLE), header, tuple(extras)
    )
    faces = outlines[0] if len(outlines) == 1 else np.concatenate(outlines)
    return Cloud.adopt(
        points, normals=normals, faces=faces, fields=fields, name=str(path), layout=layout
    )


def _roots(document: dict[str, Any]) -> list[int]:
    if document.get("scenes"):
        return list(document["scenes"][document.get("scene", 0)].get("nodes", []))
    nodes = document.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    return [index for index in range(len(nodes)) if index not in children]


def _primitives(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Each primitive of the scene, with the matrix that places it."""
    waiting, seen = [(root, np.eye(4)) for root in reversed(_roots(document))], set()
    while waiting:
        index, above = waiting.pop()
        if index in seen:
            raise FormatError("its scene holds a node twice")
        seen.add(index)
        node = document["nodes"][index]
        if "matrix" in node:
            pose = above @ np.array(node["matrix"], float).reshape(4, 4).T
        else:
            x, y, z, w = node.get("rotation", (0, 0, 0, 1))
            pose = above @ quaternions.pose_of(node.get("translation", (0, 0, 0)), (w, x, y, z))
            pose = pose @ compose(np.diag(node.get("scale", (1, 1, 1))))
        if "EXT_mesh_gpu_instancing" in node.get("extensions", {}):
            raise FormatError("places its meshes by GPU instancing", PLAINLY)
        if "mesh" in node:
            parts = document["meshes"][node["mesh"]]["primitives"]
            yield from ((part, pose) for part in parts if "POSITION" in part["attributes"])
        waiting += [(child, pose) for child in reversed(node.get("children", []))]


def _array(header: Header, index: int, raw: bool = False) -> np.ndarray:
    """An accessor's values, in place. NumPy refuses any that run past their buffer."""
    accessor = header.document["accessors"][index]
    view = header.document["bufferViews"][accessor["bufferView"]]
    if "sparse" in accessor or (buffer := header.buffers[view["buffer"]]) is None:
        raise FormatError("keeps its points in sparse or outside buffers", PLAINLY)
    dtype, width = np.dtype(TYPES[accessor["componentType"]]), WIDTHS[accessor["type"]]
    start = view.get("byteOffset", 0)
    data = buffer[start : start + view["byteLength"]]
    strides = max(view.get("byteStride", 0), width * dtype.itemsize), dtype.itemsize
    if not len(data):
        raise FormatError("is cut short before its points")
    values = np.ndarray(
        (accessor["count"], width), dtype, data, accessor.get("byteOffset", 0), strides
    )
    if accessor.get("normalized") and not raw:
        return np.maximum(values / np.iinfo(dtype).max, -1)
    return values


def _normals(normals: np.ndarray, pose: np.ndarray) -> np.ndarray:
    turned = normals @ np.linalg.pinv(
        pose[:3, :3]
    )  # A node may stretch one axis more than another.
    lengths = np.linalg.norm(turned, axis=1, keepdims=True)
    return turned / (lengths + (lengths == 0))


def _triangles(header: Header, part: dict[str, Any], count: int) -> np.ndarray:
    mode = part.get("mode", TRIANGLES)
    if mode not in (TRIANGLES, STRIP, FAN):
        return np.empty((0, 3), np.int64)
    corners = _array(header, part["indices"])[:, 0] if "indices" in part else np.arange(count)
    if corners.dtype.kind == "f" or corners.max(initial=0) >= count:
        raise FormatError(f"a face names a vertex that is not among its {count:,}")
    if mode == STRIP:
        return polygons.strip_triangles(corners)
    if mode == FAN:
        corners = np.column_stack(
            [np.full(len(corners) - 2, corners[0]), corners[1:-1], corners[2:]]
        )
    return corners.astype(np.int64).reshape(-1, 3)


def write(path: Path, cloud: Cloud) -> list[str]:
    cols.require_single(cloud.points)
    header, own = cloud.layout.header, isinstance(cloud.layout.header, Header)
    if own:
        document, arrays = _moved(header.document, cloud.layout.motion), [header.binary]
        keys = [*cols.CHANNELS, "alpha"]
    else:
        colours, keys = cols.rgba(cloud)
        document, arrays = _new(cloud, colours)
    head = json.dumps(document, separators=(",", ":")).encode()
    head += b" " * (-len(head) % 4)
    stored = sum(array.nbytes for array in arrays)
    padding = bytes(-stored % 4)
    if (size := 20 + len(head) + 8 * bool(stored) + stored + len(padding)) >= 2**32:
        raise FormatError("GLB holds 4 GB at most", "write .ply")
    with path.open("wb") as stream:
        stream.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(head), b"JSON") + head)
        stream.write(struct.pack("<I4s", stored + len(padding), b"BIN\0") * bool(stored))
        stream.writelines([*(array.data for array in arrays), padding])
    return cols.left_out(cloud, own, keys, "normals faces")


def _moved(document: dict[str, Any], motion: np.ndarray | None) -> dict[str, Any]:
    if motion is None:
        return document
    document = copy.deepcopy(document)
    root = {"name": "regot", "matrix": motion.T.ravel().tolist(), "children": _roots(document)}
    document["nodes"].append(root)
    if document.get("scenes"):
        document["scenes"][document.get("scene", 0)]["nodes"] = [len(document["nodes"]) - 1]
    return document


def _new(cloud: Cloud, colours: np.ndarray | None) -> tuple[dict[str, Any], list[np.ndarray]]:
    named = {"POSITION": cols.in_3d(cloud.points).astype("<f4", order="C")}
    bounds = np.array([(along.min(), along.max()) for along in named["POSITION"].T]).T
    if not np.isfinite(bounds).all():
        raise FormatError("GLB cannot hold points that are not finite", "write .ply or .pcd")
    if cloud.normals is not None:
        named["NORMAL"] = cols.in_3d(cloud.normals).astype("<f4", order="C")
    if colours is not None:
        named["COLOR_0"] = colours.astype("u1" if colours.dtype == np.uint8 else "<f4", order="C")
    part = {"attributes": {key: i for i, key in enumerate(named)}, "mode": POINTS}
    if cloud.faces is not None:
        part |= {"indices": len(named), "mode": TRIANGLES}
        named["indices"] = cloud.faces.astype("<u4", order="C").reshape(-1, 1)
    views, accessors, offset = [], list[dict[str, Any]](), 0
    for key, array in named.items():
        target = INDEX_TARGET if key == "indices" else VERTEX_TARGET
        views.append(
            {"buffer": 0, "byteOffset": offset, "byteLength": array.nbytes, "target": target}
        )
        accessor: dict[str, Any] = {
            "bufferView": len(accessors),
            "componentType": next(code for code, dtype in TYPES.items() if array.dtype == dtype),
            "count": len(array),
            "type": list(WIDTHS)[array.shape[1] - 1],
        }
        if key == "POSITION":
            accessor |= {"min": bounds[0].tolist(), "max": bounds[1].tolist()}
        elif key == "COLOR_0" and array.dtype.kind == "u":
            accessor["normalized"] = True
        accessors.append(accessor)
        offset += array.nbytes
    document = {
        "asset": {"version": "2.0", "generator": "regot"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [part]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": offset}],
    }
    return document, list(named.values())
