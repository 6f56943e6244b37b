"""Polygons and strips as triangles."""

from collections.abc import Sequence

import numpy as np

from regot.io.files import FormatError

MAX_CONCAVE_CORNERS = 5000  # Clipping ears is quadratic, and takes about a second for this many.
Outlines = tuple[np.ndarray, np.ndarray]  # The corners of polygons end to end, and their sizes.


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def outlines(corners: np.ndarray, sizes: np.ndarray) -> Outlines:
    """Polygons in little memory, to keep until the vertices are known."""
    compact = corners.astype(np.int32)
    if (compact != corners).any():
        raise FormatError("a face names a vertex by something that is not its number")
    return compact, sizes.astype(np.int32)


def joined_triangles(pieces: Sequence[Outlines], points: np.ndarray) -> np.ndarray:
    """The triangles of all the polygons. A point or a line gives none."""
    ends = np.cumsum([0, *(np.maximum(sizes - 2, 0).sum() for _, sizes in pieces)])
    faces = np.empty((ends[-1], 3), np.int64)
    for (corners, sizes), start, stop in zip(pieces, ends, ends[1:], strict=False):
        faces[start:stop] = _triangles(corners, sizes, points)
    return faces


def _triangles(corners: np.ndarray, sizes: np.ndarray, points: np.ndarray) -> np.ndarray:
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(points):
        raise FormatError(f"a face names a vertex that is not among its {len(points):,}")
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts, counts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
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
        fans[firsts[i] : firsts[i] + counts[i]] = ring[_ears(points[ring], normals[i])]
    return fans


def _ears(corners: np.ndarray, normal: np.ndarray) -> list[list[int]]:
    if len(corners) > MAX_CONCAVE_CORNERS:
        raise FormatError(
            f"has a concave face of {len(corners):,} corners", "export it as triangles"
        )
    axis = int(np.abs(normal).argmax())
    x, y = (corners - corners[0])[:, [(axis + 1) % 3, (axis + 2) % 3]].T
    flat = x + 1j * y * np.sign(normal[axis])  # Anticlockwise.
    ring, ears, at, misses = list(range(len(flat))), [], 0, 0
    while len(ring) > 2:
        ear = [ring[(at + step) % len(ring)] for step in (-1, 0, 1)]
        a, b, c = flat[ear]
        free = ((b - a).conjugate() * (c - a)).imag > 0
        if free:
            inside = (flat != a) & (flat != b) & (flat != c)
            for p, q in ((a, b), (b, c), (c, a)):
                inside &= ((q - p).conjugate() * (flat - p)).imag >= 0
            free = not inside.any()
        if free or misses > len(ring):  # A polygon that crosses itself may have no ear.
            ears.append(ear)
            flat[ring.pop(at % len(ring))] = np.nan
            misses *= not free
        else:
            at, misses = (at + 1) % len(ring), misses + 1
    return ears


def strip_triangles(corners: np.ndarray) -> np.ndarray:
    """The triangles of strips, which −1 separates."""
    corners = corners.astype(np.int64)
    faces = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    place = np.arange(len(faces))
    flipped = (place - np.maximum.accumulate(np.where(faces[:, 0] < 0, place, -1))) % 2 == 0
    faces[flipped] = faces[flipped][:, [1, 0, 2]]
    return faces[(faces >= 0).all(axis=1) & (faces != np.roll(faces, 1, axis=1)).all(axis=1)]
