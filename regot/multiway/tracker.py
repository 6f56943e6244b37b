"""Frame in, pose and verdict out: against a local map that grows, or against a given one."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regot import arguments
from regot.engine.motions import Motion
from regot.geometry.cloud import Cloud
from regot.geometry.poses import compose, invert, move
from regot.geometry.voxels import thin
from regot.io import as_cloud
from regot.judge.contact import NEAR
from regot.judge.fits import is_solid, weak_count
from regot.judge.verdict import Verdict
from regot.multiway.following import ON_MAP, Followed, follow, measured, sample_of, sensor_of
from regot.multiway.reading import kept_scan, stand_in
from regot.multiway.site import SitePair, own_step
from regot.multiway.ties import Says, Tie, by_pattern, opinion, searched
from regot.pairwise.candidates import trial
from regot.pairwise.rank import DISTINCT
from regot.prepare.frames import Frame, Frames
from regot.prepare.level import Level
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan

MOTIONS = "rigid", "yaw", "translation"
# Of the local map. A larger one holds drift down, and takes longer to index.
MOST_KEYFRAMES, MOST_MAPPED = 32, 30_000
RENEW = {2: 0.9, 3: 0.85}  # A frame with less of it near the map, than this, joins the map.
REACHES = 4.0, 8.0  # In voxels: how far off the prediction is taken to be, at first and then.
MOSTLY = 0.75  # With this share on the map, no other start is tried.
TURNS = -35, -17, 17, 35  # Degrees: more starts for a 2-D laser.
SURPRISE = 6.0  # In voxels. A fit so far from the prediction may be a bay along, so it is judged.
SWING = 15.0  # Degrees. Such a turn on the spot moves far points a long way, but to no other bay.
OUT_OF_REACH = 3.0  # Times the error of the prediction: a rival pose that far off is no rival.
FOLLOWS = "It fits the map where the last frames predict."


@dataclass(frozen=True, eq=False)
class Tracked:
    transform: np.ndarray  # Into the map, or the first frame. Unless `ok`, it is a guess.
    verdict: Verdict
    reason: str
    overlap: float  # The share of the frame that lies on the map.


class Keyframe(NamedTuple):
    scan: Scan
    pose: np.ndarray  # From its working frame to the map's.


class Tracker:
    """Follows a moving sensor, in 2-D or 3-D. Its memory is bounded.

    Args:
        map: A cloud to find each frame in. Without one, poses are in the frame of the first.
        init: Roughly, the first frame's pose in `map`; or without one, the pose to give it.
        motion: "rigid", "yaw" or "translation".
        colour: As for `align`.
        seed: For every sample drawn.
    """

    def __init__(
        self,
        map: Any = None,
        init: Any = None,
        *,
        motion: str = "rigid",
        colour: str | bool = "auto",
        seed: int = 0,
    ) -> None:
        self._name = arguments.choice(motion, "motion", MOTIONS)
        self._seed, self._init = arguments.whole(seed, "seed", 0), init
        self._map = None if map is None else as_cloud(map, "map")
        self._colour = arguments.colour_of(colour, *([] if self._map is None else [self._map]))
        self._like = None if self._map is None else stand_in(self._map)  # What frames agree with.
        self._follower: Follower | None = None

    def add(self, frame: Any) -> Tracked:
        """The pose of the next frame: a path, an (n, d) array, a `Cloud` or an Open3D geometry."""
        cloud = as_cloud(frame, "frame")
        arguments.require_surface(cloud, "Tracker")
        arguments.clouds(cloud, cloud if self._like is None else self._like, False, False)
        scan = kept_scan(cloud, arguments.colour_of(self._colour, cloud))
        if self._follower is None:
            motion, given = Motion(self._name, cloud.dim), self._init
            start = None if given is None else arguments.start(given, motion, scan.frame.centre)
            known = None if self._map is None else kept_scan(self._map, self._colour, most=None)
            self._follower = Follower(scan, motion, self._seed, self._colour, known, start)
            self._map, self._like = None, stand_in(cloud) if self._like is None else self._like
        return self._follower.add(scan)


class Follower:
    """The tracker's state, for scans that are prepared."""

    def __init__(
        self,
        first: Scan,
        motion: Motion,
        seed: int,
        colour: str | None,
        known: Scan | None = None,
        start: np.ndarray | None = None,
        step: int | None = None,
    ) -> None:
        flat = motion.dim == 3 and first.flattened() and (known is None or known.flattened())
        self.flat, self.seed, self.unit = bool(flat), seed, first.frame.scale
        first = self._prepared(first)
        self.motion = Motion(motion.name, first.cloud.dim)
        self.step = own_step(first, self.motion) if step is None else step
        self.given = None if known is None else self._prepared(known)
        self.keyframes = deque[Keyframe]()
        self.sizes = deque[int]()  # How many points each has added to the map.
        self.known = None if self.given is None else self.given.level(self.step)
        self.transform = np.eye(len(first.frame.centre) + 1) if start is None else start
        self.velocity = np.eye(len(self.transform))
        self.frame: Frame = first.frame._replace(centre=move(first.frame.centre, self.transform))
        if self.given is not None:
            self.frame = self.given.frame
        self.lost = int(known is not None)  # For how many frames.
        self.guessed = known is None or start is not None
        self.latest: Keyframe | None = None
        self.residual, self.colour = 0.0, colour
        self.pattern: str | None = None  # The field that held the last frame, if shape did not.

    def add(self, scan: Scan) -> Tracked:
        scan = self._prepared(scan)
        frames = Frames(scan.frame, self.frame)
        predicted = frames.inward(self.transform @ self.velocity)
        if self.known is None:
            self._remember(Keyframe(scan, predicted))
            return Tracked(self.transform.copy(), Verdict.OK, "It is the first frame.", 1.0)
        sample = sample_of(scan, self.known.voxel)
        found = self._followed(scan, sample, predicted, frames.inward(self.transform))
        verdict, reason = Verdict.OK, FOLLOWS
        if patterned := self._by_pattern(scan, sample, predicted):
            found = patterned
        expected = _gap(sample, found.pose, predicted) < SURPRISE * sample.voxel
        expected = expected or (found.holds and _is_swing(scan, sample, found.pose, predicted))
        # Until the sensor's speed is known, a fit where it stood proves nothing.
        expected &= self.latest is not None and not self.lost
        self.pattern = self.pattern if expected and patterned else None
        if not (expected and (patterned or found.holds or self._confirmed(scan, found))):
            found, verdict, reason = self._judged(scan, sample, found, predicted)
        # Along a corridor the pose is a guess, but the map must go on or nothing could follow.
        if verdict == Verdict.OK or (found.fits and not self.lost):
            transform = frames.outward(found.pose)
            self.velocity = (
                np.eye(len(transform)) if self.lost else invert(self.transform) @ transform
            )
            self.transform, self.lost, self.guessed = transform, 0, True
            self.latest, self.residual = Keyframe(scan, found.pose), found.residual
            if self.given is None and found.covered < RENEW[self.motion.dim]:
                self._remember(self.latest)
        else:
            self.lost, self.velocity = self.lost + 1, np.eye(len(self.transform))
        return Tracked(self.transform.copy(), verdict, reason, found.share)

    def _prepared(self, scan: Scan) -> Scan:
        if self.flat:  # As the first frame was, whatever this one looks like.
            frame = scan.frame._replace(flat=True)
            scan = replace(scan, frame=frame, cloud=Cloud(scan.cloud.points[:, :2]))
        return scan if scan.frame.scale == self.unit else scan.rescaled(self.unit)

    def _followed(
        self, scan: Scan, sample: Level, predicted: np.ndarray, last: np.ndarray
    ) -> Followed:
        assert self.known is not None
        found = follow(sample, self.known, predicted, self.motion, REACHES[0])
        if found.holds or found.share >= MOSTLY:
            return found
        starts = [predicted, last]
        if scan.sweep and self.motion.turning:  # Its fits are cheap, and its searches often tie.
            sensor, turns = scan.sweep.sensor, np.radians(TURNS)
            turned = [
                np.array([[c, -s], [s, c]])
                for c, s in zip(np.cos(turns), np.sin(turns), strict=True)
            ]
            starts += [s @ compose(t, sensor - t @ sensor) for s in starts for t in turned]
        wider = (follow(sample, self.known, s, self.motion, REACHES[1]) for s in starts)
        return max(found, *wider, key=lambda each: each.share * each.agreement)

    def _by_pattern(self, scan: Scan, sample: Level, predicted: np.ndarray) -> Followed | None:
        """If a pattern held the last frame, the quick fit by that: to the map if one is given."""
        assert self.known is not None
        target = self.latest if self.given is None else Keyframe(self.given, np.eye(len(predicted)))
        if self.pattern is None or target is None:
            return None
        pair = SitePair(scan, target.scan, self.motion, self.step)
        tie = by_pattern(pair, (1, 0), invert(target.pose) @ predicted, self.pattern)
        if tie is None or tie.says != Says.AGREES:
            return None
        return measured(sample, self.known, target.pose @ tie.pose, self.motion)

    def _confirmed(self, scan: Scan, found: Followed) -> bool:
        """Whether a fit that is only fair stands up to what the last frame saw."""
        if self.latest is None or found.share < ON_MAP:
            return False
        pair = SitePair(scan, self.latest.scan, self.motion, self.step)
        pose = invert(self.latest.pose) @ found.pose
        tried = trial(pair, pose, 2.0)
        sound = is_solid(tried.fit, pair.dim) and not weak_count(tried.fit)
        stayed = pair.gap(tried.pose, pose) < NEAR * pair.voxel
        return sound and stayed and opinion(tried.fit, pair.dim) == Says.AGREES

    def _judged(
        self, scan: Scan, sample: Level, found: Followed, predicted: np.ndarray
    ) -> tuple[Followed, Verdict, str]:
        """By `align`'s search: near the quick fit if that is any good, and then from anywhere."""
        assert self.known is not None
        if self.given is not None:
            target = Keyframe(self.given, np.eye(len(found.pose)))
        elif self.lost > 1:  # Each in turn, the latest first.
            target = self.keyframes[-1 - (self.lost - 2) % len(self.keyframes)]
        else:
            target = self.latest or self.keyframes[-1]
        step = self.step if self.given is None else ScanPair(scan, target.scan, self.motion).step
        pair, doubts = SitePair(scan, target.scan, self.motion, step), list[Tie]()
        starts = [invert(target.pose) @ found.pose] * (found.fits and self.guessed)
        for start in (*starts, None):
            tie = searched(pair, (1, 0), start, self.seed, self.colour)
            pose = target.pose @ tie.pose
            if tie.pattern and tie.verdict == Verdict.OK:  # A fit by shape would let it slide.
                self.pattern = tie.pattern
                return measured(sample, self.known, pose, self.motion), Verdict.OK, tie.reason
            fitted = follow(sample, self.known, pose, self.motion, 1.0)
            # A corridor also fits end for end, but no sensor turns so between two frames.
            least = max(pair.radius, OUT_OF_REACH * pair.gap(pose, predicted))
            reached = tie.verdict == Verdict.AMBIGUOUS and tie.rival > least
            if tie.verdict == Verdict.OK or (reached and fitted.holds and not self.lost):
                stayed = _gap(sample, fitted.pose, pose) < DISTINCT * sample.voxel
                return (
                    fitted if stayed else fitted._replace(pose=pose),
                    Verdict.OK,
                    FOLLOWS if reached else tie.reason,
                )
            doubts.append(tie)
            if not found.fits and tie.verdict != Verdict.FAILED:
                found = fitted
        return found, doubts[0].verdict or Verdict.FAILED, doubts[0].reason

    def _remember(self, keyframe: Keyframe) -> None:
        """Add what is new in it. Where keyframes overlap, the older has drifted less."""
        dim, level = self.motion.dim, keyframe.scan.level(self.step)
        points, normals = move(level.points, keyframe.pose), level.normals.copy()
        normals[:, :dim] = normals[:, :dim] @ keyframe.pose[:-1, :-1].T
        old = 0
        if self.known is not None:
            while len(self.sizes) >= MOST_KEYFRAMES or sum(self.sizes) > MOST_MAPPED:
                self.keyframes.popleft()
                self.sizes.popleft()
            old = sum(self.sizes)
            kept = slice(len(self.known) - old, None)
            points = np.vstack([self.known.points[kept], points])
            normals = np.vstack([self.known.normals[kept], normals])
        rows = thin(points, level.voxel).rows
        rows = np.concatenate([np.arange(old), rows[rows >= old]])
        self.keyframes.append(keyframe)
        self.sizes.append(len(rows) - old)
        self.known = Level(Cloud.adopt(points[rows]), None, level.voxel, normals[rows])


def _is_swing(scan: Scan, sample: Level, found: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether the two poses differ by little more than a slight turn about the sensor."""
    change = found - predicted
    stays = np.linalg.norm(move(sensor_of(scan), change)) < DISTINCT * sample.voxel
    return bool(stays and np.linalg.norm(change[:-1, :-1]) < 2**0.5 * np.radians(SWING))


def _gap(sample: Level, first: np.ndarray, second: np.ndarray) -> float:
    """The median distance between the sample's points under two poses."""
    return float(np.median(np.linalg.norm(move(sample.points[::8], first - second), axis=1)))
