"""Candidate poses, each settled and measured. They are values: a change makes a new one."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce

import numpy as np

from regot.compute.jit import kernel
from regot.engine.loop import Iteration
from regot.engine.motions import Motion
from regot.geometry.poses import scale_of
from regot.judge.closely import CloseLook, close_look
from regot.judge.contact import Contact
from regot.judge.evidence import Fit, Witnesses
from regot.judge.overlap import Overlap, contacts_of, overlap_of
from regot.judge.pins import with_pins
from regot.judge.rules import is_overwhelming
from regot.pairwise.settle import converge, settle
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief, Proposal, Proposer

TRIAL_SAMPLE = 1500  # Points of each scan on which a candidate is measured.
MOST_EXAMINED = 20_000
FAINT = 0.12  # Of the promise of a proposer's best pose.
MOST_PROJECTED = 100  # Of a proposal's poses, onto those that a lock allows.
SAME = 0.5  # In voxels: a pose that settles this near a known one is not measured again.
SOUND_SCALES = 0.6, 1.6  # A fit that leaves this range is collapsing, or exploding.


class Care(IntEnum):
    """How much has been spent on a candidate."""

    SETTLED = 0
    CONVERGED = 1
    EXAMINED = 2  # Measured on every voxel.
    MAGNIFIED = 3  # And at half the voxel, where smaller things bear witness.


@dataclass(frozen=True, eq=False)
class Candidate:
    start: np.ndarray
    reach: float  # How far off `start` was taken to be, in voxels.
    history: tuple[Iteration, ...]
    contacts: tuple[Contact, Contact]
    overlap: Overlap
    places: np.ndarray  # Of the pair's probes, as one vector whose length is their RMS.
    mirrored: bool
    from_given: bool = False  # Whether `start` is the pose as given.
    asked: bool = False  # Whether it comes from the caller's own start or matcher.
    challenged: bool = False  # Whether its rivals have been sought.
    opposite: bool = False  # Whether it was proposed as a view from the other side.
    care: Care = Care.SETTLED
    closely: CloseLook | None = None
    number: int = -1  # Its place in the pool.

    @property
    def pose(self) -> np.ndarray:
        return self.history[-1].transform if self.history else self.start

    @property
    def fit(self) -> Fit:
        return self.overlap.fit


def trial(pair: ScanPair, start: np.ndarray, reach: float = 4.0) -> Candidate:
    """Settle and measure a pose that may be `reach` voxels off. At 0, it is exact."""
    return _measured(pair, start, reach, _settled(pair, start, reach))


def _settled(pair: ScanPair, start: np.ndarray, reach: float) -> list[Iteration]:
    history = settle(pair, start, reach) if reach else []
    sound = history and SOUND_SCALES[0] < scale_of(history[-1].transform) < SOUND_SCALES[1]
    return history if sound else []


def _measured(
    pair: ScanPair, start: np.ndarray, reach: float, history: list[Iteration]
) -> Candidate:
    measures = _measures(pair, history[-1].transform if history else start, TRIAL_SAMPLE)
    mirrored, care = bool(np.linalg.det(start) < 0), Care.SETTLED if reach else Care.CONVERGED
    return Candidate(start, reach, tuple(history), *measures, mirrored, care=care)


def advanced(pair: ScanPair, candidate: Candidate, steps: list[Iteration], care: Care) -> Candidate:
    """The candidate after more steps, measured again."""
    moved = replace(candidate, history=(*candidate.history, *steps), care=max(care, candidate.care))
    count = MOST_EXAMINED if moved.care >= Care.EXAMINED else TRIAL_SAMPLE
    contacts, overlap, places = _measures(pair, moved.pose, count)
    if moved.care:
        overlap = with_pins(pair, moved.pose, contacts, overlap, count)
    closely = None
    if moved.care == Care.MAGNIFIED and (fine := pair.magnified):
        last = converge(fine, moved.pose, overlap.fit.constraints[0])[-1:]
        closely = close_look(fine, last[0].transform if last else moved.pose, count)
    return replace(moved, contacts=contacts, overlap=overlap, places=places, closely=closely)


def _measures(
    pair: ScanPair, pose: np.ndarray, count: int
) -> tuple[tuple[Contact, Contact], Overlap, np.ndarray]:
    contacts = contacts_of(pair, pose, count)
    return contacts, overlap_of(pair, pose, contacts), pair.places(pose[None])[0]


@dataclass(frozen=True)
class Pool:
    """All that has been tried on a pair."""

    pair: ScanPair
    given: np.ndarray  # The pose as given.
    candidates: tuple[Candidate, ...] = ()
    # Those of one candidate against another, and the reverse. Ranking asks for them many times.
    witnessed: dict[tuple[Candidate, Candidate], tuple[Witnesses, Witnesses]] = field(
        default_factory=dict
    )

    def with_candidates(self, *candidates: Candidate) -> "Pool":
        """With new candidates added, and new states of known ones in their places."""
        held = list(self.candidates)
        for each in candidates:
            number = len(held) if each.number < 0 else each.number
            held[number : number + 1] = [replace(each, number=number)]
        return replace(self, candidates=tuple(held))

    def with_given(self, reach: float = 4.0, asked: bool = False) -> "Pool":
        tried = trial(self.pair, self.given, reach)
        return self.with_candidates(replace(tried, from_given=True, asked=asked))

    def with_proposals(self, proposer: Proposer, brief: Brief) -> "Pool":
        return reduce(Pool.with_proposal, proposer.propose(self.pair, brief), self)

    def with_proposal(self, proposal: Proposal) -> "Pool":
        poses = np.array(proposal.poses).reshape(-1, *self.given.shape)
        if (held := self.held).lock:
            poses = np.array([held.nearest(pose, self.given) for pose in poses[:MOST_PROJECTED]])
        if proposal.opposite:
            tried = (trial(self.pair, pose, proposal.reach) for pose in poses)
            return self.with_candidates(*(replace(each, opposite=True) for each in tried))
        rows = list(range(min(len(poses), proposal.trials)))
        if proposal.apart is not None and rows:
            rows = self._untried(poses, proposal.trials, proposal.apart)
        promise = np.ones(len(poses)) if proposal.promise is None else proposal.promise
        pool = self._with_trials(poses[[r for r in rows if promise[r] >= FAINT]], proposal.reach)
        faint = poses[[r for r in rows if promise[r] < FAINT]]
        return (
            pool._with_trials(faint, proposal.reach)
            if len(faint) and not pool.overwhelmed
            else pool
        )

    def _with_trials(self, starts: np.ndarray, reach: float) -> "Pool":
        pair, rows = self.pair, list(range(len(starts)))
        if not rows:
            return self
        fits = [_settled(pair, start, reach) for start in starts]
        if reach:
            ends = [fit[-1].transform if fit else at for fit, at in zip(fits, starts, strict=True)]
            rows = self._untried(np.array(ends), len(ends), SAME * pair.voxel)
        return self.with_candidates(*(_measured(pair, starts[r], reach, fits[r]) for r in rows))

    @property
    def overwhelmed(self) -> bool:
        """Whether some pose is so far beyond chance that faint proposals can add nothing."""
        return any(
            not c.mirrored and is_overwhelming(c.fit, self.pair.dim) for c in self.candidates
        )

    @property
    def held(self) -> Motion:
        """The motion, locked if the pose as given is not of its own kind: it is what follows."""
        motion, turning = self.pair.motion, self.pair.motion.turning
        fixed = self.given[turning:-1, :-1] - np.eye(motion.dim)[turning:]
        tilted = np.abs(fixed).max(initial=0) > 1e-9
        return replace(motion, lock=("roll", "pitch")) if tilted and not motion.lock else motion

    def _untried(self, poses: np.ndarray, count: int, apart: float) -> list[int]:
        """The first `count` of `poses` that lie `apart` from each other and from any candidate.
        They are all proper, or all mirrored."""
        mirrored = bool(np.linalg.det(poses[0]) < 0)
        known = [each.places for each in self.candidates if each.mirrored == mirrored]
        places = self.pair.places(poses)
        places = np.concatenate([np.array(known).reshape(-1, places.shape[1]), places])
        kept = np.arange(len(known) + count)
        return (
            kept[len(known) : _keep_apart(places, apart, kept, len(known))] - len(known)
        ).tolist()


@kernel
def _keep_apart(places: np.ndarray, apart: float, kept: np.ndarray, count: int) -> int:
    """Add to the first `count` rows `kept` each later one that is `apart` from all of them."""
    for row in range(count, len(places)):
        fresh = count < len(kept)
        for k in range(count):
            if not fresh:
                break
            other, square = np.uint64(kept[k]), 0.0
            for axis in range(np.uint64(places.shape[1])):
                square += (places[row, axis] - places[other, axis]) ** 2
            fresh = square > apart * apart
        if fresh:
            kept[count] = row
            count += 1
    return count
