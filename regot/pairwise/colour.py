"""Where shape alone confirms no pose: search, fit and weigh by the pattern on the surface."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regot.engine.loop import Iteration, Stage
from regot.engine.motions import TWIST
from regot.engine.photometric import TextureFit
from regot.geometry.colour import shared_brightness
from regot.geometry.poses import invert
from regot.geometry.texture import Texture
from regot.judge.evidence import Likeness, Pattern
from regot.judge.likeness import likeness, moves_with_sensor, sampled_alike
from regot.judge.patterns import is_match, is_telling
from regot.measure.precision import Precision, precision_of
from regot.pairwise.candidates import Candidate, Pool, trial
from regot.pairwise.rank import DISTINCT, rivals
from regot.prepare.scan import Scan
from regot.propose.colour import MOST_SLIDES, Overlays, Picture, slides

log = logging.getLogger("regot")

TRIED, TRIED_NEAR, TRIED_BY_SHAPE, TRIED_REPEATS = 12, 4, 8, 6  # Poses fitted, of each origin.
TRIAL_POINTS, FINAL_POINTS = 1500, 20_000
LOOSE = 0.02  # A motion with less constraint than this is left to the pattern to fix.
FLAT = 0.5  # With this share of each scan in one plane, their pictures stand for them.
SLID = 3  # Poses from which free motions are followed: a pipe also fits end for end.
TIE = 0.03  # In correlation: so little that the pose as given decides.
BIAS = 0.05  # In voxels: what lighting and borders shift a pattern by, which no region shows.
LEVELLED = 0.05  # In radians: how far a plane's fitted normal may be from one that a lock allows.


class Coloured(NamedTuple):
    candidate: Candidate
    pattern: Pattern
    rivals: list[np.ndarray]  # The poses of the pattern's.
    precision: Precision


class _Tried(NamedTuple):
    history: list[Iteration]
    likeness: Likeness

    @property
    def pose(self) -> np.ndarray:
        return self.history[-1].transform


def by_colour(pool: Pool, chosen: Candidate, colour: str, local: bool) -> Coloured | None:
    """The pose that a field of both scans tells, if one does; if `local`, near that given."""
    pair = pool.pair
    scans = pair.source, pair.target
    if pair.dim != 3 or pair.motion.scales or not all(each.attributes.fields for each in scans):
        return None
    source, target = (each.attributes.on(each.cloud.points) for each in scans)
    for name, *brightness in shared_brightness(source, target, colour):
        log.info("Searching by %s", name)
        textures = [
            Texture.of(scan.cloud.points, values, pair.voxel, scan.weights)
            for scan, values in zip(scans, brightness, strict=True)
        ]
        if found := _Search(pool, *textures).run(chosen, name, local):
            return found
    return None


class _Search:
    def __init__(self, pool: Pool, source: Texture, target: Texture) -> None:
        self.pool, self.pair, self.textures = pool, pool.pair, (source, target)
        self.fit = TextureFit(source, target, pool.pair.motion, TRIAL_POINTS)
        self.stage = Stage("colour", 15, 0.02 * target.cell, 3 * target.cell, "cauchy")
        self.tried: list[_Tried] = []
        self.starts: list[np.ndarray] = []
        name, held = self.pair.motion.name, pool.held
        fixed = {"yaw": ("roll", "pitch"), "translation": ("roll", "pitch", "yaw")}.get(name, ())
        self.held = replace(held, lock=tuple(dict.fromkeys(held.lock + fixed)))

    def run(self, chosen: Candidate, name: str, local: bool) -> Coloured | None:
        pair, given = self.pair, self.pool.given
        reach = max(pair.radius, pair.wide * pair.voxel)
        shaped = [chosen, *rivals(self.pool, chosen, 0)][:TRIED_BY_SHAPE]
        self._try([given, *(each.pose for each in shaped)], 1 + len(shaped))
        pictures = [Picture.of(each) for each in self.textures]
        flat = min(each.share for each in pictures) >= FLAT
        overlays = Overlays(pictures[0], pictures[1], pair.voxel)
        sliding = [] if flat else [each for each in shaped if _loose(each).shape[1] in MOST_SLIDES]
        lists = [slides(*self.textures, each.pose, _loose(each)) for each in sliding[:SLID]]
        for poses in (overlays.anywhere(self._allows), *lists):
            self._try(poses, TRIED)
            if local:
                self._try(poses[self._gaps(poses, given) < reach], TRIED_NEAR)
        if (best := self._best(reach if local else np.inf)) is None:
            return None

        # Its rivals: where the picture repeats, and where the shape does.
        self._try(overlays.repeats(best.pose, TRIED_REPEATS), TRIED_REPEATS)
        self._try([c.pose @ invert(chosen.pose) @ best.pose for c in shaped], len(shaped))
        best = self._best(reach if local else np.inf) or best
        last = TextureFit(*self.textures, pair.motion, FINAL_POINTS)
        stage = replace(self.stage, max_iterations=30, tolerance=0.005 * pair.voxel)
        history = best.history + last.run(best.pose, stage)
        pose = history[-1].transform
        candidate = replace(trial(pair, pose, 0), history=tuple(history))
        loose, others = _loose(candidate), self._rivals(pose)
        pattern = Pattern(
            name,
            likeness(*self.textures, pose, loose),
            tuple(each.likeness for each in others),
            searched=flat or not loose.shape[1] or (bool(lists) and loose.shape[1] in MOST_SLIDES),
            with_sensor=self._is_with_sensor(pose),
        )
        log.debug("%s", pattern)
        if not is_telling(pattern):
            return None
        equations = last.equations(pose, stage.max_distance)
        motions = pair.motion.holding(pose, candidate.overlap.motions)
        biased = BIAS * pair.voxel * pair.motion.holding(pose, loose)
        precision = precision_of(equations, motions, biased, pair.target.frame)
        return Coloured(candidate, pattern, [each.pose for each in others], precision)

    def _is_with_sensor(self, pose: np.ndarray) -> bool:
        sensors = _sensors(self.pair.source, self.pair.target)
        return moves_with_sensor(*self.textures, pose, sensors) or sampled_alike(self.pair, pose)

    def _allows(self, pose: np.ndarray, step: float) -> bool:
        """Whether the motion allows a turn within `step` of that of `pose`."""
        change = (self.held.nearest(pose, self.pool.given) - pose)[:3, :3]
        return bool(np.linalg.norm(change) < 2**0.5 * (step + LEVELLED))

    def _gaps(self, poses: np.ndarray, pose: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.pair.places(poses) - self.pair.places(pose[None]), axis=1)

    def _try(self, poses: np.ndarray | Sequence[np.ndarray], count: int) -> None:
        """Fit the first `count` of `poses` that are new."""
        for pose in poses[: 50 * count]:
            start = self.held.nearest(pose, self.pool.given)
            if self.starts and self._gaps(np.array(self.starts), start).min() < self.pair.voxel * 2:
                continue
            self.starts.append(start)
            if history := self.fit.run(start, self.stage):
                alike = likeness(*self.textures, history[-1].transform, np.empty((TWIST, 0)))
                self.tried.append(_Tried(history, alike))
            if not (count := count - 1):
                break

    def _best(self, reach: float) -> _Tried | None:
        """Within `reach` of the pose as given; of those that match alike, the nearest to it."""

        def away(each: _Tried) -> float:
            return self.pair.gap(each.pose, self.pool.given)

        matches = [each for each in self.tried if is_match(each.likeness) and away(each) < reach]
        if not matches:
            return None
        best = max(matches, key=lambda each: each.likeness.score)
        tied = (
            each for each in matches if each.likeness.correlation > best.likeness.correlation - TIE
        )
        nearest = min(self._apart(tied, best.pose), key=away, default=best)
        return (
            nearest if away(nearest) < min(away(best), self.pair.wide * self.pair.voxel) else best
        )

    def _apart(self, tried: Iterable[_Tried], pose: np.ndarray) -> list[_Tried]:
        least = DISTINCT * self.pair.voxel
        return [each for each in tried if self.pair.gap(each.pose, pose) > least]

    def _rivals(self, pose: np.ndarray) -> list[_Tried]:
        """Each with its gap from `pose`, the best first."""
        pair, others = self.pair, self._apart(self.tried, pose)
        gaps = (pair.gap(each.pose, pose) * pair.target.frame.scale for each in others)
        others = [
            _Tried(each.history, each.likeness._replace(gap=gap))
            for each, gap in zip(others, gaps, strict=True)
        ]
        return sorted(others, key=lambda each: -each.likeness.score)


def _loose(candidate: Candidate) -> np.ndarray:
    return candidate.overlap.motions[:, : sum(each < LOOSE for each in candidate.fit.constraints)]


def _sensors(*scans: Scan) -> list[np.ndarray]:
    """Where each file puts its sensor: at its station, or else at its origin."""
    stations = (np.zeros(3) if each.station is None else each.station for each in scans)
    return [each.frame.inward(at[None])[0] for each, at in zip(scans, stations, strict=True)]
