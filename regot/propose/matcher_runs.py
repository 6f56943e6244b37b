"""Poses from the bare loop with a matcher, run on samples of the two scans."""

from dataclasses import dataclass

import numpy as np

from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.residuals import PointToPoint
from regot.matchers import Matcher
from regot.prepare.pair import ScanPair
from regot.propose.axes import AXIS_ERROR, axis_starts, core_rows
from regot.propose.base import Brief, Proposal

MATCHER_POINTS = 400  # Transport finds the basin from these; nearest neighbours finish.
AXIS_STARTS = 4


@dataclass(frozen=True)
class ByMatcher:
    """Transport sees all of a whole shape at once, and mends the poses from its axes."""

    matcher: Matcher

    def propose(self, pair: ScanPair, brief: Brief) -> list[Proposal]:
        runs = run_matcher(pair, self.matcher, axis_starts(pair, AXIS_STARTS), brief.rng)
        poses = [run[-1].transform for run in runs if run]
        return [Proposal.of(pair, poses, AXIS_STARTS, AXIS_ERROR * pair.voxel)]


def run_matcher(
    pair: ScanPair, matcher: Matcher, starts: list[np.ndarray], rng: np.random.Generator
) -> list[list[Iteration]]:
    """The bare loop on a sample, from each start."""
    source, target = (level.sample(MATCHER_POINTS) for level in pair.judged)
    source, target = (level.take(core_rows(level.points)) for level in (source, target))
    clouds = [level.attributes.on(level.points) for level in (source, target)]
    match = matcher.bind(clouds[0], clouds[1], rng)
    stage, residual = Stage("matcher", 30, 2e-3 * pair.radius), PointToPoint(pair.motion)
    return [iterate(source.cloud, match, residual, stage, pose, source.weights) for pose in starts]
