"""Binary glTF. A file is moved by a new root node, so its materials and scene stay as they were."""

import base64
import copy
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from regot.geometry.cloud import Cloud, Layout
from regot.geometry.colour import CHANNELS
from regot.geometry.polygons import strip_triangles
from regot.geometry.poses import compose, move
from regot.io import columns as cols
from regot.io import quaternions, scenes
from regot.io.files import FormatError, relocated

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
POINT_LIST, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
VERTEX_TARGET, INDEX_TARGET = 34962, 34963
READ_ATTRIBUTES = "POSITION", "NORMAL", "COLOR_0"
UNREAD_EXTENSIONS = "meshopt", "gpu_instancing"  # Open3D lacks the one, and ignores the other.
DATA_URI = "data:application/octet-stream;base64,"
WIDE_COLUMNS = cols.plain(cols.DOUBLE).columns
PLAINLY = "export it as a plain GLB"


@dataclass(frozen=True)
class GltfScene:
    document: dict[str, Any]
    path: Path
    binary: Any = None

    @property
    def plain(self) -> bool:
        """Whether its points are neither compressed nor sparse."""
        return all("bufferView" in a and "sparse" not in a for a in self.document["accessors"])


def read(path: Path) -> Cloud:
    try:
        binary = path.suffix.lower() == ".glb"
        scene = _scene(path) if binary else GltfScene(json.loads(path.read_bytes()), path)
        modes = {p.get("mode") for mesh in scene.document["meshes"] for p in mesh["primitives"]}
        used = [name for node in scene.document["nodes"] for name in node.get("extensions", {})]
        used += scene.document.get("extensionsRequired", [])
        for name in (name for name in used if any(each in name for each in UNREAD_EXTENSIONS)):
            raise FormatError(f"needs the extension {name}", PLAINLY)
        extras = tuple(f"the {k}" for k in ("materials", "animations") if scene.document.get(k))
        layout = cols.plain(cols.SINGLE, scene if binary else None, extras, in_metres=True)
        direct = scene.plain and (binary or POINT_LIST in modes)  # Open3D would skip points.
        return _cloud(scene, layout) if direct else scenes.read(path, layout)
    except (AttributeError, RecursionError):  # JSON of another shape than the standard's.
        raise FormatError("its scene is damaged") from None


def _scene(path: Path) -> GltfScene:
    with path.open("rb") as stream:
        magic, version, size, length, kind = struct.unpack("<4sIII4s", stream.read(20).ljust(20))
        if (magic, version, kind) != (b"glTF", 2, b"JSON"):
            raise FormatError("is not binary glTF 2", PLAINLY)
        if not 20 + length <= size <= path.stat().st_size:
            raise FormatError(f"is cut short: it declares {size:,} bytes")
        document = json.loads(stream.read(length))
        stored = min(int.from_bytes(stream.read(8)[:4], "little"), max(size - 28 - length, 0))
        binary = np.fromfile(stream, np.uint8, stored)
    return GltfScene(document, path.absolute(), binary)


def _cloud(scene: GltfScene, layout: Layout) -> Cloud:
    document, parts, faces, start = scene.document, [], [], 0
    array = partial(_array, document, [_buffer(scene, each) for each in document["buffers"]])
    for node, pose in _nodes(document):
        layout = layout if (pose == np.eye(4)).all() else replace(layout, columns=WIDE_COLUMNS)
        for primitive in _primitives(document, node):
            listed = primitive["attributes"]
            held = {k: array(i, k == "COLOR_0") for k, i in listed.items() if k in READ_ATTRIBUTES}
            points, normals = move(held["POSITION"].astype(float), pose), held.get("NORMAL")
            if normals is not None:  # A node may stretch one axis the more.
                normals = normals.astype(float) @ np.linalg.pinv(pose[:3, :3])
                lengths = np.linalg.norm(normals, axis=1, keepdims=True)
                normals /= lengths + (lengths == 0) if (pose != np.eye(4)).any() else 1
            fields = zip((*CHANNELS, "alpha"), np.transpose(held.get("COLOR_0", [])), strict=False)
            parts.append(Cloud.adopt(points, normals=normals, fields=dict(fields)))
            own = _triangles(array, primitive, points) + start
            faces.append(own[:, ::-1] if np.linalg.det(pose) < 0 else own)
            start += len(points)
    if not start:
        raise FormatError("holds no points")
    cloud, triangles = (
        Cloud.concatenate(parts) if len(parts) > 1 else parts[0],
        np.concatenate(faces),
    )
    return cloud._with(faces=triangles if len(triangles) else None, layout=layout)


def _buffer(scene: GltfScene, described: dict[str, Any]) -> np.ndarray:
    if (uri := described.get("uri", "")).startswith("data:"):  # Open3D writes these.
        return np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    if uri and not (scene.path.parent / unquote(uri)).is_file():
        raise FormatError(f"keeps its points in {uri[:60]}", "put that file beside it")
    return np.fromfile(scene.path.parent / unquote(uri), np.uint8) if uri else scene.binary


def _roots(document: dict[str, Any]) -> list[int]:
    if document.get("scenes"):
        return list(document["scenes"][document.get("scene", 0)].get("nodes", []))
    nodes = document.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    return [index for index in range(len(nodes)) if index not in children]


def _primitives(document: dict[str, Any], node: dict[str, Any]) -> list[dict[str, Any]]:
    parts = document["meshes"][node["mesh"]]["primitives"]
    return [part for part in parts if "POSITION" in part["attributes"]]


def _nodes(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Each node of the scene that has a mesh, with the matrix that places it."""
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
            pose = above @ quaternions.rigid_pose(node.get("translation", (0, 0, 0)), (w, x, y, z))
            pose = pose @ compose(np.diag(node.get("scale", (1, 1, 1))))
        if "mesh" in node:
            yield node, pose
        waiting += [(child, pose) for child in reversed(node.get("children", []))]


def _array(document: Any, buffers: list[np.ndarray], index: int, raw: bool = False) -> np.ndarray:
    """An accessor's values, in place. NumPy refuses any that run past their buffer."""
    accessor = document["accessors"][index]
    view = document["bufferViews"][accessor["bufferView"]]
    dtype, width = np.dtype(COMPONENTS[accessor["componentType"]]), WIDTHS[accessor["type"]]
    start = view.get("byteOffset", 0)
    data = buffers[view["buffer"]][start : start + view["byteLength"]]
    strides = max(view.get("byteStride", 0), width * dtype.itemsize), dtype.itemsize
    if not len(data):
        raise FormatError("is cut short before its points")
    shape = accessor["count"], width
    values = np.ndarray(shape, dtype, data, accessor.get("byteOffset", 0), strides)
    if accessor.get("normalized") and not raw:
        return np.maximum(values / np.iinfo(dtype).max, -1)
    return values


def _triangles(array: Any, primitive: dict[str, Any], points: np.ndarray) -> np.ndarray:
    mode, indexed = primitive.get("mode", TRIANGLES), "indices" in primitive
    corners = array(primitive["indices"])[:, 0] if indexed else np.arange(len(points))
    if mode == STRIP:
        corners = strip_triangles(corners).ravel()
    elif mode == FAN:
        corners = np.c_[corners[2:] * 0 + corners[0], corners[1:-1], corners[2:]].ravel()
    return cols.triangles(corners if mode >= TRIANGLES else corners[:0], np.array([3]), points)


def write(path: Path, cloud: Cloud) -> list[str]:
    cols.require_single(cloud.points)
    header, own = cloud.layout.header, isinstance(cloud.layout.header, GltfScene)
    colours, keys = cols.rgba(cloud)
    colours = colours if colours is None or colours.dtype == np.uint8 else colours.astype("<f4")
    recoloured = cols.recoloured(cloud, own)
    own = own and (header.plain or not recoloured)  # Open3D numbers the vertices its own way.
    if own:
        document, arrays = _moved(header, cloud.layout.motion, path.parent), [header.binary]
        if colours is not None and recoloured:
            _paint(document, colours)
    else:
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


def _moved(scene: GltfScene, motion: np.ndarray | None, folder: Path) -> dict[str, Any]:
    document = copy.deepcopy(scene.document)
    for each in (*document.get("buffers", []), *document.get("images", [])):
        name = unquote(each["uri"]) if not each.get("uri", "data:").startswith("data:") else ""
        if (moved := relocated(name, scene.path, folder)) != name:
            each["uri"] = quote(moved)
    if motion is not None:
        root = {"name": "regot", "matrix": motion.T.ravel().tolist(), "children": _roots(document)}
        document["nodes"].append(root)
        if document.get("scenes"):
            document["scenes"][document.get("scene", 0)]["nodes"] = [len(document["nodes"]) - 1]
    return document


def _paint(document: dict[str, Any], colours: np.ndarray) -> None:
    """Give the vertices colours, in a buffer of their own. Nodes that share a mesh get copies."""
    uri = DATA_URI + base64.b64encode(colours.tobytes()).decode()
    document["buffers"].append({"uri": uri, "byteLength": colours.nbytes})
    start, painted = 0, set()
    for node, _ in _nodes(document):
        if node["mesh"] in painted:
            document["meshes"].append(copy.deepcopy(document["meshes"][node["mesh"]]))
            node["mesh"] = len(document["meshes"]) - 1
        painted.add(node["mesh"])
        for attributes in (part["attributes"] for part in _primitives(document, node)):
            own = colours[start : start + document["accessors"][attributes["POSITION"]]["count"]]
            attributes["COLOR_0"] = _accessor(document, own, start * colours.strides[0])
            start += len(own)


def _accessor(document: dict[str, Any], array: np.ndarray, offset: int, **more: Any) -> int:
    """Describe `array`, which lies in the last buffer. Returns the accessor's number."""
    view = {"buffer": len(document["buffers"]) - 1, "byteOffset": offset}
    view["target"] = INDEX_TARGET if array.shape[1] == 1 else VERTEX_TARGET
    document["bufferViews"].append(view | {"byteLength": array.nbytes})
    accessor = {
        "bufferView": len(document["bufferViews"]) - 1,
        "componentType": next(code for code, dtype in COMPONENTS.items() if array.dtype == dtype),
        "count": len(array),
        "type": list(WIDTHS)[array.shape[1] - 1],
        "normalized": array.dtype == np.uint8,
    }
    document["accessors"].append(accessor | more)
    return len(document["accessors"]) - 1


def _new(cloud: Cloud, colours: np.ndarray | None) -> tuple[dict[str, Any], list[np.ndarray]]:
    named = {"POSITION": cols.in_3d(cloud.points).astype("<f4", order="C")}
    low, high, finite = cols.bounds(named["POSITION"])
    if finite < len(cloud):
        raise FormatError("GLB cannot hold points that are not finite", "write .ply or .pcd")
    if cloud.normals is not None:
        named["NORMAL"] = cols.in_3d(cloud.normals).astype("<f4", order="C")
    if colours is not None:
        named["COLOR_0"] = np.ascontiguousarray(colours)
    if cloud.faces is not None:
        named["indices"] = cloud.faces.astype("<u4", order="C").reshape(-1, 1)
    part: dict[str, Any] = {
        "attributes": {},
        "mode": POINT_LIST if cloud.faces is None else TRIANGLES,
    }
    ends = np.cumsum([0, *(array.nbytes for array in named.values())]).tolist()
    document = {
        "asset": {"version": "2.0", "generator": "regot"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [part]}],
        "accessors": [],
        "bufferViews": [],
        "buffers": [{"byteLength": ends[-1]}],
    }
    for (key, array), offset in zip(named.items(), ends, strict=False):
        more = {"min": low.tolist(), "max": high.tolist()} if key == "POSITION" else {}
        owner = part if key == "indices" else part["attributes"]
        owner[key] = _accessor(document, array, offset, **more)
    return document, list(named.values())
