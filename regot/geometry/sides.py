"""Which side of a mesh a point is on, by the angle-weighted normals of edges and corners."""

from typing import NamedTuple

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel, read_only
from regot.compute.threads import in_chunks
from regot.geometry.cloud import Cloud
from regot.geometry.mesh import closest_on, face_normals, twice_areas

CHUNK = 1 << 15
WATERTIGHT = 1e-3  # How nearly a closed surface obeys the divergence theorem, cracks and all.
SOLID = 0.1  # The same, for one that has an inside although it has holes.
ON_CORNER = 1e-6  # In the working frame: the rounding of the closest spot.


class Sides(NamedTuple):
    """Vertices at one place are one, as an STL does not say."""

    normals: np.ndarray  # (m, 3) of the faces, outwards
    edges: np.ndarray  # (m, 3) for the edge from each corner to the next, its row of `edge_normals`
    edge_normals: np.ndarray  # (e, 4) the last column is above 0 on the rim of an open surface
    corners: np.ndarray  # (m, 3) rows of `corner_normals`
    corner_normals: np.ndarray  # (v, 4) likewise


def signed_distances(mesh: Cloud, points: np.ndarray) -> np.ndarray:
    """Positive outside, or in front of an open surface. NaN for a point beyond its rim.

    It is fastest if neighbours follow one another.
    """
    faces, spots = closest_on(mesh, points)
    signed = np.empty(len(points))
    inputs = read_only(points), faces, spots, mesh.points, mesh.faces, *sides_of(mesh)
    in_chunks(_sign, len(points), CHUNK, *inputs, signed)
    return signed


@derived
def sides_of(mesh: Cloud) -> Sides:
    assert mesh.faces is not None
    corners = _numbered((mesh.points + 0.0).view(np.int64))[mesh.faces]  # −0 + 0 is 0.
    starts, ends = corners.ravel(), np.roll(corners, -1, axis=1).ravel()
    edges = _numbered((np.minimum(starts, ends) * len(mesh) + np.maximum(starts, ends))[:, None])
    uses, triangles = np.bincount(edges), mesh.points.take(mesh.faces, axis=0)
    areas = np.einsum("ij,ij->i", twice_areas(triangles), face_normals(mesh))
    normals = face_normals(mesh) * _windings(edges, uses, starts < ends, areas)[:, None]

    # Over a closed surface Σ area·normal is 0, and Σ area·normal·centreᵀ is the volume times I.
    places = np.ones((4, len(areas)))
    places[:3] = (triangles[:, 0] + triangles[:, 1] + triangles[:, 2]).T / 3
    places[:3] -= places[:3].mean(axis=1, keepdims=True)
    moments = np.einsum("ji,ki->jk", np.ascontiguousarray(normals.T) * areas, places)
    volume = np.trace(moments) / 3
    leak = max(
        np.abs(moments[:, :3] - volume * np.eye(3)).max() / max(abs(volume), 1e-100),
        np.linalg.norm(moments[:, 3]) / areas.sum(),
    )
    if volume < 0 and leak < SOLID:
        normals = -normals
    edge_normals, corner_normals = np.zeros((len(uses), 4)), np.zeros((len(mesh), 4))
    edge_normals[:, 3] = (uses == 1) & (leak > WATERTIGHT)
    sides = Sides(normals, edges.reshape(-1, 3), edge_normals, corners, corner_normals)
    _add_normals(mesh.points, mesh.faces, *sides)
    return sides


def _numbered(keys: np.ndarray) -> np.ndarray:
    """For each row, a number that it shares with its copies. `np.unique` would sort them."""
    numbers = np.empty(len(keys), np.int64)
    _number(read_only(keys, np.int64), np.full(1 << (2 * len(keys)).bit_length(), -1), numbers)
    return numbers


@kernel
def _number(keys: np.ndarray, table: np.ndarray, numbers: np.ndarray) -> None:
    mask, count = np.uint64(len(table) - 1), 0
    for i in range(len(keys)):
        slot = np.uint64(0)
        for k in range(keys.shape[1]):
            slot = (slot ^ np.uint64(keys[i, k])) * np.uint64(0x9E3779B97F4A7C15)
            slot ^= slot >> np.uint64(32)
        while True:
            slot = (slot + np.uint64(1)) & mask
            if table[slot] < 0:
                table[slot], numbers[i], count = i, count, count + 1
                break
            same = True
            for k in range(keys.shape[1]):
                same &= keys[table[slot], k] == keys[i, k]
            if same:
                numbers[i] = numbers[table[slot]]
                break


def _windings(
    edges: np.ndarray, uses: np.ndarray, rising: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """−1 for each face that is wound against most of the sheet that it belongs to, else 1."""
    count = len(areas)
    if (np.bincount(edges, rising)[uses == 2] == 1).all():
        return np.ones(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Each face is two nodes, as it is and reversed. Neighbours run along their edge opposite ways.
    shared = np.flatnonzero(uses[edges] == 2)
    one, other = shared[np.argsort(edges[shared], kind="stable")].reshape(-1, 2).T
    against = count * (rising[one] == rising[other])
    rows = np.concatenate([one // 3, one // 3 + count])
    columns = np.concatenate([other // 3 + against, other // 3 + count - against])
    graph = coo_array((np.ones(len(rows)), (rows, columns)), (2 * count, 2 * count))
    sheets = connected_components(graph, directed=False)[1]
    support = np.bincount(sheets[:count], areas, 2 * count) + 1e-30 * np.arange(2 * count)
    return np.where(support[sheets[:count]] >= support[sheets[count:]], 1.0, -1.0)


@inline
def _less(a: np.ndarray, i: int, b: np.ndarray, j: int) -> tuple[float, float, float]:
    return a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]


@inline
def _along(v: tuple[float, float, float], table: np.ndarray, row: int) -> float:
    return v[0] * table[row, 0] + v[1] * table[row, 1] + v[2] * table[row, 2]


@inline
def _dot(a: tuple[float, float, float], b: tuple[float, float, float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _add_normals(
    vertices: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray,
    edges: np.ndarray,
    edge_normals: np.ndarray,
    corners: np.ndarray,
    corner_normals: np.ndarray,
) -> None:
    for face in range(len(faces)):
        for k in range(3):
            after, before = (k + 1) % 3, (k + 2) % 3
            a = _less(vertices, faces[face, after], vertices, faces[face, k])
            b = _less(vertices, faces[face, before], vertices, faces[face, k])
            cos = _dot(a, b) / np.sqrt(_dot(a, a) * _dot(b, b))
            angle = np.arccos(cos) if abs(cos) < 1 else 0.0 if cos > 0 else np.pi
            for axis in range(3):
                edge_normals[edges[face, k], axis] += normals[face, axis]
                corner_normals[corners[face, k], axis] += angle * normals[face, axis]
            rim = edge_normals[edges[face, k], 3] + edge_normals[edges[face, before], 3]
            corner_normals[corners[face, k], 3] += rim


@kernel
def _sign(
    start: int,
    stop: int,
    points: np.ndarray,
    nearest: np.ndarray,
    spots: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray,
    edges: np.ndarray,
    edge_normals: np.ndarray,
    corners: np.ndarray,
    corner_normals: np.ndarray,
    signed: np.ndarray,
) -> None:
    for i in range(start, stop):
        face, gap = nearest[i], _less(points, i, spots, i)
        height = _along(_less(points, i, vertices, faces[face, 0]), normals, face)
        square, across = _dot(gap, gap), _along(gap, normals, face)
        signed[i] = height
        if square - across * across <= 1e-6 * square + ON_CORNER * ON_CORNER:
            continue
        least, side, rim = np.inf, 0.0, 0.0
        for k in range(3):  # The spot is on a corner, or else on the nearest edge.
            offset = _less(spots, i, vertices, faces[face, k])
            if _dot(offset, offset) < ON_CORNER * ON_CORNER:
                side = _along(gap, corner_normals, corners[face, k])
                rim = corner_normals[corners[face, k], 3]
                break
            edge = _less(vertices, faces[face, (k + 1) % 3], vertices, faces[face, k])
            off = _dot(offset, offset) - _dot(offset, edge) * _dot(offset, edge) / _dot(edge, edge)
            if off < least:
                least, side = off, _along(gap, edge_normals, edges[face, k])
                rim = edge_normals[edges[face, k], 3]
        if rim == 0:
            signed[i] = np.sqrt(square) if side >= 0 else -np.sqrt(square)
        elif square > 2 * across * across:
            signed[i] = np.nan
