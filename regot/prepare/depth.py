"""What a 3-D scan's sensor saw in each direction: a depth image on the faces of a cube."""

from typing import NamedTuple

import numpy as np

from regot.compute.jit import inline, kernel, read_only
from regot.prepare.field import field_of
from regot.prepare.sight import BEHIND, FREE, OPEN, OUTSIDE, UNSEEN

CELL = 0.7  # In voxels, at the range within which three quarters of the points lie.
CORE = 0.4  # In voxels: the part of a disc that is surely solid. The rest only closes gaps.
BESIDE = 0.3  # Of the margin in range: the margin to either side.
MOST_CELLS = 150_000
EDGE = 1.05  # A face reaches a little past its own share, so that a look-up needs no other.
FAR_SHARE = 0.9  # Of the longest range: beyond it, a missing return means nothing.


class DepthImage(NamedTuple):
    sensor: np.ndarray
    axes: np.ndarray  # (3, 3) rows: those of the cube, and the principal ones of the directions.
    field: np.ndarray  # (k, 4) in those axes: a way, and how far along it any unit ray goes.
    reach: float
    side: float  # Cells to one unit of a face.
    windows: np.ndarray  # (6, 5) of each face: first column and row, width, height, first cell.
    depths: np.ndarray  # Along the face's axis; inf where nothing came back.

    @classmethod
    def of(
        cls,
        sensor: np.ndarray,
        points: np.ndarray,
        normals: np.ndarray,
        radii: np.ndarray,
        voxel: float,
    ) -> "DepthImage":
        """Draw each point as a disc. One with a normal of 0 faces the sensor."""
        some = points[:: -(-len(points) // 1500)] - sensor
        ranges = np.sqrt(np.einsum("ij,ij->i", some, some)).clip(1e-9)
        rays = some / ranges[:, None]
        axes = np.ascontiguousarray(np.linalg.eigh(np.einsum("ni,nj->ij", rays, rays))[1].T)
        rays, ranges = axes @ rays.T, np.sort(ranges)
        local = (points - sensor) @ axes.T
        bounds = np.zeros((6, 4))
        _bound(local, bounds)
        spans = (bounds[:, 2:] - bounds[:, :2]).clip(0)
        side = ranges[3 * len(ranges) // 4] / (CELL * voxel)
        side = min(side, (MOST_CELLS / (spans + 1e-3).prod(axis=1).sum()) ** 0.5)
        windows = np.zeros((6, 5), np.int64)
        windows[:, :2] = np.floor(bounds[:, :2] * side) - 1
        windows[:, 2:4] = np.where(spans > 0, spans * side + 4, 0)
        ends = np.cumsum(windows[:, 2] * windows[:, 3])
        windows[1:, 4] = ends[:-1]
        cores, rims = np.full((2, ends[-1]), np.inf, np.float32)
        _draw(local, normals @ axes.T, radii, CORE * voxel, side, windows, cores, rims)
        depths = np.where(cores < np.inf, cores, rims)
        return cls(sensor, axes, field_of(rays), FAR_SHARE * ranges[-1], side, windows, depths)

    def view(self, points: np.ndarray, margin: float) -> np.ndarray:
        views = np.empty(len(points), np.int8)
        _look(read_only(points), margin, *self, views)
        return views


@inline
def _on_face(face: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The coordinates, with the face's own axis last and pointing out."""
    sign = 1.0 - 2.0 * (face & 1)
    return (y, z, sign * x) if face < 2 else (z, x, sign * y) if face < 4 else (x, y, sign * z)


@kernel
def _bound(points: np.ndarray, bounds: np.ndarray) -> None:
    """The box that the points fill on each face."""
    for face in range(6):
        u0 = v0 = EDGE
        u1 = v1 = -EDGE
        for i in range(len(points)):
            x, y, z = _on_face(face, points[i, 0], points[i, 1], points[i, 2])
            if abs(x) < EDGE * z and abs(y) < EDGE * z:
                u0, u1, v0, v1 = min(u0, x / z), max(u1, x / z), min(v0, y / z), max(v1, y / z)
        bounds[face, 0], bounds[face, 1], bounds[face, 2], bounds[face, 3] = u0, v0, u1, v1


@kernel
def _draw(
    points: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    core: float,
    side: float,
    windows: np.ndarray,
    cores: np.ndarray,
    rims: np.ndarray,
) -> None:
    for face in range(6):
        left, top = windows[face, 0], windows[face, 1]
        width, height, first = windows[face, 2], windows[face, 3], windows[face, 4]
        for i in range(len(points) if width else 0):
            x, y, z = _on_face(face, points[i, 0], points[i, 1], points[i, 2])
            radius = radii[i]
            if z < 2 * radius or max(abs(x), abs(y)) > EDGE * z + 2 * radius:
                continue
            a, b, c = _on_face(face, normals[i, 0], normals[i, 1], normals[i, 2])
            u, v = x / z, y / z
            # The disc's extent along (1, 0, −u) and (0, 1, −v).
            du = radius / z * np.sqrt(abs(1 + u * u - (a - c * u) * (a - c * u)))
            dv = radius / z * np.sqrt(abs(1 + v * v - (b - c * v) * (b - c * v)))
            if a == 0 and b == 0 and c == 0:
                a, b, c = x, y, z
            offset = a * x + b * y + c * z
            low, high = int((u - du) * side - left + 0.5), int((u + du) * side - left + 0.5)
            start, stop = int((v - dv) * side - top + 0.5), int((v + dv) * side - top + 0.5)
            for row in range(max(start, 0), min(stop, height)):
                q = (row + top + 0.5) / side
                for column in range(max(low, 0), min(high, width)):
                    p, cell = (column + left + 0.5) / side, np.uint64(first + row * width + column)
                    t = offset / (a * p + b * q + c)
                    square = (t * p - x) * (t * p - x) + (t * q - y) * (t * q - y) + (t - z) ** 2
                    cores[cell] = min(cores[cell], t if square < core * core else np.inf)
                    rims[cell] = min(rims[cell], t if square < radius * radius else np.inf)
            column, row = int(u * side - left + 1) - 1, int(v * side - top + 1) - 1
            if 0 <= column < width and 0 <= row < height:  # A disc may be thinner than a cell.
                cell = np.uint64(first + row * width + column)
                cores[cell] = min(cores[cell], z)


@kernel
def _look(
    points: np.ndarray,
    margin: float,
    sensor: np.ndarray,
    axes: np.ndarray,
    field: np.ndarray,
    reach: float,
    side: float,
    windows: np.ndarray,
    depths: np.ndarray,
    views: np.ndarray,
) -> None:
    """Compare each point with the cells around its direction."""
    for i in range(len(points)):
        a, b, c = points[i, 0] - sensor[0], points[i, 1] - sensor[1], points[i, 2] - sensor[2]
        x = axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c
        y = axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c
        z = axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c
        length = np.sqrt(x * x + y * y + z * z) + 1e-30
        watched = True  # Discs reach past the edge of the field, where no beam went.
        for k in range(len(field)):
            watched &= field[k, 0] * x + field[k, 1] * y + field[k, 2] * z < field[k, 3] * length
        most = max(abs(x), abs(y), abs(z))
        face = int(x < 0) if abs(x) == most else 2 + (y < 0) if abs(y) == most else 4 + (z < 0)
        x, y, z = _on_face(face, x, y, z)
        u = x / (z + 1e-30) * side - windows[face, 0] - 0.5
        v = y / (z + 1e-30) * side - windows[face, 1] - 0.5
        width, height, first = windows[face, 2], windows[face, 3], windows[face, 4]
        slack, nearest, farthest = margin * z / length, np.inf, np.inf
        if 0 <= u < width - 1 and 0 <= v < height - 1:
            cell = first + int(v) * width + int(u)
            around = depths[cell], depths[cell + 1], depths[cell + width], depths[cell + width + 1]
            nearest, farthest = min(around), max(around)
            if nearest > z + slack:  # A point may be off by a little: look around it too.
                span = min(BESIDE * margin * side * length / (z * z), 6.0)
                for row in range(max(int(v - span), 0), min(int(v + span) + 2, height)):
                    for column in range(max(int(u - span), 0), min(int(u + span) + 2, width)):
                        depth = depths[first + row * width + column]
                        nearest, farthest = min(nearest, depth), max(farthest, depth)
        if farthest < z - slack:
            views[i] = BEHIND
        elif watched and nearest > z + slack and farthest < np.inf:
            views[i] = FREE
        elif watched and length < reach:
            views[i] = OPEN if nearest > z + slack else UNSEEN
        else:
            views[i] = OUTSIDE
