"""A quick, robust fit of a rough pose, on a few hundred points."""

import numpy as np

from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.motions import Motion
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.matchers import Nearest
from regot.prepare.level import Level
from regot.prepare.pair import ScanPair

TRIAL_POINTS = 600  # Enough to settle a candidate at 20% overlap, and few enough to try dozens.
ROUNDNESS = 0.02  # Of generalised ICP: enough for a noisy scan to have a say.


def settle(
    pair: ScanPair,
    pose: np.ndarray,
    reach: float,
    twists: np.ndarray | None = None,
    motion: Motion | None = None,
) -> list[Iteration]:
    """A quick fit of a pose that may be `reach` voxels off, by the motions `twists` if given."""
    source, target = pair.judged
    voxel, stages = pair.voxel, []
    while reach > 2:
        stages.append(Stage("coarse", 5, 0.1 * voxel, 1.5 * reach * voxel, "tukey", reach * voxel))
        reach /= 2
    stages.append(Stage("coarse", 8, 0.03 * voxel, 3 * voxel, "tukey", voxel))
    motion = motion or pair.motion
    twists = motion.twists if twists is None else twists
    sample = pair.surfaces[0].telling(TRIAL_POINTS * min(8, max(1, len(source) // len(target))))
    term = ToSurface(target.cloud, target.normals, sample.normals, ROUNDNESS, target.weights)
    return fit_surfaces(sample, term, twists, stages, pose, motion)


def converge(pair: ScanPair, pose: np.ndarray, constraint: float) -> list[Iteration]:
    """Carry a settled pose to the bottom of its basin, so that it can be compared closely.

    Along a motion whose `constraint` is under the roundness, the round part would hold it back.
    """
    (source, target), voxel = pair.surfaces, pair.voxel
    sample, fixed = source.telling(2 * TRIAL_POINTS), target.level
    roundness = min(max(constraint / 4, 1e-6), ROUNDNESS)
    term = ToSurface(fixed.cloud, fixed.normals, sample.normals, roundness, fixed.weights)
    stage = Stage("coarse", 20, 0.01 * voxel, 3 * voxel, "tukey", voxel)
    return fit_surfaces(sample, term, pair.motion.twists, [stage], pose, pair.motion)


def fit_surfaces(
    source: Level,
    term: ToSurface,
    twists: np.ndarray,
    stages: list[Stage],
    pose: np.ndarray,
    motion: Motion | None = None,
) -> list[Iteration]:
    """The loop with nearest neighbours, through `stages` of falling reach. It holds any lock."""
    match = Nearest(stages[0].max_distance).bind(source.cloud, term.target)
    residual = GaussNewton(twists, [term], motion)
    weights = source.weights, term.target_weights
    history: list[Iteration] = []
    for stage in stages:
        history += iterate(source.cloud, match, residual, stage, pose, *weights)
        pose = history[-1].transform if history else pose
    return history
