"""Which candidate leads, and how each of the others stands beside it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regot.judge.closely import closer_witnesses
from regot.judge.evidence import Evidence, Rival
from regot.judge.fits import COVERING
from regot.judge.pieces import shared_pieces
from regot.judge.rivalry import FAR_SCORE, contends, overrules
from regot.judge.witnesses import from_both_sides, out_of_place, witnesses
from regot.pairwise.candidates import Candidate, Care, Pool
from regot.prepare.pair import ScanPair

DISTINCT = 3.0  # In voxels: poses closer than this are one.
MOST_CHANGES = 4  # Of leader, each overruled by the next. Witnesses could go round in a circle.


def gap(first: Candidate, second: Candidate) -> float:
    between = first.places - second.places
    return float(between.dot(between)) ** 0.5


def distinct(pair: ScanPair, first: Candidate, second: Candidate) -> bool:
    return gap(first, second) > min(DISTINCT * pair.voxel, 0.5 * pair.radius)


def beside(pool: Pool, judged: Candidate, other: Candidate) -> Rival:
    pair, known = pool.pair, pool.witnessed
    if (judged, other) not in known:
        contacts = [judged.contacts, other.contacts]
        if min(judged.care, other.care) >= Care.EXAMINED:
            sides = (judged, other), (other, judged)
            contacts = [
                from_both_sides(a.contacts, b.contacts, a.pose, pair.voxel) for a, b in sides
            ]
        found = witnesses(pair.surfaces, *contacts)
        if judged.closely and other.closely and pair.magnified:
            found = closer_witnesses(pair.magnified, (judged.closely, other.closely), found)
        known[judged, other] = found
    against, backing = known[judged, other]
    converged = min(judged.care, other.care) >= Care.CONVERGED
    distance = gap(judged, other) * pair.target.frame.scale
    return Rival(other.fit, against, backing, converged, distance, other.opposite)


def rivals(pool: Pool, judged: Candidate, least: float = -np.inf) -> list[Candidate]:
    """The proper poses distinct from `judged` that score at least `least`, the best first."""
    others = (each for each in pool.candidates if not each.mirrored and each.fit.score >= least)
    apart = (each for each in others if distinct(pool.pair, each, judged))
    return sorted(apart, key=lambda each: -each.fit.score)


def contenders(pool: Pool, judged: Candidate) -> list[Candidate]:
    others, dim = _notable(pool, judged), pool.pair.dim
    return [each for each in others if contends(judged.fit, beside(pool, judged, each), dim)]


def _notable(pool: Pool, judged: Candidate) -> list[Candidate]:
    """The rivals that could have a say: they score, or cover about as much, as a second body."""
    most = COVERING * judged.fit.voxels
    return [c for c in rivals(pool, judged) if c.fit.score >= 0 or c.fit.voxels >= most]


def leader(pool: Pool, among: Sequence[Candidate] = ()) -> Candidate:
    """The proper pose that scores most, unless what the scans saw tells for another."""
    pair, among = pool.pair, [each for each in among or pool.candidates if not each.mirrored]
    best = max(among, key=lambda each: each.fit.score)
    for _ in range(MOST_CHANGES):
        least = FAR_SCORE * best.fit.score
        others = (each for each in among if each.fit.score >= least and distinct(pair, each, best))
        # A close fit may take the lead from a rough one, which is then looked at in its turn.
        stood = [(replace(beside(pool, best, c), converged=c.care > 0), c) for c in others]
        if not (winners := [each for each in stood if overrules(best.fit, each[0], pair.dim)]):
            break
        best = max(winners, key=lambda each: each[0].backing.facets - each[0].against.facets)[1]
    return best


def evidence_for(pool: Pool, judged: Candidate) -> Evidence:
    """All that the candidates themselves show."""
    pair = pool.pair
    mirrored = (each for each in pool.candidates if each.mirrored)
    mirror = max(mirrored, key=lambda each: each.fit.score, default=None)
    return Evidence(
        pair.dim,
        judged.fit,
        tuple(beside(pool, judged, each) for each in _notable(pool, judged)),
        None if mirror is None else beside(pool, judged, mirror),
        challenged=was_challenged(pool, judged),
        pieces=shared_pieces(judged.contacts, judged.pose, pair.voxel) if pair.dim == 2 else None,
        misplaced=out_of_place(pair.surfaces, judged.contacts).points if pair.dim == 2 else 0,
    )


def was_challenged(pool: Pool, judged: Candidate) -> bool:
    return any(c.challenged and not distinct(pool.pair, c, judged) for c in pool.candidates)
