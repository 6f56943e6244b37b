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
    edge_normals: np.ndarray  # (e, 4) the last column is 1 on the rim of an open surface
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
    triangles, corners = mesh.points[mesh.faces], _welded(mesh.points)[mesh.faces]
    starts, ends = corners.ravel(), np.roll(corners, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * len(mesh) + np.maximum(starts, ends)
    _, edges, uses = np.unique(keys, return_inverse=True, return_counts=True)
    areas = twice_areas(triangles)
    signs = _windings(edges, uses, starts < ends, np.linalg.norm(areas, axis=1))

    # Over a closed surface Σ area·normal is 0, and Σ area·normal·centreᵀ is the volume times I.
    areas *= signs[:, None]
    centres = triangles.mean(axis=1)
    moments = np.einsum("ij,ik->jk", areas, centres - centres.mean(axis=0))
    volume = np.trace(moments) / 3
    leak = max(
        np.abs(moments - volume * np.eye(3)).max() / (abs(volume) + 1e-300),
        np.linalg.norm(areas.sum(axis=0)) / np.abs(areas).sum(),
    )
    normals = face_normals(mesh) * (signs * (-1 if volume < 0 and leak < SOLID else 1))[:, None]

    sides = np.roll(triangles, -1, axis=1) - triangles
    sides /= np.linalg.norm(sides, axis=2, keepdims=True)
    angles = np.arccos(-np.einsum("ijk,ijk->ij", sides, np.roll(sides, 1, axis=1)).clip(-1, 1))
    rim = (uses[edges] == 1) * float(leak > WATERTIGHT)
    each = np.repeat(normals, 3, axis=0).T
    return Sides(
        normals,
        edges.reshape(-1, 3),
        np.column_stack([np.bincount(edges, values) for values in (*each, rim)]),
        corners,
        np.column_stack([np.bincount(starts, values) for values in (*each * angles.ravel(), rim)]),
    )


def _welded(points: np.ndarray) -> np.ndarray:
    """For each point, a number that it shares with its copies."""
    order, numbers = np.lexsort(points.T), np.zeros(len(points), np.int64)
    ranked = points.take(order, axis=0)
    numbers[order[1:]] = np.cumsum((ranked[1:] != ranked[:-1]).any(axis=1))
    return numbers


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
