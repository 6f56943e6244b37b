"""Simulated scenes that invite a wrong pose: they repeat, are nearly symmetric, or have two bodies.

source, target, truth = deceptive_pair(seed=3, kind="tunnel")

Each builder returns the solids at the first scan and at the second, and the two stations.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from simulate import BALL, BOX, CYLINDER, KINDS, Kind, Scene, Solid, pose, rotation, scan

Rng = np.random.Generator
FLOOR = Solid(BOX, [0, 0, -1], [300, 300, 1])
STATION = replace(KINDS["room"], azimuth=180, elevation=(-45, 50), reach=22)
VEHICLE = KINDS["street"]
CAMERA = replace(KINDS["object"], azimuth=14, elevation=(-14, 14), noise=0.0001)
DEPTH = replace(STATION, azimuth=35, elevation=(-28, 28))
LASER = replace(KINDS["floorplan"], azimuth=180, reach=15)


class Setting(NamedTuple):
    before: list[Solid]
    after: list[Solid]
    stations: list[np.ndarray]
    related: bool = True  # Whether the two scans are of one place.


def _parcels(rng: Rng, count: int, low: list[float], high: list[float]) -> list[Solid]:
    """Things of no pattern, each centred within a box."""
    dim = len(low)
    return [
        Solid(rng.choice([BOX, BALL]), rng.uniform(low, high), rng.uniform(0.2, 0.45, dim), turn)
        for turn in rng.uniform(0, np.pi, count)
    ]


def _levelled(rng: Rng, *places: list[float]) -> list[np.ndarray]:
    dim = len(places[0])
    return [
        pose(rotation(rng.uniform(0, 2 * np.pi), dim=dim), rng.normal(place, 0.12))
        for place in places
    ]


def _views(rng: Rng) -> list[np.ndarray]:
    """Two cameras that look down at the origin from half a metre."""
    first = rng.uniform(0, 2 * np.pi)
    turns = [rotation(yaw, rng.uniform(0.8, 1.2)) for yaw in (first, first + rng.uniform(0.5, 2))]
    return [pose(turn, -0.5 * turn[:, 0]) for turn in turns]


def tunnel(rng: Rng, cabinets: int = 4) -> Setting:
    """A tube with a floor and, at even steps, a lamp and a bracket."""
    pitch = rng.uniform(2, 5)
    solids = [Solid(CYLINDER, [0, 0, 1.2], [3, 3, 200], 0, np.pi / 2), FLOOR]
    for x in np.arange(-30, 40, pitch):
        solids += [Solid(BOX, [x, 0, 4], [0.3, 0.6, 0.4]), Solid(BOX, [x, 2.8, 1], [0.2, 0.5, 1])]
    solids += _parcels(rng, cabinets, [-4, -2.2, 0.3], [10, -1.6, 0.6])
    return Setting(solids, solids, _levelled(rng, [0, 0, 1.5], [rng.uniform(2, 7), 0.3, 1.5]))


def bare_tunnel(rng: Rng) -> Setting:
    return tunnel(rng, 0)


def terraces(rng: Rng) -> Setting:
    """A long flight of steps between walls, scanned from two of them."""
    solids = [Solid(BOX, [0, side, 0], [60, 0.2, 60]) for side in (-3, 3)]
    solids += [Solid(BOX, [0.9 * k, 0, 0.3 * k - 2], [0.45, 3, 2]) for k in range(-30, 36)]
    for k in rng.integers(-3, 10, 4):
        solids += _parcels(rng, 1, [0.9 * k, 1, 0.3 * k + 0.2], [0.9 * k, 2.4, 0.3 * k + 0.3])
    ahead = rng.uniform(1.5, 5)
    return Setting(solids, solids, _levelled(rng, [0, -1, 1.7], [ahead, -1, 1.7 + ahead / 3]))


def orchard(rng: Rng) -> Setting:
    """Like trees on a grid, with a few missing."""
    solids = [FLOOR]
    for x in np.arange(-22, 30, 4.0):
        for y in np.arange(-22.5, 25, 5.0):
            if rng.random() < 0.92:
                solids += [Solid(CYLINDER, [x, y, 1], [0.2, 0.2, 1])]
                solids += [Solid(BALL, [x, y, 2.8], [1.2, 1.2, 1])]
    return Setting(solids, solids, _levelled(rng, [0, 0, 1.3], [rng.uniform(3, 9), 0.5, 1.3]))


def _classroom(rng: Rng) -> list[Solid]:
    solids = [Solid(BOX, [0, 0, 1.5], [7, 4.5, 1.5])]
    for x in np.arange(-5, 5.1, 2):
        solids += [Solid(BOX, [x, y, 0.38], [0.35, 0.7, 0.38]) for y in (-3, 0, 3)]
    return solids + _parcels(rng, 5, [-6.3, -4, 0.4], [6.3, 4, 0.9])


def classroom(rng: Rng) -> Setting:
    """A half turn leaves all but the bags alone. Between the scans, two bags come and two go."""
    solids, spots = _classroom(rng), ([-6, -4, 0.3], [6, 4, 0.5])
    stations = _levelled(rng, [-2, -1.5, 1.7], [rng.uniform(1, 4), 1.5, 1.7])
    return Setting(solids + _parcels(rng, 2, *spots), solids + _parcels(rng, 2, *spots), stations)


def other_classroom(rng: Rng) -> Setting:
    """The same furniture, one floor up."""
    stations = _levelled(rng, [-2, -1.5, 1.7], [rng.uniform(1, 4), 1.5, 1.7])
    return Setting(_classroom(rng), _classroom(rng), stations, related=False)


def rotunda(rng: Rng) -> Setting:
    """A round hall with a ring of columns, and a few things on its floor."""
    solids = [Solid(CYLINDER, [0, 0, 2.5], [10, 10, 2.5])]
    for angle in np.linspace(0, 2 * np.pi, rng.integers(5, 17), endpoint=False):
        solids += [Solid(BOX, [7 * np.cos(angle), 7 * np.sin(angle), 2.5], [0.4, 0.4, 2.5], angle)]
    solids += _parcels(rng, 3, [-5, 2.5, 0.3], [5, 5, 0.5])
    return Setting(solids, solids, _levelled(rng, [-2, 0, 1.6], [2, rng.uniform(-3, 0), 1.6]))


def gear(rng: Rng, keys: int = 1) -> Setting:
    """A toothed wheel with a stud on its face, or with several at even angles."""
    teeth, solids = 2 * rng.integers(4, 16), [Solid(CYLINDER, [0, 0, 0], [0.07, 0.07, 0.01])]
    solids += [Solid(CYLINDER, [0, 0, 0.01], [0.02, 0.02, 0.015])]
    for count, form, radius, half in (
        (teeth, BOX, 0.072, [0.01, 0.1 / teeth, 0.01]),
        (keys, CYLINDER, 0.045, [0.005, 0.005, 0.018]),
    ):
        for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
            solids += [
                Solid(form, [radius * np.cos(angle), radius * np.sin(angle), 0], half, angle)
            ]
    return Setting(solids, solids, _views(rng))


def gear_with_two_studs(rng: Rng) -> Setting:
    return gear(rng, 2)


def overtaken(rng: Rng) -> Setting:
    """A train runs beside the sensor, at a speed of its own; signs and a wall stand still."""
    solids = [FLOOR, Solid(BOX, [0, -7, 1], [300, 0.2, 1])]
    solids += [Solid(BOX, [x, -6, 1.5], [0.1, 0.6, 1.5]) for x in rng.uniform(-35, 35, 6)]
    step, start = rng.uniform(2, 4), rng.uniform(-25, -10)

    def train(x: float) -> list[Solid]:
        return [Solid(BOX, [x + 11 * k, 5, 2], [4.5, 1.4, 1.7 - 0.2 * k]) for k in range(4)]

    stations = [pose(np.eye(3), np.array([x, 0, 1.8])) for x in (0, step)]
    later = start + step * rng.uniform(1, 2)
    return Setting(solids + train(start), solids + train(later), stations)


def cells(rng: Rng) -> Setting:
    """In 2-D, a passage with like rooms on both sides, and some bins."""
    pitch, solids = rng.uniform(2.5, 4), [Solid(BOX, [0, 0], [100, 4])]
    for x in np.arange(-24, 30, pitch):
        for side in (-1, 1):
            solids += [Solid(BOX, [x, 2.7 * side], [0.08, 1.3])]
            solids += [Solid(BOX, [x, 1.4 * side], [pitch / 2 - 0.6, 0.08])]
    solids += _parcels(rng, 3, [-5, 0.9], [9, 1])
    return Setting(solids, solids, _levelled(rng, [0, -0.4], [rng.uniform(1, 4), -0.4]))


def _rearranged(rng: Rng, room: Solid, sizes: np.ndarray) -> tuple[list[Solid], list[Solid]]:
    """A bare room, each of whose boxes is pushed and turned between the scans."""
    dim, before, after = sizes.shape[1], [room], [room]
    for size in sizes:
        spot, turn = rng.uniform([1.2, -2], [3.2, 2]), rng.uniform(0, np.pi)
        before += [Solid(BOX, [*spot, *size[2:]], size, turn)]
        pushed = spot + rng.normal(0, 0.4, 2)
        after += [Solid(BOX, [*pushed, *size[2:dim]], size, turn + rng.normal(0, 0.4))]
    return before, after


def moved_boxes(rng: Rng) -> Setting:
    """In 2-D, two views that share little but the boxes, which have moved."""
    room = Solid(BOX, [0, 0], rng.uniform([4, 3], [6, 4.5]))
    solids = _rearranged(rng, room, rng.uniform(0.2, 0.5, (rng.integers(1, 4), 2)))
    turns = rng.uniform(0.2, 0.9) * np.array([-1, 1])
    return Setting(*solids, [pose(rotation(t, dim=2), rng.normal(0, 0.4, 2)) for t in turns])


def moved_furniture(rng: Rng) -> Setting:
    """The same for a depth camera."""
    room = Solid(BOX, [0, 0, 1.4], [*rng.uniform([4, 3], [5, 4]), 1.4])
    solids = _rearranged(rng, room, rng.uniform(0.25, 0.6, (rng.integers(2, 5), 3)))
    turns = [rotation(yaw, 0.3) for yaw in rng.uniform(0.1, 0.4) * np.array([-1, 1])]
    return Setting(*solids, [pose(turn, rng.normal([-1, 0, 1.6], 0.3)) for turn in turns])


def crate(rng: Rng) -> Setting:
    """A plain box on a floor, from nearly opposite sides."""
    half, first = rng.uniform([0.35, 0.2, 0.3], [0.55, 0.3, 0.45]), rng.uniform(0, 2 * np.pi)
    solids = [FLOOR, Solid(BOX, [0, 0, half[2]], half)]
    turns = [rotation(yaw, 0.7) for yaw in (first, first + rng.normal(np.pi, 0.3))]
    return Setting(solids, solids, [pose(turn, [0, 0, 0.4] - 1.9 * turn[:, 0]) for turn in turns])


def stairwell(rng: Rng) -> Setting:
    """Two landings, which a half turn and half a storey make one. Each storey has its own box."""
    solids = [Solid(BOX, [0, 0, 0], [3, 1.6, 60])]
    for level in range(-8, 9):
        side, z = (-1) ** level, 1.5 * level
        solids += [Solid(BOX, [-2.2 * side, 0, z - 0.1], [0.85, 1.6, 0.1])]
        steps = ([(0.3 * k - 1.2) * side, 0.8 * side, z + k / 6] for k in range(9))
        solids += [Solid(BOX, step, [0.15, 0.8, 0.15]) for step in steps]
        if side > 0:
            solids += _parcels(rng, 1, [-2.9, -1.2, z + 0.4], [-2.9, 1.2, z + 1.8])
    return Setting(solids, solids, _levelled(rng, [-2.2, 0, 1.5], [2.2, 0, 3]))


def church(rng: Rng) -> Setting:
    """Rows of pews and columns. Each station sees one end wall, and only one end has an altar."""
    solids = [Solid(BOX, [0, 0, 4], [18, 7, 4]), Solid(BOX, [16, 0, 0.6], [0.6, 1.2, 0.6])]
    for y in (-1, 1):
        solids += [Solid(BOX, [x, 3 * y, 0.45], [0.2, 2, 0.45]) for x in np.arange(-14, 14, 1.1)]
        solids += [Solid(CYLINDER, [x, 5.6 * y, 4], [0.4, 0.4, 4]) for x in range(-15, 16, 5)]
    ends = rng.uniform(4, 8, 2) * [-1, 1]
    return Setting(solids, solids, _levelled(rng, *([x, 0, 1.7] for x in ends)))


def fan(rng: Rng) -> Setting:
    """An odd number of blades, so that no right angle is a symmetry; and a key on the hub."""
    solids = [Solid(CYLINDER, [0, 0, 0], [0.02, 0.02, 0.013])]
    solids += [Solid(BOX, [0.01, 0, 0.013], [0.003, 0.003, 0.004])]
    for angle in np.linspace(0, 2 * np.pi, rng.choice([5, 7, 9]), endpoint=False):
        place = rotation(angle) @ [0.045, 0, 0]
        solids += [Solid(BOX, place, [0.028, 0.01, 0.0013], angle, 0, 0.45)]
    return Setting(solids, solids, _views(rng))


def viaduct(rng: Rng) -> Setting:
    """Piers under a deck, with a few boulders."""
    span, solids = rng.uniform(6, 10), [FLOOR, Solid(BOX, [0, 0, 7], [200, 3, 0.5])]
    for x in np.arange(-60, 70, span):
        solids += [Solid(BOX, [x, 0, 3.3], [0.6, 2, 3.3]), Solid(BOX, [x, 0, 6], [1.2, 2.6, 0.5])]
    solids += _parcels(rng, 5, [-8, -9, 0.2], [18, -6.5, 0.4])
    return Setting(solids, solids, _levelled(rng, [2, -5, 1.6], [rng.uniform(6, 14), -5, 1.6]))


def tanks(rng: Rng) -> Setting:
    """Like tanks on a hexagonal grid, and a few drums."""
    solids = [FLOOR]
    for row in range(-4, 5):
        places = np.arange(-30, 31, 7.0) + 3.5 * (row % 2)
        solids += [Solid(CYLINDER, [x, 6.06 * row + 3, 2.5], [1.8, 1.8, 2.5]) for x in places]
    solids += _parcels(rng, 4, [-6, -0.9, 0.3], [12, -0.8, 0.5])
    return Setting(solids, solids, _levelled(rng, [0, 0.5, 1.6], [rng.uniform(3, 8), 0.5, 1.6]))


def square_plate(rng: Rng) -> Setting:
    """A post at each corner and a dome, which a quarter turn leaves alone; and one small boss."""
    solids = [Solid(BOX, [0, 0, 0], [0.06, 0.06, 0.006]), Solid(BALL, [0, 0, 0], [0.025] * 3)]
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        solids += [Solid(CYLINDER, [0.045 * x, 0.045 * y, 0.01], [0.007, 0.007, 0.012])]
    solids += [Solid(BOX, [0.045, rng.uniform(-0.02, 0.02), 0.006], rng.uniform(0.003, 0.007, 3))]
    return Setting(solids, solids, _views(rng))


def conveyor(rng: Rng) -> Setting:
    """A camera moves a little while a belt carries its load past a fixed frame."""
    frame = [Solid(BOX, [0, 0, -0.01], [0.3, 0.3, 0.01])]
    frame += [Solid(BOX, [x, 0.07, 0], [0.008, 0.008, 0.03]) for x in rng.uniform(-0.1, 0.1, 3)]
    sizes, places = rng.uniform(0.008, 0.02, (4, 3)), rng.uniform(-0.08, 0.04, (4, 2)) * [1, 0.5]

    def loaded(shift: float) -> list[Solid]:
        spots = np.column_stack([places[:, 0] + shift, places[:, 1], np.zeros(4)])
        return frame + [Solid(BOX, spot, size) for spot, size in zip(spots, sizes, strict=True)]

    first = _views(rng)[0]
    second = pose(first[:3, :3], first[:3, 3] + [rng.uniform(0.01, 0.03), 0, 0])
    return Setting(loaded(0), loaded(rng.uniform(0.035, 0.06)), [first, second])


def pillars(rng: Rng) -> Setting:
    """In 2-D, a hall too large to see across, with a grid of pillars and some crates."""
    grid = np.arange(-24, 30, rng.uniform(3.5, 5))
    solids = [Solid(BOX, [x, y], [0.3, 0.3]) for x in grid for y in grid - grid[5] + 2]
    solids += _parcels(rng, 5, [-6, 2.8], [10, 8])
    return Setting(solids, solids, _levelled(rng, [0, 0], [rng.uniform(2, 6), 0]))


def railway(rng: Rng) -> Setting:
    """Rails, sleepers and masts at even steps, and a few boxes beside the line."""
    solids = [FLOOR, *(Solid(BOX, [0, y, 0.2], [200, 0.04, 0.1]) for y in (-0.72, 0.72))]
    solids += [Solid(BOX, [x, 0, 0.05], [0.13, 1.3, 0.08]) for x in np.arange(-15, 22, 0.6)]
    solids += [Solid(BOX, [x, 3, 3], [0.15, 0.15, 3]) for x in np.arange(-27, 37, 9.0)]
    solids += _parcels(rng, 3, [-5, -4, 0.3], [12, -2.5, 0.5])
    return Setting(solids, solids, _levelled(rng, [0, 0, 1.6], [rng.uniform(2, 7), 0.3, 1.6]))


def containers(rng: Rng) -> Setting:
    """Rows of like containers, stacked one or two high."""
    solids = [FLOOR]
    for x in np.arange(-26, 33, 6.5):
        for y in (-7, -4, 4, 7):
            high = 1.3 * rng.integers(1, 3)
            solids += [Solid(BOX, [x, y, high], [3, 1.2, high])]
    return Setting(solids, solids, _levelled(rng, [0, 0, 1.8], [rng.uniform(3, 10), 0.5, 1.8]))


def turntable(rng: Rng) -> Setting:
    """A part turns on a table, among a few things that stand still."""
    table = [Solid(BOX, [0, 0, -0.01], [0.3, 0.3, 0.01])]
    for angle in rng.uniform(0, 2 * np.pi, 4):
        table += [Solid(BOX, [0.09 * np.cos(angle), 0.09 * np.sin(angle), 0], [0.012] * 3, angle)]
    spots, sizes = rng.uniform(-0.03, 0.03, (5, 2)), rng.uniform(0.01, 0.035, (5, 3))

    def turned(angle: float) -> list[Solid]:
        places = spots @ rotation(angle, dim=2).T
        parts = zip(places, sizes, [BOX, BALL, BOX, BALL, BOX], strict=True)
        return table + [Solid(form, [*place, 0.02], size, angle) for place, size, form in parts]

    first = _views(rng)[0]
    second = pose(first[:3, :3], first[:3, 3] + rng.normal(0, 0.01, 3))
    return Setting(turned(0), turned(rng.uniform(0.4, 1)), [first, second])


DECEPTIVE: dict[str, tuple[Callable[[Rng], Setting], Kind, int]] = {  # With the points of a scan.
    "tunnel": (tunnel, STATION, 40_000),
    "bare tunnel": (bare_tunnel, STATION, 40_000),
    "terraces": (terraces, STATION, 40_000),
    "orchard": (orchard, STATION, 40_000),
    "classroom": (classroom, STATION, 40_000),
    "other classroom": (other_classroom, STATION, 40_000),
    "rotunda": (rotunda, STATION, 40_000),
    "gear": (gear, CAMERA, 25_000),
    "gear with two studs": (gear_with_two_studs, CAMERA, 25_000),
    "overtaken": (overtaken, VEHICLE, 40_000),
    "cells": (cells, LASER, 720),
    "conveyor": (conveyor, CAMERA, 25_000),
    "moved boxes": (moved_boxes, replace(LASER, azimuth=70), 280),
    "moved furniture": (moved_furniture, DEPTH, 30_000),
    "crate": (crate, replace(DEPTH, reach=4), 15_000),
    "stairwell": (stairwell, replace(STATION, elevation=(-60, 80)), 40_000),
    "church": (church, STATION, 40_000),
    "fan": (fan, CAMERA, 25_000),
    "viaduct": (viaduct, STATION, 40_000),
    "tanks": (tanks, STATION, 40_000),
    "square plate": (square_plate, CAMERA, 25_000),
    "pillars": (pillars, LASER, 360),
    "railway": (railway, STATION, 40_000),
    "containers": (containers, STATION, 40_000),
    "turntable": (turntable, CAMERA, 25_000),
}
# No rule or threshold was made on these. Keep it so, or move a kind out and add a new one.
HELD_OUT = "viaduct", "tanks", "square plate", "pillars", "railway", "containers", "turntable"


def deceptive_pair(seed: int, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Two scans, and the pose that takes the first to the second; `None` if there is none."""
    (build, sensor, points), rng = DECEPTIVE[kind], np.random.default_rng([seed, 2])
    before, after, (first, second), related = build(rng)
    source, target = (
        scan(Scene(kind, solids), station, points, sensor.noise, rng, sensor)
        for solids, station in ((before, first), (after, second))
    )
    return source, target, np.linalg.inv(second) @ first if related else None
