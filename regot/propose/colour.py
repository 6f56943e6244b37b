"""Poses from the pattern on a surface. On a plane it is a picture, and every turn and shift of one
picture over another can be scored at once, by Fourier transform."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from regot.geometry.kdtree import nearest, order_of
from regot.geometry.poses import compose, invert, move
from regot.geometry.texture import Texture
from regot.prepare.level import evenly

PLANE_TRIALS, PLANE_POINTS = 64, 2000
ON_PLANE = 0.8, 3.0  # The least cosine of a point's normal, and its greatest height in cells.
WIDEST = 320  # Pixels across both pictures. It bounds the time; beyond it, detail is lost.
RIM_STEP = 2.0  # In pixels: how far each turn moves a typical point from the last.
FEWEST_PIXELS = 0.1  # Of the smaller picture. Fewer in common are not scored as if they were more.
PEAKS, APART = 4, 3  # Kept at each turn, and the pixels between them.
SLID_POINTS = 300
MOST_SLIDES = {1: 1000, 2: 100}  # Steps along each free motion, by how many are free.


class Picture(NamedTuple):
    """The part of a texture that lies in its largest plane."""

    plane_to_scan: np.ndarray
    places: np.ndarray  # (n, 2)
    contrast: np.ndarray
    share: float  # Of the texture's points.

    @classmethod
    def of(cls, texture: Texture) -> "Picture":
        points, normals = texture.cloud.points, texture.patches.normals
        some = evenly(np.arange(len(points)), PLANE_POINTS)
        seeds = evenly(some, PLANE_TRIALS)

        def lying(rows: np.ndarray | slice, origins: np.ndarray, ups: np.ndarray) -> np.ndarray:
            heights = points[rows] @ ups.T - np.einsum("ij,ij->i", origins, ups)
            facing = np.abs(normals[rows] @ ups.T) > ON_PLANE[0]
            return facing & (np.abs(heights) < ON_PLANE[1] * texture.cell)

        best = seeds[lying(some, points[seeds], normals[seeds]).sum(axis=0).argmax()]
        origin, up, axes = points[best], normals[best], np.eye(3)
        for _ in range(3):
            on = lying(slice(None), origin[None], up[None])[:, 0]
            on[best] = True
            origin = points[on].mean(axis=0)
            axes = np.linalg.eigh((points[on] - origin).T @ (points[on] - origin))[1][:, ::-1]
            up = axes[:, 2]
        frame = compose(axes * [np.linalg.det(axes), 1, 1], origin)
        return cls(frame, move(points[on], invert(frame))[:, :2], texture.own[0][on], on.mean())


class Overlays:
    """Poses that lay the source's picture on the target's, the best correlated first."""

    def __init__(self, source: Picture, target: Picture, cell: float) -> None:
        from scipy.fft import next_fast_len

        radii = np.linalg.norm(source.places, axis=1)
        reach = np.quantile(radii, 0.995, method="higher")
        low, high = np.quantile(target.places, [0.002, 0.998], axis=0)
        span, self.corner = high - low + 2 * reach, low - reach
        self.pixel = max(cell, float(np.sqrt(span.prod())) / WIDEST)
        self.shape = tuple(next_fast_len(int(each) + 3, True) for each in span / self.pixel)
        inside = ((target.places >= low) & (target.places <= high)).all(axis=1)
        self.fixed = self._spectra(target.places[inside] - self.corner, target.contrast[inside], 3)
        self.places, self.contrast = source.places[radii <= reach], source.contrast[radii <= reach]
        fewest = FEWEST_PIXELS * min(len(self.places), inside.sum()) * (cell / self.pixel) ** 2
        self.fewest = np.float32(max(fewest, 1))
        rim = 2 * np.pi * np.sqrt(np.mean(radii[radii <= reach] ** 2))
        self.turns = max(int(rim / (RIM_STEP * self.pixel)), 8)
        self.into, self.out = invert(source.plane_to_scan), target.plane_to_scan

    def anywhere(self, allowed: Callable[[np.ndarray, float], bool]) -> np.ndarray:
        """At every turn, either way up, of which `allowed(pose, the angle between turns)` holds."""
        from scipy.fft import irfft2

        found, step = list[tuple[float, np.ndarray]](), 2 * np.pi / self.turns
        for side, angle in product((1, -1), step * np.arange(self.turns)):
            cos, sin = np.cos(angle), np.sin(angle)
            turn = np.array([[cos, -sin * side, 0], [sin, cos * side, 0], [0, 0, side]])
            if allowed(self.out @ compose(turn) @ self.into, step):
                moving = self._spectra(self.places @ turn[:2, :2].T, self.contrast, 2)
                products, shared = irfft2(self.fixed[:2] * moving.conj(), self.shape)
                found += self._peaks(products / np.sqrt(np.abs(shared) + self.fewest), turn, PEAKS)
        found.sort(key=lambda each: -each[0])
        return np.array([pose for _, pose in found]).reshape(-1, 4, 4)

    def repeats(self, pose: np.ndarray, count: int) -> np.ndarray:
        """At the turn of `pose`, by plain correlation: a repeat may overlap far less than it."""
        from scipy.fft import irfft2

        turn = (invert(self.out) @ pose @ invert(self.into))[:3, :3]
        moving = self._spectra(self.places @ turn[:2, :2].T, self.contrast, 3).conj()
        spectra = self.fixed[[0, 1, 1, 2]] * moving[[0, 1, 2, 1]]
        products, shared, own, theirs = irfft2(spectra, self.shape)
        scores = np.where(shared > self.fewest, products / np.sqrt(np.abs(own * theirs) + 1e-9), 0)
        return np.array([pose for _, pose in self._peaks(scores, turn, count)])

    def _spectra(self, places: np.ndarray, contrast: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of: the contrast, where there is any, its square. Places wrap round."""
        from scipy.fft import rfft2

        (rows, columns), at = self.shape, np.rint(places / self.pixel).astype(int)
        at = at[:, 0] % rows * columns + at[:, 1] % columns
        counts, sums = (np.bincount(at, each, rows * columns) for each in (None, contrast))
        means = sums / np.maximum(counts, 1)
        layers = np.array([means, counts > 0, means**2][:count], np.float32)
        return rfft2(layers.reshape(count, rows, columns))

    def _peaks(
        self, scores: np.ndarray, turn: np.ndarray, count: int
    ) -> Iterator[tuple[float, np.ndarray]]:
        for _ in range(count):
            i, j = divmod(int(scores.argmax()), self.shape[1])
            shift = np.append(np.array([i, j]) * self.pixel + self.corner, 0)
            yield scores[i, j], self.out @ compose(turn, shift) @ self.into
            scores[max(i - APART, 0) : i + APART + 1, max(j - APART, 0) : j + APART + 1] = -np.inf


def slides(source: Texture, target: Texture, pose: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Poses on a grid along the `free` twists, each of which moves the source by 1, the best
    correlated first. This is the search on a pipe, in a tunnel or along a corridor."""
    from scipy.linalg import expm

    rows = evenly(order_of(source.cloud), SLID_POINTS)
    points, own = move(source.cloud.points[rows], pose), source.own[0][rows]
    radius = max(np.sqrt(each.var(axis=0).sum()) for each in (points, target.cloud.points))
    count = min(int(2 * np.pi * radius / (RIM_STEP * target.cell)), MOST_SLIDES[free.shape[1]])
    steps = np.linspace(-np.pi * radius, np.pi * radius, count | 1)
    poses = pose[None]
    for twist in _screws(free).T:
        rates = np.zeros((4, 4))
        rates[:3, :3], rates[:3, 3] = np.cross(np.eye(3), twist[:3]), twist[3:6]
        lengths = steps[np.abs(steps) * np.linalg.norm(twist[:3]) <= np.pi]  # One whole turn.
        poses = (expm(lengths[:, None, None] * rates)[:, None] @ poses).reshape(-1, 4, 4)
    # Each point's places come together, so that those searched at once are neighbours.
    places = np.einsum("pab,nb->npa", poses[:, :3, :3], source.cloud.points[rows]) + poses[:, :3, 3]
    found, gaps = nearest(places.reshape(-1, 3), np.eye(4), target.cloud, 2 * target.cell)
    over = (np.einsum("ij,ij->i", gaps, gaps) < (2 * target.cell) ** 2).reshape(len(rows), -1)
    products = own @ (over * target.own[0][found].reshape(over.shape))
    return poses[np.argsort(-products / np.sqrt(over.sum(axis=0) + FEWEST_PIXELS * len(rows)))]


def _screws(free: np.ndarray) -> np.ndarray:
    """The same motions, with all that they turn gathered in the first."""
    return free @ np.linalg.svd(free[:3])[2].T
