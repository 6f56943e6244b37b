"""Trials: a source, a target and the truth, made the same for every matcher."""

import math
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regot import arguments, io
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.mesh import sample_surface
from regot.geometry.poses import compose, invert, move
from regot.running import recent
from regot.running.folder import as_text
from regot.running.journal import JOURNAL
from regot.workflows.accuracy import finite, radius_of
from regot.workflows.pairs import Pair

ANY = "any"  # A rotation drawn uniformly.
GIVEN = "given"  # No rotation: a pair as it was scanned.
SHIFT = 0.2  # In radii: twice the tolerance, yet small enough that the angle decides a trial.
MIN_POINTS, MAX_POINTS = 10, 10_000_000
MIN_OVERLAP = 0.01


class Setting(NamedTuple):
    """One point of a sweep."""

    points: int
    rotation: float | str  # Degrees.
    noise: float  # Its standard deviation, in radii.
    overlap: float  # The share of each side that the other covers.
    outliers: float  # The share of each side that is scattered over its bounding box.


_RANGES = {
    "points": (MIN_POINTS, MAX_POINTS, f"a whole number from {MIN_POINTS} to {MAX_POINTS}"),
    "rotation": (0, 180, f"{ANY}, or degrees from 0 to 180"),
    "noise": (0, 1, "a share of the shape's radius from 0 to 1, such as 0.01"),
    "overlap": (MIN_OVERLAP, 1, f"a share from {MIN_OVERLAP} to 1, such as 0.7"),
    "outliers": (0, 0.9, "a share from 0 to 0.9, such as 0.1"),
}


def sweep(**values: Any) -> list[Setting]:
    """Every combination of the values. Each argument is one, a list, or text such as "0,0.1"."""
    axes = []
    for name in Setting._fields:
        given = values[name].split(",") if isinstance(values[name], str) else values[name]
        listed = list(given) if np.iterable(given) else [given]
        axes.append(dict.fromkeys(_checked(name, value) for value in listed or [""]))
    return [Setting(*combination) for combination in product(*axes)]


def _checked(name: str, value: Any) -> Any:
    if name == "rotation" and (word := str(value).strip().lower()) in (ANY, GIVEN):
        return word
    low, high, wanted = _RANGES[name]
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not low <= number <= high or (name == "points" and number % 1):
        raise RegotError(f"{name}: {value!r} is out of range; give {wanted}")
    return int(number) if name == "points" else number


class Shape(NamedTuple):
    name: str
    path: str

    def paths(self) -> list[str]:
        return [self.path]


def find_shapes(folder: Path) -> list[Shape]:
    """Every cloud and mesh under `folder`, less hidden files and regot's own output folders."""
    shapes = []
    for path in _walk(folder, set()):
        name = as_text(path.relative_to(folder).as_posix())
        shapes.append(Shape(name, str(path.absolute())))
    if not shapes:
        raise RegotError(
            f"{folder}: holds no shapes; give a folder with files of {' '.join(io.EXTENSIONS)}"
        )
    return shapes


def _walk(folder: Path, seen: set[str]) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in seen:  # Links may form a loop.
        return
    seen.add(real)
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise RegotError(f"{folder}: {error.strerror}; check its permissions") from None
    for path in entries:
        if path.is_dir():
            yield from () if os.path.exists(path / JOURNAL) else _walk(path, seen)
        elif path.suffix.lower() in io.EXTENSIONS:
            yield path


class PosedPair(NamedTuple):
    source: Cloud
    target: Cloud
    truth: np.ndarray
    init: np.ndarray | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class Trial:
    """The recipe of a problem. Trials that differ only in their setting share their pose."""

    subject: Shape | Pair
    number: int
    setting: Setting
    seed: int
    columns: str | None
    ignore_units: bool

    def problem(self) -> PosedPair:
        if isinstance(self.subject, Pair):
            return self._of_pair(self.subject)
        (shape,) = recent.read(self.subject.path, columns=self.columns)
        source, target, radius = _two_views(shape, self.setting, self._rng(1))
        pose = _displacement(source.mean(axis=0), radius, self.setting.rotation, self._rng(0))
        source = move(source, pose)
        return PosedPair(
            Cloud(source, name=shape.name), Cloud(target, name=shape.name), invert(pose)
        )

    def thinned(self, problem: PosedPair) -> tuple[Cloud, Cloud]:
        """What a bare run gets: `points` of each side."""
        rng, count = self._rng(2), self.setting.points
        source, target = (Cloud(_sample(side, count, rng), name=side.name) for side in problem[:2])
        return source, target

    def _of_pair(self, pair: Pair) -> PosedPair:
        pair.check()
        sides = recent.read(pair.path("source"), pair.path("target"), columns=self.columns)
        source, target = arguments.clouds(sides[0], sides[1], False, self.ignore_units)
        truth = io.read_transform(pair.path("truth"), source.dim)
        if self.setting.rotation == GIVEN:
            init = io.read_transform(pair.path("init"), source.dim) if pair.init else None
            return PosedPair(source, target, truth, init, pair.tolerance)
        placed = move(finite(source.points), truth)
        pose = _displacement(
            placed.mean(axis=0), radius_of(placed), self.setting.rotation, self._rng(0)
        )
        return PosedPair(
            source.transformed(pose @ truth), target, invert(pose), None, pair.tolerance
        )

    def _rng(self, stream: int) -> np.random.Generator:
        name = zlib.crc32(self.subject.name.encode())
        return np.random.default_rng([self.seed, name, self.number, stream])


def _sample(cloud: Cloud, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` points in random order: of a mesh's surface, or of a cloud if it has that many."""
    if cloud.faces is not None:
        return rng.permutation(sample_surface(cloud.points, cloud.faces, count, rng)[0])
    points = finite(cloud.points)
    return points[rng.choice(len(points), min(count, len(points)), replace=False)]


def _two_views(
    shape: Cloud, setting: Setting, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Two samples of a shape that have no point in common, and the shape's radius."""
    # Two sides that each keep a share s of the shape, from opposite ends, have 2s − 1 in common.
    share = 1 / (2 - setting.overlap)
    direction = rng.normal(size=shape.dim)
    pool = _sample(shape, 2 * math.ceil(setting.points / share), rng)
    if len(pool) < 2 * MIN_POINTS or not (radius := radius_of(pool)):
        raise RegotError(
            f"{shape.name}: is too small; give {2 * MIN_POINTS} distinct points or more"
        )
    views = []
    for half, sign in ((pool[0::2], 1), (pool[1::2], -1)):
        kept = np.argsort(sign * (half * direction).sum(axis=1), kind="stable")
        view = half[np.sort(kept[: min(setting.points, round(share * len(half)))])]
        view += rng.normal(scale=setting.noise * radius, size=view.shape)
        strays = round(setting.outliers * len(view))
        view[:strays] = rng.uniform(view.min(axis=0), view.max(axis=0), (strays, shape.dim))
        views.append(rng.permutation(view))
    return views[0], views[1], radius


def _displacement(
    centre: np.ndarray, radius: float, rotation: float | str, rng: np.random.Generator
) -> np.ndarray:
    """A turn about `centre` in a random plane, then a shift in a random direction."""
    dim = len(centre)
    u, v = np.linalg.qr(rng.normal(size=(dim, 2)))[0].T
    v = v * rng.choice([-1, 1])  # QR favours one orientation.
    shift = rng.normal(size=dim)
    if isinstance(rotation, str):
        # A uniform rotation is a uniform unit complex number or quaternion.
        number = rng.normal(size=2 if dim == 2 else 4)
        angle = 2 * np.arccos(abs(number[0]) / np.linalg.norm(number))
    else:
        angle = np.radians(rotation)
    turn = np.eye(dim) + np.sin(angle) * (np.outer(v, u) - np.outer(u, v))
    turn += (np.cos(angle) - 1) * (np.outer(u, u) + np.outer(v, v))
    return compose(turn, centre - turn @ centre + SHIFT * radius * shift / np.linalg.norm(shift))
