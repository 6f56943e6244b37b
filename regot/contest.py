"""Candidate poses, each settled and weighed, and who among them leads."""

from dataclasses import dataclass, field

import numpy as np

from regot.engine.loop import Iteration
from regot.evidence import Evidence, gather
from regot.geometry.poses import move, scale_of
from regot.prepare.pair import ScanPair
from regot.refine import settle

TRIAL_SAMPLE = 1500  # Points of each scan on which a candidate is weighed.
DISTINCT = 3.0  # In voxels: poses closer than this are one.
CHANCE_MATCHES = 10  # Added to every consensus, so that small counts decide nothing.
CLEAN = 8  # So a clean fit outranks one with a third more overlap, a tenth of it clashing.
SCALES = 0.6, 1.6  # A fit that leaves this range is collapsing, or exploding.


@dataclass(eq=False)
class Candidate:
    start: np.ndarray
    reach: float  # How far off `start` was taken to be, in voxels.
    history: list[Iteration]
    evidence: Evidence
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

    @property
    def score(self) -> float:
        return self.evidence.score + 1e-12

    @property
    def merit(self) -> float:
        """What surfaces and features say together."""
        return self.score * (self.consensus + CHANCE_MATCHES)

    def merit_beside(self, other: "Candidate") -> float:
        """`merit`, with matches that both explain counting only as far as the scores agree."""
        shared = np.count_nonzero(self.explains & other.explains)
        return self.merit - self.score * shared * max(1 - self.score / other.score, 0)

    def ties(self, other: "Candidate", overlap: float = 0.5) -> bool:
        """Whether this fits as cleanly as `other`, over at least `overlap` of its area.

        More overlap proves little: a staircase overlaps itself most where it is wrong.
        """
        own, best = self.evidence, other.evidence
        clean = 1 - own.agreement <= min(2 * (1 - best.agreement) + 0.02, 1.1 - best.agreement)
        return (
            clean
            and own.coinciding >= overlap * best.coinciding
            and self.score >= overlap * other.score
        )


@dataclass
class Contest:
    pair: ScanPair
    given: np.ndarray  # The pose as given, in the working frame.
    candidates: list[Candidate] = field(default_factory=list)
    _matches: list[tuple[np.ndarray, np.ndarray, float]] = field(default_factory=list)

    @property
    def wide(self) -> float:
        """The reach, in voxels, for a start of which little is known."""
        return max(8.0, 0.4 * self.pair.radius / self.pair.voxel)

    def trial(self, start: np.ndarray, reach: float = 4.0) -> Candidate:
        """Settle and weigh a pose that may be `reach` voxels off."""
        history = settle(self.pair, start, reach)
        if history and not SCALES[0] < scale_of(history[-1].transform) < SCALES[1]:
            history = []
        pose = history[-1].transform if history else start
        return Candidate(start, reach, history, gather(self.pair, pose, TRIAL_SAMPLE))

    def enter(self, *candidates: Candidate) -> None:
        for candidate in candidates:
            parts = [_explained(candidate.pose, *each) for each in self._matches]
            candidate.explains = np.concatenate([np.empty(0, bool), *parts])
        self.candidates += [each for each in candidates if each not in self.candidates]

    def add_matches(self, source: np.ndarray, target: np.ndarray, reach: float) -> None:
        """Take in feature matches, which a pose explains if it brings them within `reach`."""
        self._matches.append((source, target, reach))
        self.enter(*self.candidates)

    def consensus_share(self, candidate: Candidate) -> float:
        return candidate.consensus / max(len(candidate.explains), 1)

    def untried(self, poses: np.ndarray, count: int, apart: float) -> list[np.ndarray]:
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

    def leader(self, among: list[Candidate] | None = None) -> Candidate:
        """The best proper pose; of distinct ones that tie, the closest to the pose as given."""
        among = [each for each in among or self.candidates if not each.mirrored]
        best = max(among, key=lambda each: each.score * each.merit * each.evidence.clean**CLEAN)
        tied = [each for each in among if each.ties(best) and self._distinct(each, best)]
        nearest = min([best, *tied], key=lambda each: self.pair.gap(each.pose, self.given))
        # A pose from nowhere near has no claim to a tie.
        near = self.pair.gap(nearest.pose, self.given) < self.wide * self.pair.voxel
        return nearest if near else best

    def rivals(self, candidate: Candidate) -> list[Candidate]:
        """The proper poses distinct from `candidate`, the best first."""
        others = [c for c in self.candidates if not c.mirrored and self._distinct(c, candidate)]
        return sorted(others, key=lambda each: -each.merit_beside(candidate))

    def best_mirrored_score(self) -> float:
        return max((each.score for each in self.candidates if each.mirrored), default=0.0)

    def _distinct(self, first: Candidate, second: Candidate) -> bool:
        apart = min(DISTINCT * self.pair.voxel, 0.5 * self.pair.radius)
        return self.pair.gap(first.pose, second.pose) > apart


def _explained(
    pose: np.ndarray, source: np.ndarray, target: np.ndarray, reach: float
) -> np.ndarray:
    gaps = move(source, pose) - target
    return np.einsum("ij,ij->i", gaps, gaps) < reach * reach
