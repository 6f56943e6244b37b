"""A mesh as a surface: samples of it, and the closest point on it."""

import numpy as np

from regot.compute.derived import derived
from regot.compute.jit import inline, kernel, read_only
from regot.compute.lanes import WIDTH, Lanes, label, least, load, most, pick, spread, store
from regot.compute.threads import in_chunks
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import CHUNK, DEPTH, FAR, build_tree, clipped, next_leaf

Vectors = tuple[Lanes, Lanes, Lanes]


def twice_areas(corners: np.ndarray) -> np.ndarray:
    """(m, 3) normals of (m, 3, d) triangles, each as long as twice its triangle's area."""
    edges = np.zeros((2, 3, len(corners)))  # NumPy is slow along an axis of three.
    for axis in range(corners.shape[2]):
        np.subtract(corners[:, 1:, axis].T, corners[:, 0, axis], out=edges[:, axis])
    (a, b, c), (x, y, z) = edges
    return np.column_stack([b * z - c * y, c * x - a * z, a * y - b * x])


@derived
def face_normals(mesh: Cloud) -> np.ndarray:
    assert mesh.faces is not None
    normals = twice_areas(mesh.points.take(mesh.faces, axis=0))
    return normals / np.sqrt(np.einsum("ij,ij->i", normals, normals)).clip(1e-300)[:, None]


def sample_surface(
    points: np.ndarray,
    faces: np.ndarray,
    count: int,
    rng: np.random.Generator,
    values: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """`count` points spread evenly over the triangles, and their normals.

    `values`, one a vertex, are interpolated into a last column of the points.
    """
    corners = (points if values is None else np.column_stack([points, values]))[faces]
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    normals = twice_areas(corners[:, :, : points.shape[1]])
    areas = np.linalg.norm(normals, axis=1)
    if not areas.sum() > 0:
        raise RegotError("the mesh's faces have no area; repair it, or give its vertices alone")
    totals = np.cumsum(areas)
    chosen = np.searchsorted(
        totals, (np.arange(count) + rng.uniform(1e-6, 1 - 1e-6, count)) / count * totals[-1]
    )
    a, b, c = corners[chosen].transpose(1, 0, 2)
    u, v = np.sqrt(rng.random((count, 1))), rng.random((count, 1))
    return a + u * ((1 - v) * (b - a) + v * (c - a)), normals[chosen] / areas[chosen, None]


def closest_on(
    mesh: Cloud, points: np.ndarray, reach: float = FAR
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the nearest face of a 3-D mesh and the spot on it; `FAR` beyond `reach`."""
    order, *hierarchy = _hierarchy(mesh)
    slots, spots = np.zeros(len(points), np.int64), np.full(points.shape, FAR)
    inputs = read_only(points), min(reach, FAR), *hierarchy
    in_chunks(_closest, len(points), CHUNK // 4, *inputs, slots, spots)
    return order[slots], spots


@derived
def _hierarchy(mesh: Cloud) -> tuple[np.ndarray, ...]:
    """A k-d tree of the faces' centres, its boxes grown to hold the faces whole."""
    assert mesh.faces is not None
    a, b, c = (mesh.points.take(corner, axis=0) for corner in mesh.faces.T)
    tree = build_tree((a + b + c) / 3)
    triangles = np.hstack([a, b, c, face_normals(mesh)], dtype=np.float32).take(tree.order, axis=0)
    triangles = triangles.reshape(-1, 4, 3)
    _grow_boxes(triangles, tree.boxes, tree.links)
    return tree.order, triangles, tree.boxes, tree.links


@kernel
def _grow_boxes(triangles: np.ndarray, boxes: np.ndarray, links: np.ndarray) -> None:
    for node in range(len(links) - 1, -1, -1):  # Children come after their parents.
        start, stop, child = links[node, 0], links[node, 1], links[node, 2]
        for axis in range(3):
            low, high = boxes[node, axis], boxes[node, 3 + axis]
            if child:
                low = min(boxes[child, axis], boxes[child + 1, axis])
                high = max(boxes[child, 3 + axis], boxes[child + 1, 3 + axis])
            else:
                for j in range(start, stop):
                    for corner in range(3):
                        value = triangles[j, corner, axis]
                        low, high = min(low, value), max(high, value)
            boxes[node, axis], boxes[node, 3 + axis] = low, high


@inline
def _edge(
    x: Lanes, y: Lanes, z: Lanes, face: np.ndarray, j: int, a: int, b: int
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """From the edge a→b to the points: the vector, its square, and the side (< 0 is outside)."""
    ex, ey, ez = (
        face[j, b, 0] - face[j, a, 0],
        face[j, b, 1] - face[j, a, 1],
        face[j, b, 2] - face[j, a, 2],
    )
    nx, ny, nz = face[j, 3, 0], face[j, 3, 1], face[j, 3, 2]
    x, y, z = x - face[j, a, 0], y - face[j, a, 1], z - face[j, a, 2]
    side = x * (ny * ez - nz * ey) + y * (nz * ex - nx * ez) + z * (nx * ey - ny * ex)
    t = least(most((x * ex + y * ey + z * ez) * (1 / (ex * ex + ey * ey + ez * ez + 1e-30)), 0), 1)
    x, y, z = x - t * ex, y - t * ey, z - t * ez
    return x, y, z, x * x + y * y + z * z, side


@kernel
def _closest(
    start: int,
    stop: int,
    points: np.ndarray,
    reach: float,
    faces: np.ndarray,
    boxes: np.ndarray,
    links: np.ndarray,
    slots: np.ndarray,
    spots: np.ndarray,
) -> None:
    packet, found = np.empty((3, WIDTH), np.float32), np.empty((1, WIDTH), np.int32)
    stack = np.empty(DEPTH, np.int32)
    for first in range(start, stop, WIDTH):
        size = WIDTH if first + WIDTH < stop else stop - first
        for lane in range(WIDTH):
            for axis in range(3):
                packet[axis, lane] = clipped(points[first + (lane if lane < size else 0), axis])
        x, y, z = load(packet, 0, 0), load(packet, 1, 0), load(packet, 2, 0)
        best, index = spread(reach * reach), label(-1)
        gx = gy = gz = spread(0)
        stack[0], top = 0, 1
        while top:
            low, high, top = next_leaf(boxes, links, stack, top, packet, best)
            for j in range(low, high):
                inside = spread(1)
                for corner in range(3):
                    dx, dy, dz, square, side = _edge(x, y, z, faces, j, corner, (corner + 1) % 3)
                    inside, better = least(inside, side), square < best
                    gx, gy, gz = pick(better, dx, gx), pick(better, dy, gy), pick(better, dz, gz)
                    best, index = least(square, best), pick(better, label(j), index)
                nx, ny, nz = faces[j, 3, 0], faces[j, 3, 1], faces[j, 3, 2]
                h = (
                    (x - faces[j, 0, 0]) * nx
                    + (y - faces[j, 0, 1]) * ny
                    + (z - faces[j, 0, 2]) * nz
                )
                better = (inside > 0) & (h * h < best)
                gx, gy, gz = (
                    pick(better, h * nx, gx),
                    pick(better, h * ny, gy),
                    pick(better, h * nz, gz),
                )
                best, index = pick(better, h * h, best), pick(better, label(j), index)
        store(packet, 0, 0, gx)
        store(packet, 1, 0, gy)
        store(packet, 2, 0, gz)
        store(found, 0, 0, index)
        for lane in range(size):
            if found[0, lane] >= 0:
                slots[first + lane] = found[0, lane]
                for axis in range(3):
                    spots[first + lane, axis] = points[first + lane, axis] - packet[axis, lane]
