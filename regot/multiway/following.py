"""The quick fit of a frame to a map, from a pose that is nearly known, and whether it holds."""

from typing import NamedTuple

import numpy as np

from regot.engine.loop import Stage
from regot.engine.motions import Motion
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.poses import move
from regot.geometry.voxels import thin
from regot.judge.contact import APART, NEAR, REACH
from regot.judge.rules import FEWEST_VOXELS, FREE
from regot.pairwise.settle import fit_surfaces
from regot.prepare.level import Level, evenly
from regot.prepare.scan import Scan

FOLLOWED_POINTS = 700  # More cost time in proportion, and the map's own noise soon dominates.
THINNED_POINTS = 6000  # From which those are drawn, evenly in space.
# To be spared the search, a frame needs this share on the map; and of its points near the map, this
# share on it, along whichever motion that is least.
ON_MAP, AGREEING = 0.5, {2: 0.6, 3: 0.55}
CAMERA = 0.85  # The length of the mean of its unit rays: they lie within about 45° of one axis.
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
    points = evenly(scan.cloud.points, THINNED_POINTS)
    rows = evenly(thin(points, voxel).rows, FOLLOWED_POINTS)
    return Level(Cloud.adopt(points[rows]), _trust(scan, points[rows]), voxel)


def _trust(scan: Scan, points: np.ndarray) -> np.ndarray | None:
    """Weights, if it is a depth camera's frame: unlike a lidar's, its error grows with range."""
    if points.shape[1] != 3:
        return None
    station = 0.0 if scan.station is None else scan.station
    rays = points + (scan.frame.centre - station) / scan.frame.scale
    ranges = np.sqrt(np.einsum("ij,ij->i", rays, rays)) + 1e-30
    if np.linalg.norm((1 / ranges) @ rays) < CAMERA * len(rays):
        return None
    return 1 / (1 + (ranges / (CLOSE_UP * np.median(ranges))) ** 2)


def follow(
    sample: Level, known: Level, start: np.ndarray, motion: Motion, reach: float
) -> Followed:
    """From a `start` that may be `reach` voxels off."""
    voxel, stages = known.voxel, []
    while reach > 1:
        stages.append(Stage("coarse", 6, 0.2 * voxel, 1.5 * reach * voxel, "tukey", reach * voxel))
        reach /= 2
    stages.append(Stage("fine", 8, 0.02 * voxel, 2 * voxel, "cauchy", APART * voxel))
    term = ToSurface(known.cloud, known.normals)
    history = fit_surfaces(sample, term, motion.twists, stages, start)
    return measured(sample, known, history[-1].transform if history else start, motion)


def measured(sample: Level, known: Level, pose: np.ndarray, motion: Motion) -> Followed:
    rows, gaps = nearest(sample.points, pose, known.cloud, REACH * known.voxel)
    squares = np.einsum("ij,ij->i", gaps, gaps) / known.voxel**2
    near = squares < REACH**2
    normals, places = known.normals[rows[near]], np.zeros((near.sum(), 3))
    across = np.einsum("ij,ij->i", gaps[near], normals[:, : motion.dim])
    on = np.abs(across) < APART * known.voxel
    if on.sum() < FEWEST_VOXELS:
        return Followed(pose, 0.0, 0.0, 0.0, 0.0, 0.0)
    places[:, : motion.dim] = move(sample.points[near], pose)
    places -= places.mean(axis=0)
    places /= np.sqrt(np.vdot(places, places) / len(places)) + known.voxel
    rates = np.hstack([np.cross(places, normals), normals])[:, motion.allowed]
    held, met = rates[on].T @ rates[on] / on.sum(), rates.T @ rates / on.sum()
    ridge = FREE * np.eye(len(met))
    whiten = np.linalg.inv(np.linalg.cholesky(met + ridge))
    least = np.linalg.eigvalsh([whiten @ (held + ridge) @ whiten.T, held])[:, 0]
    shares = float(on.sum() / len(near)), float((squares < NEAR**2).mean())
    return Followed(pose, *shares, float(np.sqrt(np.mean(across[on] ** 2))), *least.tolist())
