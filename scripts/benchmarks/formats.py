"""Reading and writing each format, beside Open3D, laspy, pye57 or NumPy.

Both sides read the file that regot wrote, to coordinates in memory, and write the same points.
`python -m benchmarks.formats COUNT [EXTENSION...]`, from scripts/, runs one size.
"""

import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import laspy
import numpy as np
import pye57
from benchmarks.measure import Row, timed

import regot
from regot.compute import libraries
from regot.io.words import write_numbers

CLOUDS = ".ply", ".pcd", ".xyz", ".pts", ".csv", ".las", ".laz", ".e57", ".bin", ".npy", ".ptx"
MESHES = ".obj", ".off", ".stl", ".glb"
DECIMAL = ".xyz", ".pts", ".csv", ".las", ".laz", ".ptx", ".obj", ".off"  # These get millimetres.


class Peer(NamedTuple):
    name: str
    read: Callable[[Path], Any]
    write: Callable[[Path], Any] | None


def rows(quick: bool) -> Iterator[Row]:
    for count in (10_000,) if quick else (10_000, 2_000_000):
        yield from _rows(count, (*CLOUDS, *MESHES))


def _rows(count: int, extensions: tuple[str, ...]) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.normal(scale=0.05, size=(count, 3)), axis=0)  # Near in turn, as scans are.
    for extension in extensions:
        points = walk.round(3) if extension in DECIMAL else walk.astype(np.float32)
        soup = np.arange(count + -count % 3).reshape(-1, 3) % count  # As STL holds triangles.
        faces = soup if extension in MESHES else None
        with tempfile.TemporaryDirectory() as folder:
            yield from _format(regot.Cloud(points, faces=faces), Path(folder), extension)


def _format(cloud: regot.Cloud, folder: Path, extension: str) -> Iterator[Row]:
    path, size = folder / f"ours{extension}", f"{len(cloud):,} points"
    peer, repeats = _peer(cloud, extension), 3 if len(cloud) > 10**5 else 30

    def write(writer: Callable[[Path], Any], to: Path) -> float:
        """Each run makes a new file: replacing one times the disk."""
        best = float("inf")
        for _ in range(repeats):
            to.unlink(missing_ok=True)
            if (best := min(best, timed(lambda: writer(to), 1)[1])) > 1:
                break
        return best

    if peer.write is None:
        _write_ptx(path, cloud.points)
    else:
        peer_seconds = write(peer.write, folder / f"theirs{extension}")
        note = _memory(lambda: regot.write(path, cloud), cloud, held=1)
        seconds = write(lambda to: regot.write(to, cloud), path)
        yield Row(f"write {extension}", size, seconds, peer.name, peer_seconds, note)
    found, seconds = timed(lambda: regot.read(path), repeats)
    assert np.abs(found.points[:999] - cloud.points[:999]).max() < 1e-4
    note = _memory(lambda: regot.read(path), found, held=0)
    peer_seconds = timed(lambda: peer.read(path), repeats)[1]
    yield Row(f"read {extension}", size, seconds, peer.name, peer_seconds, note)


def _memory(call: Callable[[], Any], cloud: regot.Cloud, held: int) -> str:
    """The peak that Python and NumPy allocate, with the cloud itself, over the cloud's size."""
    if len(cloud) < 10**6:
        return ""
    arrays = cloud.points, cloud.faces, *cloud.fields.values()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ratio = held + peak / sum(array.nbytes for array in arrays if array is not None)
    return f"peak memory {ratio:.1f}× the cloud"


def _peer(cloud: regot.Cloud, extension: str) -> Peer:
    points, io = cloud.points, libraries.open3d().io
    match extension:
        case ".las" | ".laz":
            return Peer("laspy", lambda p: laspy.read(p).xyz, lambda p: _write_las(p, points))
        case ".e57":
            return Peer("pye57", _read_e57, lambda p: _write_e57(p, points))
        case ".csv":
            return Peer(
                "NumPy",
                lambda p: np.loadtxt(p, delimiter=",", skiprows=1),
                lambda p: np.savetxt(p, points, fmt="%.3f", delimiter=","),
            )
        case ".ptx":
            return Peer("NumPy", lambda p: np.loadtxt(p, skiprows=10), None)
        case ".bin":
            return Peer(
                "NumPy",
                lambda p: np.fromfile(p, "<f4").reshape(-1, 4)[:, :3].astype(float),
                lambda p: np.pad(points.astype("<f4"), [(0, 0), (0, 1)]).tofile(p),
            )
        case ".npy":
            return Peer(
                "NumPy",
                lambda p: np.load(p).astype(float),
                lambda p: np.save(p, points.astype("f4")),
            )
    geometry = cloud.to_open3d()
    if extension == ".stl":
        geometry.compute_triangle_normals()
    if extension in MESHES:
        return Peer("Open3D", io.read_triangle_mesh, lambda p: io.write_triangle_mesh(p, geometry))
    return Peer("Open3D", io.read_point_cloud, lambda p: io.write_point_cloud(p, geometry))


def _write_las(path: Path, points: np.ndarray) -> None:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales = np.full(3, 0.001)
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    las.write(path)


def _read_e57(path: Path) -> Any:
    with pye57.E57(str(path)) as file:
        return file.read_scan(0, ignore_missing_fields=True)


def _write_e57(path: Path, points: np.ndarray) -> None:
    with pye57.E57(str(path), mode="w") as file:
        file.write_scan_raw({f"cartesian{axis}": points[:, i] for i, axis in enumerate("XYZ")})


def _write_ptx(path: Path, points: np.ndarray) -> None:
    with path.open("wb") as stream:
        stream.write(f"1\n{len(points)}\n0 0 0\n".encode())
        for matrix in (np.eye(3), np.eye(4), *np.array_split(points, len(points) // 10_000)):
            write_numbers(stream, list(matrix.T))


if __name__ == "__main__":
    for row in _rows(int(sys.argv[1]), tuple(sys.argv[2:]) or (*CLOUDS, *MESHES)):
        speed = (row.peer_seconds or 0) / row.seconds
        print(f"{row.job:11}{row.seconds:9.4f} s {speed:6.1f}× {row.peer:7}{row.note}", flush=True)
