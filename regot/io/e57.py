"""E57. Written back, scans keep their own coordinates, fields and images, and their poses move."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud, Layout, Station
from regot.geometry.poses import invert, move
from regot.io import columns as cols
from regot.io import e57_tree, quaternions, text
from regot.io.e57_tree import Number, Records, XmlTree, double
from regot.io.files import FormatError

CARTESIAN = "cartesianX", "cartesianY", "cartesianZ"
SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation"
NORMALS = "nor:normalX", "nor:normalY", "nor:normalZ"
INVALID = {CARTESIAN: "cartesianInvalidState", SPHERICAL: "sphericalInvalidState"}
GEOMETRY = {*CARTESIAN, *SPHERICAL, *NORMALS, *INVALID.values()}
COLOURS = dict(zip(("colorRed", "colorGreen", "colorBlue"), cols.CHANNELS, strict=True))
STANDARD = {"intensity", "timeStamp", "rowIndex", "columnIndex", "returnIndex", "returnCount"}
STANDARD |= {"isIntensityInvalid", "isColorInvalid", "isTimeStampInvalid"}
NAMESPACES = {
    "nor": "http://www.libe57.org/E57_NOR_surface_normals.txt",
    "regot": "urn:regot:fields",
}


@dataclass(frozen=True)
class Header:
    tree: XmlTree
    fields: dict[str, np.ndarray]  # As read, to tell which have been replaced since.
    elements: dict[str, str]  # Each field's name in the file.


def read(path: Path) -> Cloud:
    tree = e57_tree.load(path)
    scans = [scan["points"] for scan in tree.root["data3D"]]
    stations = tuple(Station(_count(scan["points"]), _pose(scan)) for scan in tree.root["data3D"])
    ends = np.cumsum([0, *(station.count for station in stations)])
    points = np.empty((ends[-1], 3))
    normals = np.zeros_like(points) if any(NORMALS[0] in scan.types for scan in scans) else None
    for scan, station, start in zip(scans, stations, ends, strict=False):
        part = None if normals is None else normals[start:]
        in_chunks(_place, station.count, cols.CHUNK, scan, station.pose, points[start:], part)

    found = dict.fromkeys(key for scan in scans for key in scan.types if key not in GEOMETRY)
    elements = {COLOURS.get(key, key.removeprefix("regot:")): key for key in found}
    fields = {name: _joined(scans, key) for name, key in elements.items()}
    extras = ["the images"] * bool(tree.root.get("images2D"))
    extras += sorted({key for scan in scans for key in scan.skipped})
    single = all(
        np.array_equal(station.pose, np.eye(4))
        and scan.types.get(CARTESIAN[0], double(0)).dtype == cols.SINGLE
        for scan, station in zip(scans, stations, strict=True)
    )
    columns = cols.plain_columns(cols.SINGLE if single else cols.DOUBLE)
    return Cloud.adopt(
        points,
        normals=normals,
        fields=fields,
        crs=tree.root.get("coordinateMetadata", "").strip() or None,
        name=str(path),
        comments=tuple(tree.root.get("regot:comments", ())),
        stations=stations,
        layout=Layout(columns, Header(tree, dict(fields), elements), tuple(extras)),
    )


def _count(scan: Records) -> int:
    if not any(scan.types.keys() >= set(axes) for axes in INVALID):
        raise FormatError("has a scan with neither Cartesian nor spherical coordinates")
    return len(next(iter(scan.columns.values())))


def _pose(owner: dict[str, Any]) -> np.ndarray:
    def numbers(name: str, keys: str) -> list[float]:
        part = owner.get("pose", {}).get(name, {})
        return [part[key].scaled(part[key].value) if key in part else 0.0 for key in keys]

    return quaternions.pose_of(numbers("translation", "xyz"), numbers("rotation", "wxyz"))


def _place(
    start: int, stop: int, scan: Records, pose: np.ndarray, points: np.ndarray, normals: Any
) -> None:
    def vectors(keys: tuple[str, ...]) -> list[np.ndarray]:
        return [scan.types[k].scaled(scan.columns[k][start:stop]).astype(float) for k in keys]

    axes = CARTESIAN if CARTESIAN[0] in scan.types else SPHERICAL
    with np.errstate(all="ignore"):
        a, b, c = vectors(axes)
        if axes is SPHERICAL:
            a, b, c = a * np.cos(c) * np.cos(b), a * np.cos(c) * np.sin(b), a * np.sin(c)
        local = np.stack([a, b, c], axis=1, out=points[start:stop])
        if INVALID[axes] in scan.types:
            local[scan.columns[INVALID[axes]][start:stop] != 0] = np.nan
        if not np.array_equal(pose, np.eye(4)):
            local[:] = move(local, pose)
        if NORMALS[0] in scan.types:
            normals[start:stop] = np.column_stack(vectors(NORMALS)) @ pose[:3, :3].T


def _joined(scans: list[Records], key: str) -> np.ndarray:
    """A field over all the scans; zero for one that lacks it."""
    parts = [
        scan.types[key].scaled(scan.columns[key])
        if key in scan.types
        else np.zeros(_count(scan), np.uint8)
        for scan in scans
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def write(path: Path, cloud: Cloud) -> list[str]:
    header = cloud.layout.header if isinstance(cloud.layout.header, Header) else None
    stations = cloud.stations or (Station(len(cloud), np.eye(4)),)
    tree = header.tree if header else _new_tree(len(stations))
    motion = np.eye(4) if cloud.layout.motion is None else quaternions.in_space(cloud.layout.motion)
    # A pose is rigid, so any stretch must go into the coordinates.
    rigid = np.abs(motion[:3, :3] @ motion[:3, :3].T - np.eye(3)).max() < 1e-12
    unchanged = {k for k, v in (header.fields if header else {}).items() if cloud.fields[k] is v}
    columns = [
        c
        for c in cols.outputs(cloud, False, cols.DOUBLE)
        if c.role == "field" and c.key not in unchanged
    ]
    columns = cols.as_words(cols.scalars(cols.numeric(columns)), r"[^A-Za-z0-9_.-]")
    columns = [c for c in columns if c.dtype != np.uint64 or c.values.max() < 2**63]
    elements = _elements(cloud) | (header.elements if header else {})

    single = not (header and rigid) and cols.coordinate_type(cloud) == cols.SINGLE
    scans, start = [], 0
    for scan, station in zip(tree.root["data3D"], stations, strict=True):
        span, start = slice(start, start + station.count), start + station.count
        scan = dict(scan)
        if not header or cloud.layout.motion is not None:
            scan["pose"] = _pose_node(quaternions.in_space(station.pose))
        fresh = {} if header and rigid else _geometry(cloud, span, station, _pose(scan), single)
        old = scan["points"]
        kept = [key for key in old.types if not (fresh and key in GEOMETRY)]
        for column in columns:
            name = elements.get(column.key) if cloud.fields[column.key].ndim == 1 else None
            name = name or "regot:" + re.sub(r"^(?![A-Za-z_])", "_", column.label)
            fresh[name] = column.values[span].astype(column.dtype, copy=False)
        types = {key: old.types[key] for key in kept} | {k: _type(v) for k, v in fresh.items()}
        scan["points"] = Records(types, {key: old.columns[key] for key in kept} | fresh)
        scans.append(_with_limits(scan, fresh))

    root = tree.root | {"data3D": scans}
    if cloud.layout.motion is not None and "images2D" in root:
        root["images2D"] = [
            image | {"pose": _pose_node(motion @ _pose(image))} for image in root["images2D"]
        ]
    if cloud.crs is not None or cloud.layout.crs_lapsed:
        root["coordinateMetadata"] = _printable(cloud.crs or "")
    if cloud.comments:
        root["regot:comments"] = [_printable(comment) for comment in cloud.comments]
    used = {
        key.split(":")[0] for part in (root, *(s["points"].types for s in scans)) for key in part
    }
    added = {prefix: uri for prefix, uri in NAMESPACES.items() if prefix in used}
    e57_tree.save(path, XmlTree(root, added | tree.namespaces))
    written = unchanged | {column.key for column in columns}
    lost = cols.left_out(
        cloud, header is not None, written, "normals CRS comments poses scans grid"
    )
    return lost + sorted({key for scan in tree.root["data3D"] for key in scan["points"].skipped})


def _printable(comment: str) -> str:
    return re.sub(r"[\0-\x08\x0b-\x1f]", " ", text.encode(comment).decode(errors="replace"))


def _new_tree(scans: int) -> XmlTree:
    root = {
        "formatName": "ASTM E57 3D Imaging Data File",
        "guid": f"{{{uuid.uuid4()}}}",
        "versionMajor": Number(1, np.dtype("q")),
        "versionMinor": Number(0, np.dtype("q")),
        "data3D": [
            {"guid": f"{{{uuid.uuid4()}}}", "name": f"Scan {i + 1}", "points": Records({}, {})}
            for i in range(scans)
        ],
        "images2D": [],
    }
    return XmlTree(root, {})


def _elements(cloud: Cloud) -> dict[str, str]:
    """The fields that have a place in the standard, and that place."""
    elements = {key: key for key in STANDARD} | dict(
        zip(cols.colour_fields(cloud), COLOURS, strict=False)
    )
    if "intensity" not in cloud.fields and (key := cols.field_called(cloud.fields, "intensity")):
        elements[key] = "intensity"
    return elements


def _pose_node(pose: np.ndarray) -> dict[str, Any]:
    return {
        "rotation": dict(zip("wxyz", map(double, quaternions.quaternion_of(pose)), strict=True)),
        "translation": dict(zip("xyz", map(double, pose[:3, 3]), strict=True)),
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
    if not np.isfinite(local).all():
        missing = ~np.isfinite(local).all(axis=1)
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


def _with_limits(scan: dict[str, Any], fresh: dict[str, np.ndarray]) -> dict[str, Any]:
    """The scan with the ranges that viewers scale by, for the columns that are `fresh`."""

    def limits(keys: Any, names: Any, kind: Any = double) -> dict[str, Number]:
        found: dict[str, Number] = {}
        for key, name in zip(keys, names, strict=True):
            low, high = np.nan_to_num(cols.bounds(fresh[key][:, None])[:2])[:, 0]
            found |= {f"{name}Minimum": kind(low), f"{name}Maximum": kind(high)}
        return found

    def whole(value: float) -> Number:
        return Number(int(value), np.dtype("q"))

    if not any(map(len, fresh.values())):
        return scan
    if CARTESIAN[0] in fresh:
        scan.pop("sphericalBounds", None)
        scan["cartesianBounds"] = limits(CARTESIAN, "xyz")
    if INVALID[CARTESIAN] in fresh:
        scan["points"].types[INVALID[CARTESIAN]] = Number(0, np.dtype("B"), (0, 2))
    if "rowIndex" in fresh and "columnIndex" in fresh:
        scan["indexBounds"] = limits(("rowIndex", "columnIndex"), ("row", "column"), whole)
    if "intensity" in fresh:
        scan["intensityLimits"] = limits(["intensity"], ["intensity"])
    if fresh.keys() >= COLOURS.keys():
        top = max(np.fmax.reduce(fresh[key]) for key in COLOURS)
        full = (
            65535 if top > 255 else 1 if top <= 1 and fresh["colorRed"].dtype.kind == "f" else 255
        )
        ends = ("Minimum", 0), ("Maximum", full)
        scan["colorLimits"] = {key + end: whole(value) for key in COLOURS for end, value in ends}
    return scan
