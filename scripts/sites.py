"""Simulated sets of many scans, each with its true pose. Lengths are metres.

clouds, poses = SITES["car park"](count=12, seed=0)
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from deceptive import DECEPTIVE
from simulate import BALL, BOX, CYLINDER, KINDS, Kind, Scene, Solid, pose, rotation, scan

Scans = tuple[list[np.ndarray], list[np.ndarray]]

BAY, WIDTH, HEIGHT = 5.0, 16.0, 3.0
SCANNER = replace(KINDS["room"], azimuth=179.9, reach=15)
CARRIED = replace(KINDS["street"], elevation=(-20, 20), reach=25, noise=0.015)
POINTS = 30_000


def _hall(length: float) -> Solid:
    return Solid(BOX, [length / 2, 0, HEIGHT / 2], [length / 2, WIDTH / 2, HEIGHT / 2])


def _parked(length: float, rng: np.random.Generator, taken: float = 0.8) -> list[Solid]:
    """Only the cars, in a share `taken` of the bays, tell the bays apart."""
    things = []
    for x in np.arange(BAY / 2, length, BAY):
        for side in (-1, 1):
            things.append(Solid(BOX, [x, 3 * side, HEIGHT / 2], [0.3, 0.3, HEIGHT / 2]))
            if rng.random() < taken:
                half = rng.uniform([0.8, 1.7, 0.6], [1.0, 2.2, 1.0])
                place = [x + rng.uniform(1.5, 3.5), 5.4 * side, half[2]]
                things.append(Solid(BOX, place, half, rng.normal(0, 0.1)))
    return things


def _cluttered(length: float, rng: np.random.Generator) -> list[Solid]:
    """Things of any size and heading, on both sides of an aisle."""
    things = []
    for x in rng.uniform(0, length, int(2.5 * length)):
        half, y = rng.uniform(0.25, [1.1, 1.1, 1.3]), rng.choice([-1, 1]) * rng.uniform(3.2, 8)
        form = rng.choice([BOX, BOX, CYLINDER, BALL])
        things.append(Solid(form, [x, y, half[2] * rng.uniform(1, 2)], half, rng.uniform(0, np.pi)))
    return things


def _scanned(
    solids: list[Solid], poses: list[np.ndarray], sensor: Kind, points: int, seed: int
) -> Scans:
    rng, clouds = np.random.default_rng([seed, 1]), []
    for station in poses:
        gaps = [
            np.linalg.norm(s.centre - station[:-1, -1]) - np.linalg.norm(s.half) for s in solids
        ]
        near = [solid for solid, gap in zip(solids, gaps, strict=True) if gap < sensor.reach]
        clouds.append(scan(Scene("room", near), station, points, sensor.noise, rng, sensor))
    return clouds, poses


def stations(furnish: Callable, count: int, seed: int, points: int = POINTS) -> Scans:
    """A levelled station in each bay of a long hall."""
    rng, length = np.random.default_rng(seed), BAY * (count + 1)
    solids, poses = [_hall(length), *furnish(length, rng)], []
    for index in range(count):
        place = np.array([BAY * (index + 1), 0, 1.5]) + rng.uniform(-1, 1, 3) * [1.5, 1.5, 0.1]
        poses.append(pose(rotation(rng.uniform(0, 2 * np.pi)), place))
    return _scanned(solids, poses, SCANNER, points, seed)


def walk(furnish: Callable, count: int, seed: int, points: int = 8000) -> Scans:
    """A hand-carried lidar, along a hall and back: uneven steps of about a metre, and swings."""
    rng = np.random.default_rng(seed)
    steps = rng.uniform(0.3, 1.7, count) * np.where(np.arange(count) < count / 2, 1, -1)
    along = np.cumsum(steps) - np.cumsum(steps).min() + 4
    headings = np.cumsum(rng.normal(0, 0.35, count))
    poses = [
        pose(rotation(yaw, *rng.normal(0, 0.12, 2)), rng.normal([x, np.sin(x / 3), 1.4], 0.1))
        for x, yaw in zip(along, headings, strict=True)
    ]
    length = along.max() + 6
    return _scanned([_hall(length), *furnish(length, rng)], poses, CARRIED, points, seed)


def through(kind: str, count: int, seed: int, points: int = POINTS) -> Scans:
    """Stations in a row through a deceptive scene, well past the few things that mark a place."""
    (build, sensor, most), rng = DECEPTIVE[kind], np.random.default_rng(seed)
    solids, _, (first, _), _ = build(rng)
    start, dim = first[:-1, -1], len(first) - 1
    places = (
        start + [3.0 * (k - count / 3) + rng.uniform(-1, 1), 0, 0][:dim] for k in range(count)
    )
    poses = [pose(rotation(rng.uniform(0, 2 * np.pi), dim=dim), place) for place in places]
    return _scanned(solids, poses, sensor, min(points, most), seed)


SITES: dict[str, Callable[..., Scans]] = {
    "warehouse": partial(stations, _cluttered),
    "car park": partial(stations, _parked),
    "emptier car park": partial(stations, partial(_parked, taken=0.35)),
    "warehouse walk": partial(walk, _cluttered),
    "car park walk": partial(walk, _parked),
    **{
        kind: partial(through, kind)
        for kind in ("tunnel", "orchard", "viaduct", "cells", "pillars")
    },
}
