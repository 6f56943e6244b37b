"""The scale between two clouds, where the motion may change it by any factor."""

import numpy as np

from regot.geometry.poses import scale_of
from regot.judge.rules import confidence
from regot.pairwise.candidates import Pool
from regot.pairwise.rank import evidence_for, leader
from regot.pairwise.rounds import ROUNDS, played
from regot.prepare.pair import ScanPair
from regot.propose.base import Brief

STEP = 2**0.25  # Features and consensus bear half of this.
RUNGS = 9  # Either way from the ratio of the clouds' sizes, which partial overlap biases.
FOUND = 2.5  # The confidence that ends the search.


def find_scale(pair: ScanPair) -> tuple[float, np.ndarray]:
    """The factor, and a transform that has it."""
    guess = pair.target.frame.scale / pair.source.frame.scale
    factors = [guess * STEP**rung for rung in sorted(range(-RUNGS, RUNGS + 1), key=abs)]
    if 0.03 < guess < 30:  # The files may well share a unit.
        factors.insert(1, 1.0)
    found = []
    for factor in factors:
        scaled = pair.at_scale(factor)
        pool = Pool(scaled, np.eye(pair.dim + 1)).with_given()
        pool = played(pool, ROUNDS[pair.dim][0], Brief(mirrors=False))
        best = leader(pool)
        # Shares of the smaller scan would favour a source shrunk onto some flat patch.
        worth = max(best.fit.score, 0) * best.fit.voxels
        found.append((worth, scaled.frames.outward(best.pose)))
        if confidence(evidence_for(pool, best)) >= FOUND and worth >= max(
            each[0] for each in found
        ):
            break
    transform = max(found, key=lambda each: each[0])[1]
    return scale_of(transform), transform
