"""The quick fit of a frame to a map, from a pose that is nearly known, and whether it holds."""

from typing import NamedTuple

import numpy as np

from regot.engine.loop import Stage
from regot.engine.motions import Motion
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.voxels import thin
from regot.judge.contact import APART, NEAR, REACH
from regot.judge.fits import FREE
from regot.judge.rules import FEWEST_VOXELS
from regot.pairwise.settle import fit_surfaces
from regot.prepare.level import Level, evenly
from regot.prepare.scan import Scan

# The points that are fitted, and those from which they are drawn, evenly in space. More cost time
# in proportion, and the map's own noise soon dominates. A camera has no sparse rings to cover.
OF_LIDAR, OF_CAMERA = (700, 6000), (400, 3000)
# To be spared the search, a frame needs this share on the map; and of its points near the map, this
# share on it, along whichever motion that is least.
ON_MAP, AGREEING = 0.5, {2: 0.6, 3: 0.55}
CAMERA = 0.85  # The length of the mean of its unit rays, which lie within about 45° of one axis.
CLOSE_UP = 0.3  # Of the median range. Nearer points gain no more weight, or a few would rule.


class Followed(NamedTuple):
    pose: np.ndarray
    share: float  # Of the frame, that lies on the map's surface.
    covered: float  # That has the map near it.
    residual: float
    agreement: float
    constraint: float  # Of the motion that is held least.

    @property
    def fits(self) -> bool:
        return self.share >= ON_MAP and self.agreement >= AGREEING[len(self.pose) - 1]

    @property
    def holds(self) -> bool:
        return self.fits and self.constraint >= FREE


def sample_of(scan: Scan, voxel: float) -> Level:
    """Real points, one to a voxel. It fits no normals, which is most of a frame's cost."""
    points = scan.cloud.points
    camera = scan.cloud.dim == 3 and _is_narrow(evenly(points, 64) - sensor_of(scan))
    fitted, drawn = OF_CAMERA if camera else OF_LIDAR
    points = evenly(points, drawn)
    points = points[evenly(thin(points, voxel).rows, fitted)]
    weights = None
    if camera:  # Unlike a lidar's, its error grows with range.
        squares = np.einsum("ij,ij->i", rays := points - sensor_of(scan), rays)
        weights = 1 / (1 + squares / (CLOSE_UP**2 * np.median(squares) + 1e-30))
    return Level(Cloud.adopt(points), weights, voxel)


def sensor_of(scan: Scan) -> np.ndarray:
    """In the working frame: its station, or else the origin of its file."""
    station = 0.0 if scan.station is None else scan.station
    return ((station - scan.frame.centre) / scan.frame.scale)[: scan.cloud.dim]


def _is_narrow(rays: np.ndarray) -> bool:
    ranges = np.sqrt(np.einsum("ij,ij->i", rays, rays)) + 1e-30
    return bool(np.linalg.norm((1 / ranges) @ rays) >= CAMERA * len(rays))


def follow(
    sample: Level, known: Level, start: np.ndarray, motion: Motion, reach: float
) -> Followed:
    """From a `start` that may be `reach` voxels off."""
    voxel, stages = known.voxel, []
    while reach > 1:
        stages.append(Stage("coarse", 6, 0.4 * voxel, 1.5 * reach * voxel, "tukey", reach * voxel))
        reach /= 2
    stages.append(Stage("fine", 8, 0.05 * voxel, 2 * voxel, "cauchy", APART * voxel))
    term = ToSurface(known.cloud, known.normals)
    history = fit_surfaces(sample, term, motion.twists, stages, start)
    return measured(sample, known, history[-1].transform if history else start, motion)


def measured(sample: Level, known: Level, pose: np.ndarray, motion: Motion) -> Followed:
    rows, gaps = nearest(sample.points, pose, known.cloud, REACH * known.voxel)
    squares = np.einsum("ij,ij->i", gaps, gaps) / known.voxel**2
    near = squares < REACH**2
    normals = known.normals.take(rows[near], axis=0)
    across = np.einsum("ij,ij->i", gaps[near], normals[:, : motion.dim])
    on = np.abs(across) < APART * known.voxel
    if (count := np.count_nonzero(on)) < FEWEST_VOXELS:
        return Followed(pose, 0.0, 0.0, 0.0, 0.0, 0.0)
    places = np.zeros((3, len(on)))
    places[: motion.dim] = pose[:-1, :-1] @ sample.points[near].T
    places -= places.sum(axis=1, keepdims=True) / len(on)
    places /= np.sqrt(np.vdot(places, places) / len(on)) + known.voxel
    (x, y, z), (a, b, c) = places, normals.T
    twists = y * c - z * b, z * a - x * c, x * b - y * a, a, b, c
    rates = np.array([twists[each] for each in motion.allowed])
    held, met = (rates * on) @ rates.T / count, rates @ rates.T / count
    ridge = FREE * np.eye(len(met))
    whiten = np.linalg.inv(np.linalg.cholesky(met + ridge))
    least = np.linalg.eigvalsh([whiten @ (held + ridge) @ whiten.T, held])[:, 0]
    shares = float(count / len(near)), float(np.count_nonzero(squares < NEAR**2) / len(near))
    return Followed(pose, *shares, float((across * on) @ across / count) ** 0.5, *least.tolist())
