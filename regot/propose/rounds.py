"""The search, in rounds of rising cost. Easy pairs stop after the first."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regot.compute.threads import parallel_map
from regot.contest import Contest
from regot.matchers import Sliced
from regot.prepare.level import OCTAVE, voxel_at
from regot.propose.consensus import INLIER, consensus_poses
from regot.propose.descriptors import features_of, match_features
from regot.propose.shapes import axis_starts, run_matcher
from regot.propose.votes import voted_poses

log = logging.getLogger("regot")

MIRROR = np.diag([-1.0, 1, 1, 1])
FEWEST_VOXELS = 900  # Features on fewer see too much of the cloud at once.
AXIS_ERROR = 3  # In voxels: how far off a pose from whole shapes is taken to be.
WHOLE = 0.6  # With a greater misfit the clouds are not one whole shape, and their axes mislead.
MOST_PRODUCT = 4e8  # Of the two clouds' voxels, which is what matching them costs.


@dataclass(frozen=True)
class Round:
    offset: int  # Of its voxel above the judging one, in steps of the ladder.
    matches: int
    trials: int
    voters: int  # In 2-D.


ROUNDS = Round(6, 1400, 6, 150), Round(3, 3000, 15, 300), Round(1, 5000, 18, 600)


def search(contest: Contest, rng: np.random.Generator, mirrors: bool = True) -> Iterator[int]:
    """Enter candidates, pausing after each round so that the caller can stop."""
    pair = contest.pair
    for number, plan in enumerate(ROUNDS):
        log.info("Searching for the pose, round %d", number + 1)
        # A mirrored pose matters only if it beats the leader, and then it is not hard to find.
        sides = (False, True) if mirrors and (number < 2 or pair.dim == 2) else (False,)
        propose = _by_features if pair.dim == 3 else _by_votes
        for poses, voxel, count in propose(contest, plan, sides):
            _try(contest, poses, count, voxel)
        if number == 0:  # A whole shape may have no features. Its axes also show its symmetries.
            _try(contest, axis_starts(pair, 3, False, WHOLE), 2, AXIS_ERROR * pair.voxel)
            _try(contest, axis_starts(pair, mirrors, True, WHOLE), 1, AXIS_ERROR * pair.voxel)
        if number == 1:  # Transport sees all of such a shape at once, and mends its axes.
            contest.enter(contest.trial(contest.given, contest.wide))
            runs = run_matcher(pair, Sliced(), axis_starts(pair, 4), rng)
            _try(contest, [run[-1].transform for run in runs if run], 4, AXIS_ERROR * pair.voxel)
        yield number


def _try(contest: Contest, poses: np.ndarray | list[np.ndarray], count: int, error: float) -> None:
    """Enter up to `count` new poses, each of which may be about `error` off."""
    reach = max(2.0, 1.5 * error / contest.pair.voxel)
    fresh = contest.untried(np.array(poses), count, 2 * error)
    contest.enter(*(contest.trial(pose, reach) for pose in fresh))


def _by_features(
    contest: Contest, plan: Round, sides: tuple[bool, ...]
) -> list[tuple[np.ndarray, float, int]]:
    pair = contest.pair
    scans = pair.source, pair.target
    step = pair.step + plan.offset
    for _ in range(min(plan.offset, 3)):
        if scans[0].count(step) * scans[1].count(step) < FEWEST_VOXELS**2:
            step -= 1
    if scans[0].count(step) * scans[1].count(step) > MOST_PRODUCT:
        return []
    normals_step = pair.step - (2 if plan is ROUNDS[-1] else 0)
    source, target = parallel_map(lambda scan: features_of(scan, step, normals_step), scans)
    voxel = voxel_at(step)

    def propose(mirrored: bool) -> tuple[np.ndarray, float, int]:
        own = source.mirrored() if mirrored else source
        rows, cols = match_features(own, target, plan.matches // (1 + mirrored))
        x, y = own.points[rows], target.points[cols]
        poses = consensus_poses(x, y, voxel, pair.motion, 20 * plan.trials)
        if mirrored:
            return poses @ MIRROR, voxel, plan.trials // 3
        contest.add_matches(x[:, :3], y[:, :3], INLIER * voxel)
        return poses, voxel, plan.trials

    return parallel_map(propose, sides)


def _by_votes(
    contest: Contest, plan: Round, sides: tuple[bool, ...]
) -> list[tuple[np.ndarray, float, int]]:
    pair = contest.pair
    scans = pair.source, pair.target
    step = pair.step + (OCTAVE if plan is ROUNDS[0] else 0)
    while scans[0].count(step) * scans[1].count(step) > plan.voters**2:
        step += 1
    source, target = (
        fine.lend(scan.level(step, True)) for fine, scan in zip(pair.judged, scans, strict=True)
    )
    voted = [voted_poses(source, target, pair.motion, mirrored) for mirrored in sides]
    counts = 3 * plan.trials, plan.trials  # With so few points, trials are cheap.
    return [(poses, source.voxel, count) for poses, count in zip(voted, counts, strict=False)]
