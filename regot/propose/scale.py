"""The scale between two clouds, where the motion may change it by any factor."""

import numpy as np

from regot.contest import Contest
from regot.geometry.poses import scale_of
from regot.prepare.pair import ScanPair
from regot.propose.rounds import search
from regot.verdict import confidence

STEP = 2**0.25  # Features and consensus bear half of this.
RUNGS = 9  # Either way from the ratio of the clouds' sizes, which partial overlap biases.
FOUND = 12.0  # The confidence that ends the search.


def find_scale(pair: ScanPair, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """The factor, and a pose that has it, in the files' coordinates."""
    guess = pair.target.frame.scale / pair.source.frame.scale
    factors = [guess * STEP**rung for rung in sorted(range(-RUNGS, RUNGS + 1), key=abs)]
    if 0.03 < guess < 30:  # The files may well share a unit.
        factors.insert(1, 1.0)
    found = []
    for factor in factors:
        scaled = pair.at_scale(factor)
        contest = Contest(scaled, np.eye(pair.dim + 1))
        contest.enter(contest.trial(contest.given))
        next(search(contest, rng, mirrors=False))
        best = contest.leader()
        # Shares of the smaller scan would favour a source shrunk onto some flat patch.
        merit = best.merit * best.evidence.voxels
        found.append((merit, scaled.frames.outward(best.pose)))
        if confidence(contest, best) >= FOUND and merit >= max(each[0] for each in found):
            break
    pose = max(found, key=lambda each: each[0])[1]
    return scale_of(pose), pose
