"""Small problems whose answers are known."""

from functools import cache

import numpy as np
import simulate
from scipy.spatial.transform import Rotation
from scipy.stats import special_ortho_group

from regot.geometry.poses import compose, move

scan_pair = cache(simulate.scan_pair)


def turn(*degrees, shift=0.0):
    return compose(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift)


def any_pose(rng, dim=3, shift=3.0):
    return compose(special_ortho_group.rvs(dim, random_state=rng), rng.normal(0, shift, dim))


def error(points, pose, truth):
    """The RMS distance of the points from where the truth puts them."""
    return np.sqrt(((move(points, pose) - move(points, truth)) ** 2).sum(axis=1).mean())


def displaced(source, truth, pose):
    """The source under `pose`, and the truth that goes with it."""
    return move(source, pose), truth @ np.linalg.inv(pose)


def kabsch(x, y):
    u, _, vt = np.linalg.svd((y - y.mean(axis=0)).T @ (x - x.mean(axis=0)))
    u[:, -1] *= np.sign(np.linalg.det(u @ vt))
    return compose(u @ vt, y.mean(axis=0) - u @ vt @ x.mean(axis=0))


def terrain(rng, count=3000):
    x, y = rng.uniform(-1, 1, (2, count))
    return np.column_stack([x, y, 0.3 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.2 * x * y**2])


def sphere(rng, count=8000):
    points = rng.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def gear(rng, teeth, count=15_000):
    x, y, z = (points := sphere(rng, count)).T
    lobes = 1 + 0.2 * np.cos(teeth * np.arctan2(y, x)) * (1 - z**2)
    return points * np.column_stack([lobes, lobes, 0.4 + 0.2 * (z > 0)])


def plane(rng, count=8000):
    return rng.uniform(-1, 1, (count, 3)) * [3, 2, 0]


def pipe(rng, count=8000):
    angle = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([rng.uniform(-4, 4, count), np.cos(angle), np.sin(angle)])


def corridor(rng, count=12_000):
    """A floor and two walls, along x."""
    points = rng.uniform([-6, -1, 0], [6, 1, 2.5], (count, 3))
    points[::3, 2], points[1::3, 1], points[2::3, 1] = 0, -1, 1
    return points


def awkward_clouds(dim):
    rng = np.random.default_rng(dim)
    spread = rng.normal(size=(1500, dim))
    return {
        "spread": spread,
        "one point": spread[:1],
        "seventeen points": spread[:17],
        "collinear": spread[:, :1] * np.ones(dim),
        "piled": np.vstack([np.repeat(spread[:5], 300, axis=0), spread[:200]]),
        "uneven": spread * 10.0 ** rng.integers(-4, 1, (1500, 1)),
        "lattice": rng.integers(-4, 5, (1500, dim)) / 4,
        "stray": np.vstack([spread, np.full((1, dim), 1e9)]),
    }
