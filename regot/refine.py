"""Robust nearest-neighbour ICP on the surfaces, from coarse to fine."""

from math import log2

import numpy as np

from regot.contact import NEAR
from regot.engine.icp import Iteration, Stage, iterate
from regot.engine.residuals import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import nearest
from regot.geometry.mesh import face_normals
from regot.geometry.scan import OCTAVE, Level
from regot.matchers.nearest import nearest_within
from regot.problem import Problem
from regot.threads import both

TRIAL_POINTS = 600  # Enough to settle a candidate at 20% overlap, and few enough to try dozens.
MEDIUM_POINTS, FINE_POINTS = 3000, 10_000
NOISES = 5  # The last voxel, in median residuals: a finer one would average too little of them.
FINEST = 1 / 8  # Of the judging voxel.


def settle(
    problem: Problem, pose: np.ndarray, reach: float = 4.0, twists: np.ndarray | None = None
) -> list[Iteration]:
    """A quick fit of a pose that may be `reach` voxels off."""
    source, target = problem.judged
    voxel, stages = problem.voxel, []
    while reach > 2:
        stages.append(Stage("coarse", 5, 0.1 * voxel, 1.5 * reach * voxel, "tukey", reach * voxel))
        reach /= 2
    stages.append(Stage("coarse", 8, 0.03 * voxel, 3 * voxel, "tukey", voxel))
    twists = problem.motion.twists if twists is None else twists
    count = TRIAL_POINTS * min(8, max(1, len(source) // len(target)))
    return _run(source.sample(count), target.cloud, target.normals, stages, pose, twists)


def finish(problem: Problem, pose: np.ndarray, twists: np.ndarray | None = None) -> list[Iteration]:
    """Fit at the judging voxel, then at the finest one that is still coarser than the noise."""
    twists = problem.motion.twists if twists is None else twists
    (source, target), voxel = problem.judged, problem.voxel
    stage = Stage("medium", 12, 0.01 * voxel, 2 * voxel, "tukey", 0.6 * voxel)
    sample = source.sample(MEDIUM_POINTS)
    history = _run(sample, target.cloud, target.normals, [stage], pose, twists)
    if not history:
        return history
    pose = history[-1].transform
    step = problem.step + round(
        OCTAVE * log2(min(max(NOISES * noise(problem, pose) / voxel, FINEST), 1))
    )

    sample, fine = both(
        lambda: source.lend(problem.source.level(step), FINE_POINTS),
        lambda: target if problem.target.mesh else target.lend(problem.target.level(step)),
    )
    mesh = problem.target.mesh
    surface, normals = (mesh, face_normals(mesh)) if mesh else (fine.cloud, fine.normals)
    stage = Stage("fine", 10, 0.003 * voxel, NEAR * voxel, "cauchy")
    return history + _run(sample, surface, normals, [stage], pose, twists)


def noise(problem: Problem, pose: np.ndarray) -> float:
    """The median distance across the surfaces, where they are near each other."""
    (source, target), reach = problem.judged, NEAR * problem.voxel
    rows, gaps = nearest(source.sample(MEDIUM_POINTS).points, pose, target.cloud, reach)
    near = np.einsum("ij,ij->i", gaps, gaps) < reach * reach
    across = np.einsum("ij,ij->i", gaps[near], target.normals[rows[near], : problem.dim])
    return float(np.median(np.abs(across))) if len(across) else problem.voxel


def _run(
    source: Level,
    target: Cloud,
    normals: np.ndarray,
    stages: list[Stage],
    pose: np.ndarray,
    twists: np.ndarray,
) -> list[Iteration]:
    match = nearest_within(source.cloud, target, stages[0].max_distance)
    residual = ToSurface(twists, target, normals, source.normals)
    history: list[Iteration] = []
    for stage in stages:
        history += iterate(source.cloud, match, residual, stage, pose, source.weights)
        pose = history[-1].transform if history else pose
    return history
