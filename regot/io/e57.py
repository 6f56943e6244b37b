"""E57. Written back, scans keep their own coordinates, fields and images, and their poses move."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regot.geometry import colour
from regot.geometry.cloud import Cloud, Station
from regot.geometry.missing import gaps_in
from regot.geometry.poses import invert, move
from regot.io import columns as cols
from regot.io import e57_tree, quaternions, text
from regot.io.e57_tree import Number, Records, XmlTree, double, integer
from regot.io.files import FormatError

CARTESIAN = "cartesianX", "cartesianY", "cartesianZ"
SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation"
NORMALS = "nor:normalX", "nor:normalY", "nor:normalZ"
INVALID = {CARTESIAN: "cartesianInvalidState", SPHERICAL: "sphericalInvalidState"}
GEOMETRY = {*CARTESIAN, *SPHERICAL, *NORMALS, *INVALID.values()}
COLOUR_FIELDS = dict(zip(("colorRed", "colorGreen", "colorBlue"), colour.CHANNELS, strict=True))
STANDARD = {"intensity", "timeStamp", "rowIndex", "columnIndex", "returnIndex", "returnCount"}
STANDARD |= {"isIntensityInvalid", "isColorInvalid", "isTimeStampInvalid"}
RIGID_ENOUGH = 2e-6  # Admits a matrix in single precision, or printed with six decimals.
NAMESPACES = {
    "nor": "http://www.libe57.org/E57_NOR_surface_normals.txt",
    "regot": "urn:regot:fields",
}


@dataclass(frozen=True)
class E57Contents:
    tree: XmlTree
    elements: dict[str, str]  # Each field's name in the file.
    crs: str | None


def read(path: Path) -> Cloud:
    tree = e57_tree.load_tree(path)
    scans = tree.root["data3D"]
    types = [scan["points"].types for scan in scans]
    elements = {_field_name(key): key for each in types for key in each if key not in GEOMETRY}
    parts = [_scan(scan) for scan in scans] or [Cloud(np.empty((0, 3)))]
    cloud = Cloud.concatenate(parts) if len(parts) > 1 else parts[0]
    extras = ["the images"] * bool(tree.root.get("images2D")) + _skipped(tree)
    single = all(np.array_equal(station.pose, np.eye(4)) for station in cloud.stations)
    single &= all(each.get(CARTESIAN[0], double(0)).dtype == cols.SINGLE for each in types)
    crs = tree.root.get("coordinateMetadata", "").strip() or None
    dtype, contents = cols.SINGLE if single else cols.DOUBLE, E57Contents(tree, elements, crs)
    layout = cols.plain(dtype, contents, extras, in_metres=True)
    return cloud._with(crs=crs, comments=tuple(tree.root.get("regot:comments", ())), layout=layout)


def _field_name(key: str) -> str:
    return COLOUR_FIELDS.get(key, key.removeprefix("regot:"))


def _skipped(tree: XmlTree) -> list[str]:
    return sorted({key for scan in tree.root["data3D"] for key in scan["points"].skipped})


def _scan(scan: dict[str, Any]) -> Cloud:
    stored, pose = scan["points"], _pose(scan)
    held = {key: kind.scaled(stored.columns[key]) for key, kind in stored.types.items()}
    if (axes := next((axes for axes in INVALID if held.keys() >= set(axes)), None)) is None:
        raise FormatError("has a scan with neither Cartesian nor spherical coordinates")
    points = np.stack([held[key] for key in axes], axis=1, dtype=float)
    if axes is SPHERICAL:
        r, a, e = np.hsplit(points, 3)
        points = r * np.hstack([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])
    points[held.get(INVALID[axes], np.zeros(len(points), bool)) != 0] = np.nan
    normals = None
    if NORMALS[0] in held:
        normals = np.stack([held[key] for key in NORMALS], axis=1, dtype=float) @ pose[:3, :3].T
    for key in held.keys() & COLOUR_FIELDS.keys():
        white = scan.get("colorLimits", {}).get(f"{key}Maximum", double(0))
        if colour.BYTE < (white := white.scaled(white.value)) < colour.BYTE * 256:  # 10 or 12 bits.
            held[key] = np.rint(held[key] / white * colour.WORD).clip(0, colour.WORD).astype("u2")
    fields = {_field_name(key): values for key, values in held.items() if key not in GEOMETRY}
    points = points if np.array_equal(pose, np.eye(4)) else move(points, pose)
    stations = (Station(len(points), pose),)
    return Cloud.adopt(points, normals=normals, fields=fields, stations=stations)


def _pose(owner: dict[str, Any]) -> np.ndarray:
    def numbers(name: str, keys: str) -> list[float]:
        part = owner.get("pose", {}).get(name, {})
        return [part[key].scaled(part[key].value) if key in part else 0.0 for key in keys]

    return quaternions.rigid_pose(numbers("translation", "xyz"), numbers("rotation", "wxyz"))


def write(path: Path, cloud: Cloud) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, E57Contents) else None
    stations = cloud.stations or (Station(len(cloud), np.eye(4)),)
    tree = header.tree if header else _new_tree(len(stations))
    motion = np.eye(4) if cloud.layout.motion is None else quaternions.in_space(cloud.layout.motion)
    # A pose is rigid, so any stretch must go into the coordinates.
    rigid = np.abs(motion[:3, :3] @ motion[:3, :3].T - np.eye(3)).max() < RIGID_ENOUGH
    unchanged = cols.unchanged(cloud) if header else set()
    columns = cols.outputs(cloud, False, cols.DOUBLE)
    columns = [c for c in columns if c.role == "field" and c.key not in unchanged]
    columns = cols.as_words(cols.scalars(cols.numeric(columns)), r"[^A-Za-z0-9_.-]")
    columns = [c for c in columns if c.dtype != np.uint64 or c.values.max() < 2**63]
    elements = _elements(cloud) | (header.elements if header else {})

    single = not (header and rigid) and cols.coordinate_type(cloud) == cols.SINGLE
    scans, start, full = [], 0, colour.full_scale(cloud)
    for scan, station in zip(tree.root["data3D"], stations, strict=True):
        span, start = slice(start, start + station.count), start + station.count
        scan = dict(scan)
        if not header or cloud.layout.motion is not None:
            scan["pose"] = _pose_node(quaternions.in_space(station.pose), cloud.points[span])
        fresh = {} if header and rigid else _geometry(cloud, span, station, _pose(scan), single)
        old = scan["points"]
        kept = [key for key in old.types if not (fresh and key in GEOMETRY)]
        for column in columns:
            name = elements.get(column.key) if cloud.fields[column.key].ndim == 1 else None
            name = name or "regot:" + re.sub(r"^(?![A-Za-z_])", "_", column.label)
            fresh[name] = column.values[span].astype(column.dtype, copy=False)
        types = {key: old.types[key] for key in kept} | {k: _type(v) for k, v in fresh.items()}
        scan["points"] = Records(types, {key: old.columns[key] for key in kept} | fresh)
        scans.append(_with_limits(scan, fresh, full))

    root = tree.root | {"data3D": scans}
    if cloud.layout.motion is not None and (images := root.get("images2D")):
        root["images2D"] = [each | {"pose": _pose_node(motion @ _pose(each))} for each in images]
    if cloud.crs is not None or cloud.layout.crs_lapsed:
        root["coordinateMetadata"] = _printable(cloud.crs or "")
    if cloud.comments:
        root["regot:comments"] = [_printable(comment) for comment in cloud.comments]
    used = {key.split(":")[0] for scan in scans for key in (*root, *scan["points"].types)}
    added = {prefix: uri for prefix, uri in NAMESPACES.items() if prefix in used}
    e57_tree.save_tree(path, XmlTree(root, added | tree.namespaces))
    written = unchanged | {column.key for column in columns}
    holds = "normals CRS comments poses scans grid"
    return cols.left_out(cloud, header is not None, written, holds) + _skipped(tree)


def _printable(comment: str) -> str:
    return re.sub(r"[\0-\x08\x0b-\x1f]", " ", text.encode(comment).decode(errors="replace"))


def _new_tree(scans: int) -> XmlTree:
    root = {
        "formatName": "ASTM E57 3D Imaging Data File",
        "guid": f"{{{uuid.uuid4()}}}",
        "versionMajor": integer(1),
        "versionMinor": integer(0),
        "data3D": [
            {"guid": f"{{{uuid.uuid4()}}}", "name": f"Scan {i + 1}", "points": Records({}, {})}
            for i in range(scans)
        ],
        "images2D": [],
    }
    return XmlTree(root, {})


def _elements(cloud: Cloud) -> dict[str, str]:
    """The fields that have a place in the standard, and that place."""
    elements = {key: key for key in STANDARD}
    elements |= zip(colour.channel_names(cloud), COLOUR_FIELDS, strict=False)
    if "intensity" not in cloud.fields and (key := cols.field_called(cloud.fields, "intensity")):
        elements[key] = "intensity"
    return elements


def _pose_node(pose: np.ndarray, points: np.ndarray | None = None) -> dict[str, Any]:
    """The nearest rigid pose, which agrees with `pose` at one of the `points` that it placed."""
    quaternion, shift = quaternions.quaternion_of(pose), pose[:3, 3]
    stray = pose[:3, :3] - quaternions.rigid_pose([0, 0, 0], quaternion.tolist())[:3, :3]
    if points is not None and 1e-14 < np.abs(stray).max() < RIGID_ENOUGH:
        some = points[np.isfinite(points).all(axis=1) & points.any(axis=1)][:1]
        shift = shift + stray @ move(cols.in_3d(some), invert(pose)).sum(axis=0)
    return {
        "rotation": dict(zip("wxyz", map(double, quaternion), strict=True)),
        "translation": dict(zip("xyz", map(double, shift), strict=True)),
    }


def _geometry(
    cloud: Cloud, span: slice, station: Station, pose: np.ndarray, single: bool
) -> dict[str, np.ndarray]:
    """A scan's coordinates, normals and grid, in the frame of its `pose`."""
    local = cols.in_3d(cloud.points[span])
    if not np.array_equal(pose, np.eye(4)):
        local = move(local, invert(pose))
    elif single:
        local = local.astype(np.float32)
    found: dict[str, np.ndarray] = {}
    gaps = np.concatenate(gaps_in(cloud)) - span.start
    missing = np.zeros(len(local), bool)
    missing[gaps[(gaps >= 0) & (gaps < len(local))]] = True
    if missing.any():
        local = np.where(missing[:, None], 0, local)
        found[INVALID[CARTESIAN]] = missing * np.uint8(2)
    if cloud.normals is not None:
        found |= zip(NORMALS, (cols.in_3d(cloud.normals[span]) @ pose[:3, :3]).T, strict=True)
    if station.grid and "rowIndex" not in cloud.fields:
        lines, places = np.divmod(np.arange(station.count, dtype=np.uint32), station.grid[1])
        order = (places, lines) if station.by_columns else (lines, places)
        found |= zip(("rowIndex", "columnIndex"), order, strict=True)
    return dict(zip(CARTESIAN, local.T, strict=True)) | found


def _type(values: np.ndarray) -> Number:
    """The range of an integer's type, which is then its type when it is read."""
    if values.dtype.kind == "f":
        return Number(0.0, values.dtype)
    limits = np.iinfo(values.dtype)
    return Number(0, values.dtype, (limits.min, min(limits.max, 2**63 - 1)))


def _with_limits(scan: dict[str, Any], fresh: dict[str, np.ndarray], full: int) -> dict[str, Any]:
    """The scan with the ranges that viewers scale by, for the columns that are `fresh`."""

    def limits(keys: Any, names: Any, kind: Any = double) -> dict[str, Number]:
        found: dict[str, Number] = {}
        for key, name in zip(keys, names, strict=True):
            low, high = np.nan_to_num(cols.bounds(fresh[key][:, None])[:2])[:, 0]
            found |= {f"{name}Minimum": kind(low), f"{name}Maximum": kind(high)}
        return found

    if not any(map(len, fresh.values())):
        return scan
    if CARTESIAN[0] in fresh:
        scan.pop("sphericalBounds", None)
        scan["cartesianBounds"] = limits(CARTESIAN, "xyz")
    if INVALID[CARTESIAN] in fresh:
        scan["points"].types[INVALID[CARTESIAN]] = Number(0, np.dtype("B"), (0, 2))
    if "rowIndex" in fresh and "columnIndex" in fresh:
        scan["indexBounds"] = limits(("rowIndex", "columnIndex"), ("row", "column"), integer)
    if "intensity" in fresh:
        scan["intensityLimits"] = limits(["intensity"], ["intensity"])
    if fresh.keys() >= COLOUR_FIELDS.keys():
        ends = ("Minimum", 0), ("Maximum", full)
        scan["colorLimits"] = {k + end: integer(v) for k in COLOUR_FIELDS for end, v in ends}
    return scan
