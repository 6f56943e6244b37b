"""Pairs of clouds that trouble transport solvers, by name."""

import numpy as np


def _clusters(n, rng):
    centres = np.array([[0, 0, 0], [3, 0, 1], [0, 4, 0], [-2, -1, 3.0]])
    return centres[rng.integers(4, size=n)] + rng.normal(scale=0.02, size=(n, 3))


def _lidar(n, rng):
    reach, angle = rng.lognormal(size=n), rng.uniform(0, 2 * np.pi, n)
    return np.c_[reach * np.cos(angle), reach * np.sin(angle), rng.normal(scale=0.05, size=n)]


def _strays(n, rng):
    points = rng.normal(size=(n, 3))
    points[:2] *= 300
    return points


def _normal(dim, scale=1.0, shift=0.0):
    return lambda n, rng: rng.normal(size=(n, dim)) * scale + shift


def _line(direction):
    return lambda n, rng: rng.normal(size=(n, 1)) * direction


def _grid(n, rng):
    return rng.integers(3, size=(n, 3)).astype(float)


MAP = np.array([512_000.0, 5_403_000.0, 240.0])
PAIRS = {
    "plain": (_normal(3), _normal(3, [2, 1, 0.5])),
    "1-D": (_normal(1), _normal(1, 2)),
    "2-D": (_normal(2), _normal(2, [1, 3])),
    "5-D": (_normal(5), _normal(5)),
    "40-D": (_normal(40), _normal(40)),
    "flat": (_normal(3, [1, 1, 0]), _normal(3, [1, 0, 1])),
    "collinear": (_normal(3), _line([1.0, 2.0, 3.0])),
    "nearly collinear": (_normal(3, [1, 1e-7, 1e-7]), _normal(3, [1, 1e-7, 1e-7])),
    "all ties": (_normal(4, [1, 1, 0, 0]), _normal(4, [0, 0, 1, 1])),
    "duplicates": (_grid, _grid),
    "one place": (_normal(3), _normal(3, 0, 1)),
    "clusters": (_clusters, _clusters),
    "uneven": (_lidar, _lidar),
    "strays": (_strays, _normal(3)),
    "distant": (_normal(3), _normal(3, 1, 1000)),
    "map coordinates": (_normal(3, 1, MAP), _normal(3, 2, MAP)),
    "tiny": (_normal(3, 1e-9), _normal(3, 2e-9)),
}


def awkward_pair(name, n, m, seed=0):
    rng = np.random.default_rng(seed)
    return PAIRS[name][0](n, rng), PAIRS[name][1](m, rng)
