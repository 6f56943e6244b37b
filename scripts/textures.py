"""Patterns for simulated scans, and patterned surfaces whose shape leaves motions free."""

from collections.abc import Callable

import numpy as np
from simulate import pose, rotation

from regot import Cloud
from regot.geometry.poses import invert, move

Pattern = Callable[[np.ndarray], np.ndarray]  # From places in the world to reflectance, 0 to 1.


def mottled(seed: int, size: float = 0.15) -> Pattern:
    """Blotches of about `size`, and some finer and coarser, that never repeat."""
    rng = np.random.default_rng(seed)
    waves = rng.normal(size=(3, 60)) * rng.lognormal(0, 0.5, 60) * 2 / size
    phases = rng.uniform(0, 2 * np.pi, 60)
    return lambda places: 0.5 + 0.4 * np.tanh(np.cos(places @ waves + phases).sum(axis=1) / 7)


def tiled(seed: int, period: float = 0.3) -> Pattern:
    """One mottled tile, laid again and again."""
    tile = mottled(seed, period / 2)
    return lambda places: tile((places + period / 2) % period)


def striped(seed: int) -> Pattern:
    """A bar code, which does not change along y."""
    bars = mottled(seed)
    return lambda places: bars(places * [1, 0, 0])


def plain(places: np.ndarray) -> np.ndarray:
    return np.full(len(places), 0.6)


def painted(
    points: np.ndarray,
    station: np.ndarray,
    pattern: Pattern,
    rng: np.random.Generator,
    lens: Pattern = plain,
    noise: float = 0.02,
) -> Cloud:
    """A scan in its sensor's frame, with an intensity that has its own exposure and falls with
    range. `lens` is a pattern over the directions of view, which travels with the sensor."""
    ranges = np.linalg.norm(points, axis=1)
    light = rng.uniform(50, 200) * lens(points / ranges[:, None]) / ranges**2
    reflectance = pattern(move(points, station)) + rng.normal(0, noise, len(points))
    return Cloud(points, fields={"intensity": light * reflectance})


def _surface(shape: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points of a floor, a pipe or a gutter that runs along x, beneath the origin."""
    along, across = rng.uniform(-1, 1, (2, count))
    if shape == "pipe":
        return np.column_stack(
            [along, 0.5 * np.sin(1.5 * across), 0.5 * np.cos(1.5 * across) - 0.5]
        )
    return np.column_stack([along, 0.8 * across, np.abs(across) * 0.6 * (shape == "gutter")])


def painted_pair(
    seed: int,
    pattern: Pattern,
    other: Pattern | None = None,
    shape: str = "floor",
    points: int = 8000,
    apart: float = 0.4,
    lens: Pattern = plain,
) -> tuple[Cloud, Cloud, np.ndarray]:
    """Two scans of a "floor", "pipe" or "gutter" from above, and the pose between them.

    The sensor moves by `apart`, and turns likewise. The target has the `other` pattern, if given.
    """
    rng, scans, stations = np.random.default_rng(seed), [], []
    for shift, paint in ((apart, pattern), (0.0, other or pattern)):
        station = pose(rotation(shift * rng.uniform(0.5, 1)), np.array([shift, 0, 1.5]))
        places = _surface(shape, points, rng) + rng.normal([shift, 0, 0], 0.001, (points, 3))
        scans.append(painted(move(places, invert(station)), station, paint, rng, lens))
        stations.append(station)
    return scans[0], scans[1], invert(stations[1]) @ stations[0]


def painted_floor(
    seed: int, pattern: Pattern, count: int, apart: float = 0.8, rows: int = 1, points: int = 8000
) -> tuple[list[Cloud], list[np.ndarray]]:
    """Scans of a flat floor from above, to and fro in `rows`, and each one's pose."""
    rng, scans, stations, each = np.random.default_rng(seed), [], [], -(-count // rows)
    for row, column in (divmod(index, each) for index in range(count)):
        place = apart * np.array([each - 1 - column if row % 2 else column, row, 0])
        turn = rotation(apart * rng.uniform(-0.5, 0.5))
        places = _surface("floor", points, rng) @ turn.T + rng.normal(place, 0.001, (points, 3))
        stations.append(pose(turn, np.append(place[:2], 1.5)))
        scans.append(painted(move(places, invert(stations[-1])), stations[-1], pattern, rng))
    return scans, stations
