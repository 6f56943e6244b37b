"""Candidate poses, each settled and weighed, and who among them leads."""

from dataclasses import dataclass, field

import numpy as np

from regot.engine.icp import Iteration
from regot.evidence import Evidence, gather
from regot.geometry.poses import move
from regot.problem import Problem
from regot.refine import settle

TRIAL_SAMPLE = 1500  # Points of each scan on which a candidate is weighed.
DISTINCT = 3.0  # In voxels: poses closer than this are one.
TIE = 0.9  # The pose as given wins with this share of the best score.


@dataclass(eq=False)
class Candidate:
    start: np.ndarray
    history: list[Iteration]
    evidence: Evidence
    given: bool = False
    consensus: int = 0  # Feature matches that the pose explains.

    @property
    def pose(self) -> np.ndarray:
        return self.history[-1].transform if self.history else self.start

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.start) < 0)

    @property
    def score(self) -> float:
        return self.evidence.score


@dataclass
class Contest:
    problem: Problem
    candidates: list[Candidate] = field(default_factory=list)
    matches: tuple[np.ndarray, np.ndarray, float] | None = None  # Source, target, inlier distance.

    def trial(self, start: np.ndarray, reach: float = 4.0, given: bool = False) -> Candidate:
        """Settle and weigh a pose that may be `reach` voxels off."""
        history = settle(self.problem, start, reach)
        pose = history[-1].transform if history else start
        return Candidate(start, history, gather(self.problem, pose, TRIAL_SAMPLE), given)

    def enter(self, *candidates: Candidate) -> None:
        self.candidates += candidates
        for candidate in self.candidates:
            candidate.consensus = self.consensus(candidate.pose)

    def consensus(self, pose: np.ndarray) -> int:
        if self.matches is None:
            return 0
        source, target, reach = self.matches
        gaps = move(source, pose) - target
        return int(np.count_nonzero(np.einsum("ij,ij->i", gaps, gaps) < reach * reach))

    def untried(self, poses: np.ndarray, count: int, apart: float) -> list[np.ndarray]:
        """The first `count` of `poses` that lie `apart` from each other and from any candidate."""
        probes = self.problem.probes
        known = [pose for each in self.candidates for pose in (each.start, each.pose)]
        stack = np.array([*known, *poses]).reshape(-1, len(probes[0]) + 1, len(probes[0]) + 1)
        places = probes @ stack[:, :-1, :-1].mT + stack[:, None, :-1, -1]
        places = places.reshape(len(stack), probes.size) / len(probes) ** 0.5
        sides = np.linalg.det(stack) > 0
        fresh, chosen = np.ones(len(stack), bool), []
        for index in range(len(stack)):
            if index >= len(known):
                if len(chosen) == count:
                    break
                if not fresh[index]:
                    continue
                chosen.append(stack[index])
            gaps = places - places[index]
            fresh &= (np.einsum("ij,ij->i", gaps, gaps) > apart * apart) | (sides != sides[index])
        return chosen

    def distinct(self, first: Candidate, second: Candidate) -> bool:
        return self.problem.gap(first.pose, second.pose) > DISTINCT * self.problem.voxel

    def leader(self, among: list[Candidate] | None = None) -> Candidate:
        among = [each for each in among or self.candidates if not each.mirrored]
        return max(among, key=lambda each: each.score / (TIE if each.given else 1))

    def rival(self, leader: Candidate) -> Candidate | None:
        others = [c for c in self.candidates if not c.mirrored and self.distinct(c, leader)]
        return max(others, key=lambda each: each.score, default=None)

    def mirror(self) -> Candidate | None:
        return max((c for c in self.candidates if c.mirrored), key=lambda c: c.score, default=None)
