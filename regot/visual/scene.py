"""What there is to draw, whether plotly, the window or the picture draws it.

Graphics work in float32, so everything is placed about an origin near the target.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

import regot
from regot import arguments
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.colour import brightness_of
from regot.geometry.mesh import sample_surface
from regot.geometry.missing import missing_rows
from regot.geometry.normals import patches_of
from regot.geometry.poses import checked_pose, compose, move, scale_of
from regot.io import as_cloud
from regot.visual.summary import symbol

Colour = tuple[int, int, int]
SOURCE, TARGET, UNMATCHED = (255, 150, 30), (60, 150, 245), (205, 208, 214)
PALETTE = SOURCE, TARGET, (50, 190, 130), (225, 110, 185), (160, 130, 250), (200, 195, 60)
RAMP = (45, 50, 150), (30, 140, 190), (70, 195, 140), (245, 215, 60), (220, 55, 40)
DIVERGING = (25, 60, 150), (85, 160, 225), (215, 218, 215), (245, 150, 70), (175, 20, 30)
UNMEASURED = 70, 75, 85
GREYS = 0.05, 0.9  # Of intensity: the brightest still shows on white.
LIGHT = np.array([0.25, 0.55, 0.8])
DARKEST = 0.5  # The brightness of a surface that the light grazes.
NEIGHBOURS = 16
MAX_FACES = 30_000  # About as large in a page as a cloud's sample.
STRAY = 3  # Times the radius that holds 99%: a point beyond would shrink the rest to a dot.
FAR_APART = 3  # Times the two radii: beyond it both clouds would be dots.


@dataclass(frozen=True)
class Layer:
    """Points that are drawn alike: in their own colours, by residual, or in one shaded colour."""

    name: str
    points: np.ndarray  # (n, d)
    normals: np.ndarray  # (n, d)
    colour: Colour
    colours: np.ndarray | None = None  # (n, 3), from 0 to 1
    residuals: np.ndarray | None = None  # (n,)
    limit: float | None = None  # The residuals are signed, and their colours span ± this.
    mesh: Cloud | None = None  # What the points are a sample of, for what can draw faces.

    def moved(self, pose: np.ndarray) -> "Layer":
        normals = self.normals @ pose[:-1, :-1].T / scale_of(pose)
        mesh = self.mesh and Cloud(move(self.mesh.points, pose), faces=self.mesh.faces)
        return replace(self, points=move(self.points, pose), normals=normals, mesh=mesh)

    def part(self, rows: np.ndarray, **changes: Any) -> "Layer":
        return replace(
            self, points=self.points[rows], normals=self.normals[rows], mesh=None, **changes
        )

    @property
    def top(self) -> float:
        """The residual at the top of the colour ramp: low enough for the usual ones to differ."""
        assert self.residuals is not None
        if self.limit is not None:
            return self.limit
        median, high = np.percentile(self.residuals, [50, 98])
        return float(min(5 * median, high) or high or 1)

    @property
    def bottom(self) -> float:
        return 0.0 if self.limit is None else -self.limit

    @property
    def ramp(self) -> Sequence[Colour]:
        return RAMP if self.limit is None else DIVERGING

    @property
    def clipped(self) -> tuple[bool, bool]:
        """Whether any residual lies below the colours' range, and above it."""
        assert self.residuals is not None
        return bool(self.residuals.min() < self.bottom), bool(self.residuals.max() > self.top)

    def range_text(self) -> str:
        low, high = self.clipped
        return f"{self.bottom:.3g}{' or less' * low} to {self.top:.3g}{' or more' * high}"

    def brightness(self) -> np.ndarray:
        if self.points.shape[1] == 2:
            return np.full(len(self.points), 0.9)
        return DARKEST + (1 - DARKEST) * np.abs(self.normals @ LIGHT).clip(0, 1)

    def rgb(self) -> np.ndarray:
        """(n, 3), from 0 to 1."""
        if self.residuals is not None:
            return shades(self.ramp, (self.residuals - self.bottom) / (self.top - self.bottom))
        if self.colours is not None:
            return self.colours
        return self.brightness()[:, None] * self.colour / 255


def shades(ramp: Sequence[Colour], shares: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(ramp))
    return np.column_stack([np.interp(shares, stops, part) for part in np.array(ramp).T / 255])


def layer_of(cloud: Cloud, name: str, colour: Colour, max_points: int, own: bool = False) -> Layer:
    """A seeded sample of a cloud, or of a mesh's surface. `own` keeps the file's colours."""
    if cloud.dim not in (2, 3):
        raise RegotError(f"{cloud.name}: is {cloud.dim}-D; only 2-D and 3-D points can be drawn")
    max_points = arguments.whole(max_points, "max_points", 1)
    rng, points, colours, normals = np.random.default_rng(0), cloud.points, None, None
    missing, mesh = missing_rows(cloud), None
    if cloud.faces is not None:
        faces = cloud.faces[~missing[cloud.faces].any(axis=1)]
        points, normals = sample_surface(points, faces, max_points, rng)
        missing = np.zeros(len(points), bool)
        mesh = _simplified(cloud.points, faces) if cloud.dim == 3 else None
    elif own:
        colours = _own_colours(cloud)
    rows = np.flatnonzero(~missing)
    if not len(rows):
        raise RegotError(f"{cloud.name}: has no finite point to draw; check how it was exported")
    if len(rows) > max_points:
        rows = np.sort(rng.choice(rows, max_points, replace=False, shuffle=False))
    centre, radius = ball_of(points[rows])
    rows = rows[np.linalg.norm(points[rows] - centre, axis=1) <= STRAY * radius]
    if normals is None:
        unit = Cloud((points[rows] - centre) / radius)
        normals = patches_of(unit, NEIGHBOURS).normals[:, : cloud.dim]
    else:
        normals = normals[rows, : cloud.dim]
    colours = None if colours is None else colours[rows]
    return Layer(name, points[rows], normals, colour, colours, mesh=mesh)


def _own_colours(cloud: Cloud) -> np.ndarray | None:
    """Its colours, or else its intensity in greys; if they vary."""
    if (colours := cloud.colours()) is not None and (colours != colours[0]).any():
        return colours
    values = brightness_of(cloud, "intensity")
    if values is None or not (known := np.isfinite(values)).any():
        return colours
    low, high = np.percentile(values[known], [1, 99])
    if low == high:
        return colours
    return np.interp(np.where(known, values, low), [low, high], GREYS)[:, None].repeat(3, axis=1)


def _simplified(points: np.ndarray, faces: np.ndarray) -> Cloud:
    """The mesh with its vertices merged on a grid, coarse enough to leave `MAX_FACES`."""
    used, faces = np.unique(faces, return_inverse=True)
    points, faces = points[used], faces.reshape(-1, 3)
    corner, size = points.min(axis=0), np.ptp(points, axis=0).max()
    cells = 2**20 if len(faces) <= MAX_FACES else 256
    while True:
        keys = ((points - corner) * (cells / size)).astype(np.int64) @ [2**42, 2**21, 1]
        _, merged, counts = np.unique(keys, return_inverse=True, return_counts=True)
        kept = merged[faces]
        kept = kept[(kept != np.roll(kept, 1, axis=1)).all(axis=1)]
        if len(kept) <= MAX_FACES:
            sums = np.column_stack([np.bincount(merged, axis) for axis in (points - corner).T])
            return Cloud(corner + sums / counts[:, None], faces=kept)
        cells = int(cells * min(0.9, (MAX_FACES / len(kept)) ** 0.5))


def side_by_side(clouds: Sequence[Cloud], max_points: int) -> list[Layer]:
    """Clouds where their files put them, each in a colour; one alone keeps its own colours."""
    layers = [
        layer_of(cloud, cloud.name, colour, max_points, own=len(clouds) == 1)
        for cloud, colour in zip(clouds, cycle(PALETTE))
    ]
    for cloud in clouds:
        _check_alike(cloud, clouds[0])
    shift = compose(np.eye(clouds[0].dim), -_origin(layers[0].points))
    return [layer.moved(shift) for layer in layers]


def eye_for(layers: Sequence[Layer]) -> np.ndarray:
    """A unit vector to look from: above, on the side where the least is hidden, as by a wall."""
    points = np.vstack([layer.points[:: len(layer.points) // 5000 + 1] for layer in layers])
    cell = ball_of(points)[1] / 20
    azimuths = np.radians(np.arange(-70, 290, 15))
    eyes = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.ones(len(azimuths))]) / 2**0.5
    seen = [len(np.unique(seen_from(eye, points) // cell @ [1e6, 1, 0])) for eye in eyes]
    return eyes[np.argmax(seen)]


def seen_from(eye: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Right, up, and towards the eye. 2-D points get random depths, so no cloud hides another."""
    if points.shape[1] == 2:
        return np.column_stack([points, np.random.default_rng(0).random(len(points))])
    right = np.array([-eye[1], eye[0], 0]) / np.hypot(eye[0], eye[1])
    return points @ np.column_stack([right, np.cross(eye, right), eye])


class Scene:
    """A source, a target and a pose, as the layers of each view."""

    def __init__(
        self,
        source: Any,
        target: Any,
        result: Any,  # A Registration, or its matrix alone.
        max_points: int,
    ) -> None:
        source, self.whole_target = as_cloud(source, "source"), as_cloud(target, "target")
        _check_alike(source, self.whole_target)
        self.dim = source.dim
        self.pose = checked_pose(getattr(result, "transform", result), "transform", self.dim)
        self.rival = getattr(result, "alternative", None)
        self.history = getattr(result, "history", ())
        self.inlier_distance = getattr(result, "inlier_distance", np.inf)
        self.unit = symbol(getattr(result, "unit", None))
        self._source = layer_of(source, "source", SOURCE, max_points, own=True)
        target = layer_of(self.whole_target, "target", TARGET, max_points, own=True)
        self._colours = self._source.colours, target.colours
        self._source, target = replace(self._source, colours=None), replace(target, colours=None)
        self.origin = _origin(target.points)
        self._to_origin = compose(np.eye(self.dim), -self.origin)
        self._target = target.moved(self._to_origin)

        (here, reach), (there, radius) = ball_of(self._source.points), ball_of(target.points)
        self.gap = float(np.linalg.norm(here - there))
        self.brought_near = self.gap > FAR_APART * (reach + radius)
        nearer = (there - here) * (1 - (reach + radius) / self.gap) if self.brought_near else 0.0
        self.start = compose(np.eye(self.dim), nearer)

    def at(self, pose: np.ndarray) -> list[Layer]:
        """The source at `pose`, and the target."""
        return [self._source.moved(self._to_origin @ pose), self._target]

    @property
    def has_colours(self) -> bool:
        return all(each is not None for each in self._colours)

    def in_own_colours(self, pose: np.ndarray) -> list[Layer]:
        """`at`, in the colours or intensities of the files."""
        layers = zip(self.at(pose), self._colours, strict=True)
        return [replace(layer, colours=colours) for layer, colours in layers]

    @cached_property
    def residuals(self) -> np.ndarray:
        """How far each drawn point of the source lies from the whole target."""
        return self._distances(self.pose)

    def by_residual(self, pose: np.ndarray | None = None) -> list[Layer]:
        """The source alone: its inliers by residual, the rest grey. With none, all by residual."""
        source, _ = self.at(self.pose if pose is None else pose)
        residuals = self.residuals if pose is None else self._distances(pose)
        inside = residuals <= self.inlier_distance
        if inside.all() or not inside.any():
            return [replace(source, name="residual", residuals=residuals, mesh=None)]
        return [
            source.part(inside, name="residual", residuals=residuals[inside]),
            source.part(~inside, name=f"beyond {self.inlier_distance:.3g}", colour=UNMATCHED),
        ]

    def views(self) -> dict[str, list[Layer]]:
        views = {"Before": self.at(self.start), "After": self.at(self.pose)}
        views["Residuals"] = self.by_residual()
        if self.has_colours:
            views["Own colours"] = self.in_own_colours(self.pose)
        return views if self.rival is None else views | {"Rival pose": self.at(self.rival)}

    def _distances(self, pose: np.ndarray) -> np.ndarray:
        return regot.distances(self._source.points, self.whole_target, pose)


def _check_alike(cloud: Cloud, other: Cloud) -> None:
    if cloud.dim != other.dim:
        raise RegotError(
            f"{cloud.name}: is {cloud.dim}-D and {other.name} is {other.dim}-D; draw them apart"
        )


def ball_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and radius of nearly all the points."""
    centre = np.median(points, axis=0)
    distances = np.linalg.norm(points - centre, axis=1)
    return centre, float(np.percentile(distances, 99, method="lower") or distances.max() or 1)


def _origin(points: np.ndarray) -> np.ndarray:
    """A round position near the points; zero, unless they lie far from it."""
    centre, radius = ball_of(points)
    step = 10 ** np.ceil(np.log10(10 * radius))
    return np.round(centre / step) * step
