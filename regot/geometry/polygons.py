"""Polygons and strips as triangles."""

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def polygon_triangles(corners: np.ndarray, sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The triangles of polygons whose `corners` lie end to end. A point or a line gives none."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes.astype(int) - 2, 0)
    second = ranges(starts + 1, counts)
    fans = corners[np.column_stack([np.repeat(starts, counts), second, second + 1])]
    if points.shape[1] != 3 or not len(fans):
        return fans

    # A fan covers its polygon unless one of its triangles faces the other way.
    a, b, c = points[fans.T]
    areas = np.cross(b - a, c - a)
    polygon, firsts = np.repeat(np.arange(len(sizes)), counts), np.cumsum(counts) - counts
    normals = np.column_stack([np.bincount(polygon, area, len(sizes)) for area in areas.T])
    facing = (areas * normals[polygon]).sum(axis=1) / (normals[polygon] ** 2).sum(axis=1)
    concave = np.unique(polygon[facing < -1e-9])
    quads = firsts[concave[sizes[concave] == 4]]  # These need only the other diagonal.
    fans[quads, 2], fans[quads + 1, 0] = fans[quads + 1, 2], fans[quads, 1]
    for i in concave[sizes[concave] > 4]:
        ring = corners[starts[i] : starts[i] + sizes[i]]
        ears = ring[_ears(points[ring], normals[i])]
        fans[firsts[i] : firsts[i] + counts[i]] = ring[0]  # Corners in a line leave some over.
        fans[firsts[i] : firsts[i] + len(ears)] = ears
    return fans


def _ears(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    axis = int(np.abs(normal).argmax())
    flat = (corners - corners[0])[:, [(axis + 1) % 3, (axis + 2) % 3]] * [1, np.sign(normal[axis])]
    return triangulate_float64(flat.copy(), np.array([len(flat)], "u4")).reshape(-1, 3)


def strip_triangles(corners: np.ndarray) -> np.ndarray:
    """The triangles of strips, which −1 separates."""
    corners = corners.astype(np.int64)
    faces = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    place = np.arange(len(faces))
    flipped = (place - np.maximum.accumulate(np.where(faces[:, 0] < 0, place, -1))) % 2 == 0
    faces[flipped] = faces[flipped][:, [1, 0, 2]]
    return faces[(faces >= 0).all(axis=1) & (faces != np.roll(faces, 1, axis=1)).all(axis=1)]
