"""Reading and writing clouds, meshes and transforms.

Open3D reads only the scene formats, since it loses data in the rest. It pads a cut PLY, PCD or PTS,
drops PLY's small integer types, reads PCD's doubles as zeros, skips a table's odd lines in silence,
splits OBJ's vertices at seams, merges STL's, and flattens a GLB.
"""

import logging
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from regot.compute.threads import parallel_map
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.interop import is_open3d
from regot.geometry.missing import withheld_rows
from regot.io.columns import Parts
from regot.io.crs import check_units, in_metres
from regot.io.files import FilePath, FormatError, atomic, check_destination, reading
from regot.io.large import LargeFile, as_read, is_large
from regot.io.transforms import read_transform, write_transform

__all__ = ["EXTENSIONS", "as_cloud", "atomic", "check_destination", "check_units", "check_writable"]
__all__ += ["read", "read_all", "read_picks", "read_transform", "write", "write_transform"]

# Each module has `read(path) -> Cloud`, and most `write(path, cloud) -> what was lost`.
MODULES = {name: f".{name}" for name in ("ply", "pcd", "e57", "ptx", "npy", "obj", "stl", "off")}
MODULES |= {"las": ".las .laz", "table": ".xyz .csv .tsv .txt .asc .pts .xyzn .xyzrgb"}
MODULES |= {"kitti": ".bin", "glb": ".glb .gltf", "scenes": ".fbx .usd .usda .usdc .usdz"}
FORMATS = {extension: name for name, listed in MODULES.items() for extension in listed.split()}
READ_ONLY = ".ptx", ".gltf", *MODULES["scenes"].split()
IN_PARTS = ".las", ".laz", ".ply", ".pcd"  # Their modules have `pieces`, and write `parts`.
IN_METRES = ".e57", ".glb"  # By definition.
WITHOUT_FLAGS = ".pts", ".xyzn", ".xyzrgb", ".bin", ".obj", ".off", ".stl", ".glb"
SIGNATURES = {
    (b"ply\n", b"ply\r"): ".ply",
    (b"# .PCD", b"VERSION 0.7", b"VERSION .7"): ".pcd",
    (b"LASF",): ".las",
    (b"ASTM-E57",): ".e57",
    (b"\x93NUMPY",): ".npy",
    (b"glTF",): ".glb",
    (b"OFF\n", b"OFF\r"): ".off",
}
NOT_CLOUDS = {
    (b"PK\3\4", b"\x1f\x8b"): ("is an archive or a workbook", "unpack it, or export it as CSV"),
    (b"\xff\xfe", b"\xfe\xff"): ("is UTF-16 text", "save it as UTF-8"),
    (b"version https://git-lfs",): ("is a Git LFS pointer", "run git lfs pull"),
}
EXTENSIONS = tuple(FORMATS)
WRITABLE = tuple(extension for extension in FORMATS if extension not in READ_ONLY)

log = logging.getLogger("regot")


def read(path: FilePath, columns: str | Sequence[str] | None = None) -> Cloud:
    """The cloud or mesh in `path`. `columns` names those of a table or array, as "id,x,y,z"."""
    if not isinstance(path, str | os.PathLike):
        raise RegotError(f"path: is a {type(path).__name__}; give the path of a file")
    with reading(path) as file, np.errstate(all="ignore"):
        module = _module(file, EXTENSIONS)
        _check_name(file)
        if columns is not None and hasattr(module, "lacks_names"):
            cloud = module.read(file, _labels(columns))
        else:
            cloud = module.read(file)
        if not len(cloud):
            raise FormatError("holds no points")
    return as_read(cloud, file)


def open_large(path: FilePath) -> LargeFile | None:
    """The file, if it is worth reading a part at a time and its format allows that."""
    if Path(path).suffix.lower() not in IN_PARTS:
        return None
    with reading(path) as file, np.errstate(all="ignore"):
        _check_name(file)
        pieces = _module(file, EXTENSIONS).pieces(file)
        return LargeFile(file, pieces) if pieces and is_large(pieces) else None


def read_picks(path: FilePath) -> tuple[np.ndarray, np.ndarray]:
    """The source's and the target's points, from a table of picked pairs."""
    return import_module("regot.io.picks").picked_pairs(path)


def read_all(paths: Sequence[FilePath], columns: str | Sequence[str] | None = None) -> list[Cloud]:
    named = list(zip(paths, columns_for(paths, columns), strict=True))
    return parallel_map(lambda each: read(*each), named)


def columns_for(
    paths: Sequence[FilePath], columns: str | Sequence[str] | None
) -> list[str | Sequence[str] | None]:
    """`columns` is for the files that do not name their own x and y, if any do not."""
    unnamed = [path for path in paths if columns is not None and _lacks_names(path)] or paths
    return [columns if path in unnamed else None for path in paths]


def _lacks_names(path: FilePath) -> bool:
    with reading(path) as file:
        module = _module(file, EXTENSIONS)
        _check_name(file)
        return hasattr(module, "lacks_names") and module.lacks_names(file)


def write(path: FilePath, cloud: Any) -> None:
    """Write `cloud` whole or not at all. What the format cannot hold is named in a warning."""
    _module(Path(path), WRITABLE)
    write_outlined(path, as_cloud(cloud, "cloud"), None)


def write_outlined(path: FilePath, cloud: Cloud, parts: Parts | None) -> None:
    """Write `cloud`; or `parts`, in the layout that it would have."""
    module = _module(Path(path), WRITABLE)
    cloud, suffix = cloud.with_plain_gaps(), Path(path).suffix.lower()
    withheld, unit = withheld_rows(cloud) & (suffix in WITHOUT_FLAGS), None
    cloud = cloud[~withheld] if withheld.any() else cloud
    with atomic(path) as temporary, np.errstate(all="ignore"):
        if not len(cloud) or cloud.dim not in (2, 3):
            raise FormatError(f"has {len(cloud)} points in {cloud.dim}-D", "give 2-D or 3-D points")
        # An E57 that came with a CRS in feet may hold either unit, and is left as it is.
        unchanged = cloud.layout.in_metres and cloud.crs == getattr(cloud.layout.header, "crs", "")
        if suffix in IN_METRES and not unchanged:
            cloud, unit = in_metres(cloud)
        lost = module.write(temporary, cloud, parts) if parts else module.write(temporary, cloud)
    lost += [f"{withheld.sum():,} withheld points"] * bool(withheld.any())
    if unit:
        log.warning("%s: converted from the %s, as this format is in metres", path, unit.name)
    if lost:
        remedy = "; write .e57 to keep the poses" * (
            "the sensor poses" in lost and suffix != ".e57"
        )
        names = ", ".join(lost)
        log.warning("%s: left out, as this format cannot hold them: %s%s", path, names, remedy)
    if cloud.layout.crs_lapsed:
        log.warning("%s: has no CRS, since the move made it false; apply --crs-from sets one", path)


def check_writable(path: FilePath) -> None:
    """Refuse a path that `write` would refuse whatever the cloud."""
    _module(Path(path), WRITABLE)
    check_destination(path)


def as_cloud(value: Any, name: str) -> Cloud:
    """A path, an (n, d) array, a `Cloud` or an Open3D geometry, as a `Cloud`."""
    if isinstance(value, Cloud):
        return value
    if isinstance(value, str | os.PathLike):
        return read(value)
    return Cloud.from_open3d(value, name) if is_open3d(value) else Cloud(value, name=name)


def _labels(columns: str | Sequence[str]) -> list[str]:
    labels = columns.split(",") if isinstance(columns, str) else columns
    if not isinstance(labels, Sequence) or not all(isinstance(label, str) for label in labels):
        raise RegotError(f"columns: {columns!r} are not names; give them in order, as 'id,x,y,z'")
    return [label.strip() for label in labels]


def _check_name(path: Path) -> None:
    """Refuse a file whose first bytes are those of another format than its extension's."""
    with path.open("rb") as stream:
        head = stream.read(32)
    module = FORMATS[path.suffix.lower()]
    for signature, extension in SIGNATURES.items():
        if head.startswith(signature) and FORMATS[extension] != module:
            held = extension[1:].upper()
            raise FormatError(f"is misnamed: it holds {held}", f"rename it to {extension}")
    for signature, (cause, remedy) in NOT_CLOUDS.items():
        if head.startswith(signature) and module not in ("kitti", "stl", "scenes"):  # Any bytes.
            raise FormatError(cause, remedy)


def _module(path: Path, known: tuple[str, ...]) -> Any:
    if path.suffix.lower() not in known:
        verb = "read" if known is EXTENSIONS else "write"
        kind = f"{path.suffix} files" if path.suffix else "a file with no extension"
        raise RegotError(f"{path}: regot does not {verb} {kind}; use one of {' '.join(known)}")
    return import_module(f"regot.io.{FORMATS[path.suffix.lower()]}")
