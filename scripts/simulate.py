"""Simulated range scans: random asymmetric scenes, ray-cast from two stations. Lengths are metres.

source, target, truth = scan_pair(seed=3, kind="street", points=50_000, apart=0.5)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

BOX, CYLINDER, BALL = 0, 2, 3  # How many of a solid's axes are round.
RAYS_AT_ONCE = 100_000  # Keeps the temporaries in the cache.


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0, dim: int = 3) -> np.ndarray:
    """Roll about x, then pitch about y, then yaw about z, in radians. In 2-D, the yaw alone."""
    matrix = np.eye(3)
    for angle, (i, j) in ((yaw, (0, 1)), (pitch, (2, 0)), (roll, (1, 2)))[: 2 * dim - 3]:
        turn = np.eye(3)
        turn[[i, i, j, j], [i, j, i, j]] = (
            np.cos(angle),
            -np.sin(angle),
            np.sin(angle),
            np.cos(angle),
        )
        matrix = matrix @ turn
    return matrix[:dim, :dim]


def pose(turn: np.ndarray, position: np.ndarray) -> np.ndarray:
    matrix = np.eye(len(turn) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = turn, position
    return matrix


class Solid:
    """The unit cube, cylinder or ball, stretched by `half`, turned, and moved to `centre`."""

    def __init__(self, form: int, centre: object, half: object, *angles: float) -> None:
        self.centre, self.half = np.array(centre, float), np.array(half, float)
        self.round = min(form, len(self.centre))
        self.turn = rotation(*angles or (0.0,), dim=len(self.centre))

    def is_near(self, point: np.ndarray, margin: float) -> bool:
        return bool((np.abs((point - self.centre) @ self.turn) < self.half + margin).all())

    def ranges(self, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """How far each ray goes to the surface, or inf. A ray from inside meets the far wall."""
        start = (origin - self.centre) @ self.turn / self.half
        steps = (self.turn / self.half).T @ rays.T
        enter, leave = np.full(len(rays), -np.inf), np.full(len(rays), np.inf)
        with np.errstate(all="ignore"):  # A miss becomes NaN, which fails every comparison below.
            if k := self.round:
                a, b = (steps[:k] ** 2).sum(axis=0), start[:k] @ steps[:k]
                root = np.sqrt(b * b - a * (start[:k] @ start[:k] - 1))
                enter, leave = (-b - root) / a, (-b + root) / a
            for offset, step in zip(start[k:], steps[k:], strict=True):
                walls = (-1 - offset) / step, (1 - offset) / step
                enter = np.maximum(enter, np.minimum(*walls))
                leave = np.minimum(leave, np.maximum(*walls))
            return np.where(
                (enter <= leave) & (leave > 0), np.where(enter > 0, enter, leave), np.inf
            )


@dataclass(frozen=True)
class Scene:
    """Solids. The first is the room that holds the others, the ground, or the object's body."""

    kind: str
    solids: list[Solid]

    def ranges(self, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """How far each unit ray goes to the first surface, or inf."""
        nearest = np.full(len(rays), np.inf)
        for start in range(0, len(rays), RAYS_AT_ONCE):
            some, best = rays[start : start + RAYS_AT_ONCE], nearest[start : start + RAYS_AT_ONCE]
            for solid in self.solids:
                towards = solid.centre - origin
                clear = towards @ towards - solid.half @ solid.half
                # Only rays in the cone of the solid's bounding ball can hit it.
                rows = np.flatnonzero(some @ towards > np.sqrt(clear)) if clear > 0 else slice(None)
                best[rows] = np.minimum(best[rows], solid.ranges(origin, some[rows]))
        return nearest

    def is_free(self, point: np.ndarray, margin: float = 0.4) -> bool:
        return not any(solid.is_near(point, margin) for solid in self.solids[1:])


def _standing(
    form: int, at: np.ndarray, half: object, yaw: float = 0.0, lift: float = 0.0
) -> Solid:
    half = np.array(half, float)
    return Solid(form, [*at, lift + half[2]], half, yaw)


def _on_legs(
    rng: np.random.Generator, at: np.ndarray, half: np.ndarray, height: float
) -> list[Solid]:
    """A table or, if it is low, a chair."""
    yaw = rng.uniform(0, 2 * np.pi)
    turn = rotation(yaw, dim=2)
    parts = [_standing(BOX, at, [*half, 0.03], yaw, height)]
    for corner in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        parts.append(
            _standing(BOX, at + turn @ (0.85 * half * corner), [0.03, 0.03, height / 2], yaw)
        )
    if height < 0.6:
        parts.append(_standing(BOX, at + turn[:, 0] * half[0], [0.03, half[1], 0.27], yaw, height))
    return parts


def _room(rng: np.random.Generator) -> list[Solid]:
    half = rng.uniform([3.5, 2.5, 1.3], [5.5, 3.8, 1.7])
    floor, height = half[:2], half[2]

    def anywhere() -> np.ndarray:
        return rng.uniform(-0.85, 0.85, 2) * floor

    solids = [_standing(BOX, np.zeros(2), half)]
    corner = floor * rng.choice([-1, 1], 2)
    solids.append(_standing(BOX, corner, [*rng.uniform(0.8, 1.8, 2), height], rng.uniform(0, 0.6)))
    solids.append(_standing(CYLINDER, anywhere(), [0.18, 0.18, height]))
    for _ in range(14):  # Cupboards on the floor and shelves above it, along the walls.
        at, wall = anywhere(), rng.integers(2)
        at[wall] = rng.choice([-1, 1]) * floor[wall]
        size = rng.uniform([0.25, 0.25, 0.2], [0.7, 0.7, 0.9])
        solids.append(_standing(BOX, at, size, rng.normal(0, 0.15), rng.choice([0, 0, 1.3])))
    for _ in range(3):
        solids += _on_legs(rng, anywhere(), rng.uniform([0.5, 0.35], [0.9, 0.5]), 0.72)
        solids += _on_legs(rng, anywhere(), np.full(2, 0.24), 0.43)
    for form in (BOX, BOX, BOX, CYLINDER, CYLINDER, BALL, BALL, BALL):
        solids.append(
            _standing(form, anywhere(), rng.uniform(0.18, 0.45, 3), rng.uniform(0, np.pi))
        )
    for _ in range(3):  # Lamps.
        solids.append(_standing(BALL, anywhere(), [0.3, 0.3, 0.18], lift=2 * height - 0.5))
    return solids


def _street(rng: np.random.Generator) -> list[Solid]:
    solids = [Solid(BOX, [0, 0, -1], [300, 300, 1])]
    for side in (-1, 1):
        x = -90.0
        while x < 90:
            half = rng.uniform([3, 4, 2], [9, 8, 9])
            at = np.array([x + half[0], side * (half[1] + rng.uniform(8, 15))])
            solids.append(_standing(BOX, at, half, rng.normal(0, 0.15)))
            x += 2 * half[0] + rng.uniform(0, 8)
        for x in rng.uniform(-60, 60, 7):  # Cars.
            at, yaw = np.array([x, side * rng.uniform(4, 5)]), rng.normal(0, 0.1)
            body = rng.uniform([1.8, 0.8, 0.35], [2.6, 1.0, 0.6])
            solids.append(_standing(BOX, at, body, yaw, 0.2))
            solids.append(
                _standing(BALL, at - [0.3, 0], body * [0.65, 0.95, 1.3], yaw, 0.2 + body[2])
            )
        for x in rng.uniform(-60, 60, 10):  # Poles, half of them with a crown of leaves.
            at, radius = np.array([x, side * rng.uniform(6, 8)]), rng.uniform(0.08, 0.25)
            solids.append(_standing(CYLINDER, at, [radius, radius, 2.2]))
            if rng.random() < 0.5:
                solids.append(_standing(BALL, at, rng.uniform(1, 2.2, 3), lift=2.8))
    return solids


def _object(rng: np.random.Generator) -> list[Solid]:
    body = rng.uniform([0.08, 0.055, 0.04], [0.1, 0.07, 0.055])
    solids = [Solid(BALL, np.zeros(3), body)]
    for form in [BALL] * 18 + [BOX, BOX, CYLINDER, CYLINDER]:
        outward = rng.normal(size=3)
        centre = outward / np.linalg.norm(outward) * body * rng.uniform(0.75, 1)
        half = rng.uniform(0.01, 0.035 if form == BALL else 0.022, 3) * [rng.uniform(1, 1.7), 1, 1]
        solids.append(Solid(form, centre, half, *rng.uniform(0, 2 * np.pi, 3)))
    return solids


def _floorplan(rng: np.random.Generator) -> list[Solid]:
    half = rng.uniform([7, 4.5], [11, 7])
    solids = [Solid(BOX, [0, 0], half)]
    for index in range(14):  # Partitions and alcoves, from the outer walls.
        at, wall = rng.uniform(-1, 1, 2) * half, rng.integers(2)
        at[wall] = rng.choice([-1, 1]) * half[wall]
        size = rng.uniform(0.4, 1.3, 2) if index > 3 else np.roll([rng.uniform(1.5, 3), 0.08], wall)
        solids.append(Solid(BOX, at, size, rng.choice([0, 0, rng.uniform(0, np.pi)])))
    for form in [BOX] * 6 + [BALL] * 5:
        at = rng.uniform(-0.85, 0.85, 2) * half
        solids.append(Solid(form, at, rng.uniform(0.15, 0.5, 2), rng.uniform(0, np.pi)))
    return solids


@dataclass(frozen=True)
class Kind:
    """A kind of scene, and the sensor that scans it. It looks along x, with z up."""

    build: Callable[[np.random.Generator], list[Solid]]
    azimuth: float  # Degrees to either side.
    elevation: tuple[float, float]  # Degrees.
    reach: float
    noise: float
    height: float = 0.0
    baseline: float = 0.0  # Between the stations at `apart=1`,
    swing: float = 0.0  # and the degrees between their headings.


KINDS = {
    "room": Kind(_room, 100, (-55, 35), 30, 0.004, height=1.5, baseline=3.5, swing=140),
    "street": Kind(_street, 180, (-22, 12), 50, 0.02, height=1.8, baseline=36, swing=120),
    "object": Kind(_object, 18, (-18, 18), 2, 0.0003, swing=110),
    "floorplan": Kind(_floorplan, 135, (0, 0), 30, 0.01, baseline=7, swing=140),
}


def scene(seed: int, kind: str = "room") -> Scene:
    return Scene(kind, KINDS[kind].build(np.random.default_rng(seed)))


def stations(world: Scene, rng: np.random.Generator, apart: float, tilt: float) -> list[np.ndarray]:
    """Two poses of the sensor, in the clear, each taking its frame to the scene's."""
    kind, dim = KINDS[world.kind], len(world.solids[0].centre)
    swing = np.radians(kind.swing) * apart * rng.choice([-1, 1])
    if world.kind == "object":
        first = rotation(*rng.uniform(0, 2 * np.pi, 3))
        turns = first, first @ rotation(swing, 0, rng.uniform(-0.5, 0.5))
        return [pose(turn, -0.5 * turn[:, 0]) for turn in turns]
    area = np.array([30, 2.5]) if world.kind == "street" else 0.7 * world.solids[0].half[:2]
    for _ in range(10_000):
        start = rng.uniform(-1, 1, 2) * area
        step = rotation(rng.uniform(0, 2 * np.pi), dim=2)[:, 0] * kind.baseline * apart
        spots = [np.append(spot, kind.height)[:dim] for spot in (start, start + step)]
        if (np.abs(start + step) <= area).all() and all(map(world.is_free, spots)):
            inward = np.arctan2(*-(start + step / 2)[::-1])  # Not both at the nearest wall.
            headings = inward + rng.uniform(-1, 1) + np.array([-swing, swing]) / 2
            leans = np.radians(tilt) * rng.uniform(-1, 1, (2, 2))
            return [pose(rotation(headings[i], *leans[i], dim=dim), spots[i]) for i in range(2)]
    raise ValueError(f"no two stations fit at apart={apart}")


def _rays(kind: Kind, count: int, dim: int) -> np.ndarray:
    """About `count` directions, in rings. A vehicle's lidar has few rings, and dense ones."""
    low, high = np.radians(kind.elevation)
    side = np.radians(kind.azimuth)
    rings = np.sqrt(count * (high - low) / (2 * side)) if dim == 3 else 1
    rings = max(1, round(rings / 1.5 if kind.azimuth == 180 else rings))
    across = np.linspace(-side, side, -(-count // rings), endpoint=False)
    up = np.linspace(low, high, rings)[:, None]
    axes = np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up) + 0 * across
    return np.stack(axes[:dim], axis=-1).reshape(-1, dim)


def scan(
    world: Scene,
    station: np.ndarray,
    points: int,
    noise: float,
    rng: np.random.Generator,
    sensor: Kind | None = None,
) -> np.ndarray:
    """Exactly `points` returns in the sensor's frame, in scan order, with noise along the ray."""
    kind, count = sensor or KINDS[world.kind], min(points, 4000)
    while True:  # The first, small pass learns what share of the rays come back.
        rays = _rays(kind, count, len(station) - 1)
        ranges = world.ranges(station[:-1, -1], rays @ station[:-1, :-1].T)
        hits = np.flatnonzero(ranges < kind.reach)
        if len(hits) >= points:
            break
        count = int(1.04 * count * points / max(len(hits), 1)) + 1
    kept = np.delete(hits, rng.choice(len(hits), len(hits) - points, replace=False))
    return rays[kept] * (ranges[kept] + rng.normal(0, noise, points))[:, None]


def scan_pair(
    seed: int,
    kind: str = "room",
    points: int = 20_000,
    noise: float | None = None,
    apart: float = 0.4,
    tilt: float = 3.0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two scans of `scene(seed, kind)`, and the pose that takes the first to the second.

    `noise` is the range's standard deviation; by default, typical of the kind's sensor.
    `apart` runs from 0 (one view) to 1 (little overlap). Indoors and in a street, the sensor
    leans by up to `tilt` degrees.
    """
    world, rng = scene(seed, kind), np.random.default_rng([seed, 1])
    noise = KINDS[kind].noise if noise is None else noise
    first, second = stations(world, rng, apart, tilt)
    source, target = (scan(world, station, points, noise, rng) for station in (first, second))
    back = second[:-1, :-1].T
    return source, target, pose(back @ first[:-1, :-1], back @ (first - second)[:-1, -1])
