"""Candidate poses, each settled and measured. They are values: a change makes a new one."""

from dataclasses import dataclass, field, replace

import numpy as np

from regot.engine.loop import Iteration
from regot.geometry.poses import move, scale_of
from regot.judge.overlap import Overlap, measure_overlap
from regot.pairwise.settle import settle
from regot.prepare.pair import ScanPair
from regot.propose.base import FeatureMatches, Proposal

TRIAL_SAMPLE = 1500  # Points of each scan on which a candidate is measured.
SOUND_SCALES = 0.6, 1.6  # A fit that leaves this range is collapsing, or exploding.


@dataclass(frozen=True)
class Candidate:
    start: np.ndarray
    reach: float  # How far off `start` was taken to be, in voxels.
    history: tuple[Iteration, ...]
    overlap: Overlap
    from_given: bool = False  # Whether `start` is the pose as given.
    asked: bool = False  # Whether it comes from the caller's own start or matcher.
    number: int | None = None  # Its place in the pool.
    explains: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # By feature match.

    @property
    def consensus(self) -> int:
        return int(np.count_nonzero(self.explains))

    @property
    def pose(self) -> np.ndarray:
        return self.history[-1].transform if self.history else self.start

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.start) < 0)


def trial(pair: ScanPair, start: np.ndarray, reach: float = 4.0) -> Candidate:
    """Settle and measure a pose that may be `reach` voxels off."""
    history = settle(pair, start, reach)
    if history and not SOUND_SCALES[0] < scale_of(history[-1].transform) < SOUND_SCALES[1]:
        history = []
    pose = history[-1].transform if history else start
    return Candidate(start, reach, tuple(history), measure_overlap(pair, pose, TRIAL_SAMPLE))


@dataclass(frozen=True)
class Pool:
    """All that has been tried on a pair."""

    pair: ScanPair
    given: np.ndarray  # The pose as given.
    candidates: tuple[Candidate, ...] = ()
    matches: tuple[FeatureMatches, ...] = ()

    def with_candidates(self, *candidates: Candidate) -> "Pool":
        """With new candidates added, and new states of known ones in their places."""
        held = list(self.candidates)
        for each in candidates:
            number = len(held) if each.number is None else each.number
            parts = [_explained(each.pose, matches) for matches in self.matches]
            explains = np.concatenate([np.empty(0, bool), *parts])
            held[number : number + 1] = [replace(each, number=number, explains=explains)]
        return replace(self, candidates=tuple(held))

    def with_given(self, reach: float = 4.0, asked: bool = False) -> "Pool":
        tried = trial(self.pair, self.given, reach)
        return self.with_candidates(replace(tried, from_given=True, asked=asked))

    def with_proposal(self, proposal: Proposal) -> "Pool":
        pool, poses = self, list(proposal.poses[: proposal.trials])
        if proposal.matches is not None:
            pool = replace(self, matches=(*self.matches, proposal.matches))
            pool = pool.with_candidates(*pool.candidates)
        if proposal.apart is not None:
            poses = self._untried(np.array(proposal.poses), proposal.trials, proposal.apart)
        return pool.with_candidates(
            *(
                replace(trial(self.pair, pose, proposal.reach), from_given=proposal.given)
                for pose in poses
            )
        )

    def _untried(self, poses: np.ndarray, count: int, apart: float) -> list[np.ndarray]:
        """The first `count` of `poses` that lie `apart` from each other and from any candidate."""
        probes = self.pair.probes
        known = [each.pose for each in self.candidates]
        stack = np.array([*known, *poses]).reshape(-1, *self.given.shape)
        places = probes @ stack[:, :-1, :-1].mT + stack[:, None, :-1, -1]
        places = places.reshape(len(stack), probes.size) / len(probes) ** 0.5
        proper = np.linalg.det(stack) > 0
        fresh, chosen = np.ones(len(stack), bool), list[np.ndarray]()
        for index in range(len(stack)):
            if index >= len(known):
                if len(chosen) == count:
                    break
                if not fresh[index]:
                    continue
                chosen.append(stack[index])
            gaps = places - places[index]
            fresh &= (np.einsum("ij,ij->i", gaps, gaps) > apart * apart) | (proper != proper[index])
        return chosen


def _explained(pose: np.ndarray, matches: FeatureMatches) -> np.ndarray:
    gaps = move(matches.source, pose) - matches.target
    return np.einsum("ij,ij->i", gaps, gaps) < matches.reach * matches.reach
