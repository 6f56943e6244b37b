"""The turns and shifts that a scene may allow: right angles, its own axes, and slides."""

import numpy as np

from regot.compute.derived import derived
from regot.geometry.poses import compose, invert, scale_of
from regot.prepare.level import evenly
from regot.prepare.pair import ScanPair
from regot.prepare.surface import Surface
from regot.propose.base import Leader

ALONG = 0.03, 0.9  # The most constraint of a slide, and its least share of the weakest motion.
FARTHEST_SLIDE = 120  # In voxels.
ROUND = 0.06  # A turn that is held less than this may be a symmetry.


@derived
def square_axes(target: Surface, turning: int) -> np.ndarray:
    """The commonest normal, the commonest at right angles to it, and a third.
    The first is z, unless the motion turns about every axis."""
    normals = evenly(target.level.normals, 300)
    first = _commonest(normals, normals) if turning == 3 else np.eye(3)[2]
    flat = normals - np.outer(normals @ first, first)
    if not len(upright := flat[np.linalg.norm(flat, axis=1) > 0.95]):
        return np.eye(3)[::-1]
    second = _commonest(upright, upright)
    return np.array([first, second, np.cross(first, second)])


def square_turns(pair: ScanPair, target: Surface) -> list[np.ndarray]:
    """No turn, and those by right angles about the commonest normals: what built things allow."""
    axes = square_axes(target, pair.motion.turning)
    quarters = {0: [0], 2: [0, 1, 2, 3], 3: [0, 1, 2, 3]}[pair.motion.turning]
    turns = [_turns(axes[0], np.array(quarters) * np.pi / 2)]
    turns += [_turns(axis, np.array([np.pi])) for axis in axes[1:] if pair.motion.turning == 3]
    return [compose(turn[: pair.dim, : pair.dim]) for turn in np.concatenate(turns)]


def _commonest(normals: np.ndarray, among: np.ndarray) -> np.ndarray:
    axis = among[(np.abs(among @ normals.T) > 0.98).sum(axis=1).argmax()]
    for least in (0.9, 0.98, 0.998):  # The last leaves out the edges of a clean face.
        cosines = normals @ axis
        axis = (np.sign(cosines) * (np.abs(cosines) > least)) @ normals + 1e-9 * axis + 1e-30
        axis = axis / np.linalg.norm(axis)
    return axis


def _turns(axis: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(k, 3, 3) rotations about a unit vector (Rodrigues)."""
    cross, angles = np.cross(np.eye(3), axis), angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross @ cross


def slid(pair: ScanPair, leader: Leader) -> np.ndarray:
    """The leader moved in steps along its weakest motion, if that is a shift that is barely held.
    A bay away, a sparse scan may be too thin for its votes to stand out."""
    overlap, dim = leader.overlap, pair.dim
    shift = overlap.about_centroid()[3 : 3 + dim, 0]
    if overlap.fit.constraints[0] > ALONG[0] or np.linalg.norm(shift) < ALONG[1]:
        return np.empty((0, dim + 1, dim + 1))
    steps = np.arange(4, min(3 * overlap.spread / pair.voxel, FARTHEST_SLIDE), 2) * pair.voxel
    poses = np.repeat(leader.pose[None], 2 * len(steps), axis=0)
    poses[:, :-1, -1] += np.outer(np.append(steps, -steps), shift / np.linalg.norm(shift))
    return poses


def spun(pair: ScanPair, leader: Leader, fractions: np.ndarray) -> np.ndarray:
    """The leader turned by those fractions of a circle, about any axis that it seems to have."""
    overlap, dim, axes = leader.overlap, pair.dim, []
    weakest = overlap.about_centroid()[:, 0]
    turn, shift = weakest[:3], weakest[3:6]
    if overlap.fit.constraints[0] < ROUND and np.linalg.norm(turn) * overlap.spread > 0.3:
        axes.append((turn, overlap.centroid + np.cross(turn, shift) / (turn @ turn)))
    if leader.twin is not None:  # Two poses that both fit differ by a symmetry.
        step = np.eye(4)
        step[np.ix_(*[[*range(dim), 3]] * 2)] = leader.twin @ invert(leader.pose)
        linear = step[:3, :3] / scale_of(step)
        if np.trace(linear) < 2.99:
            left, sizes, right = np.linalg.svd(np.eye(3) - linear)
            axes.append((right[2], right[:2].T @ (left[:, :2].T @ step[:3, 3] / sizes[:2])))
    poses = np.tile(np.eye(dim + 1), (len(axes), len(fractions), 1, 1))
    for spun, (axis, centre) in zip(poses, axes, strict=True):
        turns = _turns(axis / np.linalg.norm(axis), 2 * np.pi * fractions)
        spun[:, :-1, :-1], spun[:, :-1, -1] = (
            turns[:, :dim, :dim],
            (centre - turns @ centre)[:, :dim],
        )
    return poses.reshape(-1, dim + 1, dim + 1) @ leader.pose
