"""The pose graph: the poses that best agree with many measured ones, each by its information."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from regot.engine.losses import LOSSES
from regot.engine.motions import Motion

ITERATIONS = 12
DAMPING = 1e-9  # Of the mean information: it holds what no link does, and biases nothing.


class Edge(NamedTuple):
    source: int
    target: int
    pose: np.ndarray  # From the source's frame to the target's.
    information: np.ndarray  # (6, 6), of a turn and a shift of that pose in the target's frame.
    mass: float  # What the information comes to for a unit movement across all the surface.


def solve(
    poses: np.ndarray, edges: Sequence[Edge], fixed: np.ndarray, motion: Motion, width: float
) -> np.ndarray:
    """Gauss–Newton from `poses`, of which those flagged `fixed` stay.

    An edge counts for less once it is strained by `width` across its surfaces.
    """
    if not edges or fixed.all():
        return poses
    source, target, measured, information, mass = map(np.array, zip(*edges, strict=True))
    spatial, back = _spatial(poses), np.linalg.inv(_spatial(measured))
    rows = np.stack([source, target], axis=1)[:, :, None] * 6 + np.arange(6)
    rows = rows.reshape(-1, 12)
    free = (np.flatnonzero(~fixed)[:, None] * 6 + motion.allowed).ravel()
    places = np.repeat(rows, 12, axis=1).ravel(), np.tile(rows, 12).ravel()
    for iteration in range(ITERATIONS):
        relative = np.linalg.inv(spatial[target]) @ spatial[source]
        errors = twists_of(relative @ back)
        strains = np.einsum("ea,eab,eb->e", errors, information, errors) / mass
        # A loop's whole drift lies at first on the edge that closes it, which must still be heard.
        weights = LOSSES["cauchy"][0](strains / width**2) if iteration else np.ones(len(edges))
        rates = np.concatenate([_adjoints(relative), np.tile(-np.eye(6), (len(edges), 1, 1))], 2)
        weighed = rates.mT @ (information * weights[:, None, None])
        normal = sparse.csr_array(((weighed @ rates).ravel(), places), (6 * len(poses),) * 2)
        pull = np.bincount(rows.ravel(), (weighed @ errors[..., None]).ravel(), 6 * len(poses))
        normal = normal[free][:, free]
        normal += sparse.eye_array(len(free)) * (DAMPING * normal.diagonal().mean() + 1e-30)
        steps = np.zeros(6 * len(poses))
        steps[free] = -spsolve(normal.tocsc(), pull[free])
        spatial = spatial @ poses_of(steps.reshape(-1, 6), 3)
        if iteration and np.abs(steps).max() < 1e-3 * width:
            break
    return _in_dimension(spatial, motion.dim)


def strain(edge: Edge, relative: np.ndarray) -> float:
    """How far `relative` is from the edge's pose, as an RMS movement across their surfaces."""
    error = twists_of(_spatial((relative @ np.linalg.inv(edge.pose))[None]))[0]
    return float(max(error @ edge.information @ error / edge.mass, 0) ** 0.5)


def twists_of(poses: np.ndarray) -> np.ndarray:
    return np.hstack([Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(), poses[:, :3, 3]])


def poses_of(twists: np.ndarray, dim: int) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(twists), 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(twists[:, :3]).as_matrix()
    poses[:, :3, 3] = twists[:, 3:]
    return _in_dimension(poses, dim)


def _adjoints(poses: np.ndarray) -> np.ndarray:
    """Each takes a twist in its pose's source frame to the same motion in the target's."""
    turns, adjoints = poses[:, :3, :3], np.zeros((len(poses), 6, 6))
    adjoints[:, :3, :3] = adjoints[:, 3:, 3:] = turns
    adjoints[:, 3:, :3] = np.cross(poses[:, None, :3, 3], turns.mT).mT
    return adjoints


def _spatial(poses: np.ndarray) -> np.ndarray:
    spatial, kept = np.tile(np.eye(4), (len(poses), 1, 1)), _axes(poses.shape[1] - 1)
    spatial[:, kept[:, None], kept] = poses
    return spatial


def _in_dimension(spatial: np.ndarray, dim: int) -> np.ndarray:
    return np.ascontiguousarray(spatial[:, _axes(dim)[:, None], _axes(dim)])


def _axes(dim: int) -> np.ndarray:
    return np.array([*range(dim), 3])
