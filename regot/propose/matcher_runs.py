"""Poses from the bare loop with a matcher, run on samples of the two scans."""

from dataclasses import dataclass

import numpy as np

from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.residuals import GaussNewton, PointToPoint, Residual
from regot.engine.surfaces import ToSurface
from regot.geometry.kdtree import nearest
from regot.matchers.base import Match, Matcher, Matches
from regot.matchers.shared import Narrowing
from regot.prepare.level import Level
from regot.prepare.pair import ScanPair
from regot.propose.axes import AXIS_ERROR, axis_starts, core_rows

MATCHER_POINTS = 400  # Transport finds the basin from these; nearest neighbours finish.
AXIS_STARTS = 4
MORE_STARTS = 6  # Times as many, where the scans overlap in part: all 24 in 3-D.
DENSER = 2  # Times the points of the target, when the shared part is sought.
ROUNDNESS = 0.05  # Of generalised ICP. Less lets a rough start slide away; more holds it back.
CLOSE = 1.5  # In voxels.
WHOLE = 0.9  # Of the source. With this much close, there is no shared part to look for.


def run_matcher(
    pair: ScanPair, matcher: Matcher, starts: list[np.ndarray], rng: np.random.Generator
) -> list[list[Iteration]]:
    """As many runs of the bare loop as `starts`. The first is from the first, the pose as given.

    If no run shows the scans to be one whole shape, the matcher runs again, on what they share.
    """
    samples = _Samples.of(pair)
    runs = [samples.run(matcher, start, rng) for start in starts]
    if not getattr(matcher, "on_shared_part", False) or max(map(samples.closeness, runs)) > WHOLE:
        return runs
    # The axes of parts are not those of the whole, so it takes more of them.
    more = axis_starts(pair, MORE_STARTS * (len(starts) - 1))
    narrowed = [samples.narrowed(start) for start in [starts[0], *more]]
    chosen = samples.best([run for run, _ in narrowed], len(starts))
    parts = (narrowed[index] for index in chosen)
    again = [part.run(matcher, run[-1].transform, rng) for run, part in parts]
    runs = [max(runs[0], again[0], key=samples.closeness), *runs[1:], *again[1:]]
    return [runs[index] for index in samples.best(runs, len(starts))]


@dataclass(frozen=True)
class _Samples:
    pair: ScanPair
    source: Level
    target: Level

    @classmethod
    def of(cls, pair: ScanPair) -> "_Samples":
        levels = (level.sample(MATCHER_POINTS) for level in pair.judged)
        return cls(pair, *(level.take(core_rows(level.points)) for level in levels))

    def run(self, matcher: Matcher, start: np.ndarray, rng: np.random.Generator) -> list[Iteration]:
        source, target = (each.attributes.on(each.points) for each in (self.source, self.target))
        return self._loop(matcher.bind(source, target, rng), PointToPoint(self.pair.motion), start)

    def narrowed(self, start: np.ndarray) -> tuple[list[Iteration], "_Samples"]:
        """Nearest neighbours within a shrinking reach, and the part that they leave shared."""
        source, target = self.source, self.pair.judged[1].sample(DENSER * MATCHER_POINTS)
        narrowing, motion = Narrowing(source.cloud, target.cloud), self.pair.motion

        def match(pose: np.ndarray) -> Matches:
            shared = narrowing(pose)
            return Matches(shared.source, target.points[shared.partners], target=shared.partners)

        term = ToSurface(target.cloud, target.normals, source.normals, ROUNDNESS)
        run = self._loop(match, GaussNewton(motion.twists, [term], motion), start)
        # Partners, since the target's own rim within reach would drag the two together.
        shared = narrowing(run[-1].transform)
        return run, _Samples(self.pair, source.take(shared.source), target.take(shared.partners))

    def closeness(self, run: list[Iteration]) -> float:
        """The share of the source that the run leaves on the target."""
        if not run:
            return 0.0
        reach, target = CLOSE * self.pair.voxel, self.pair.judged[1].cloud
        gaps = nearest(self.source.points, run[-1].transform, target, reach)[1]
        return float(np.mean(np.einsum("ij,ij->i", gaps, gaps) < reach * reach))

    def best(self, runs: list[list[Iteration]], count: int) -> list[int]:
        """The first run, then those that end closest; any that repeats another comes last."""
        order = sorted(range(1, len(runs)), key=lambda index: -self.closeness(runs[index]))
        ends, apart = [run[-1].transform for run in runs[:1] if run], AXIS_ERROR * self.pair.voxel
        fresh = []
        for index in filter(runs.__getitem__, order):
            if all(self.pair.gap(runs[index][-1].transform, end) > apart for end in ends):
                fresh.append(index)
                ends.append(runs[index][-1].transform)
        return [0, *fresh, *(index for index in order if index not in fresh)][:count]

    def _loop(self, match: Match, residual: Residual, start: np.ndarray) -> list[Iteration]:
        stage = Stage("matcher", 30, 2e-3 * self.pair.radius)
        return iterate(self.source.cloud, match, residual, stage, start, self.source.weights)
