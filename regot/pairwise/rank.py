"""Which candidate leads, and which are its rivals."""

from collections.abc import Sequence

import numpy as np

from regot.pairwise.candidates import Candidate, Pool
from regot.prepare.pair import ScanPair

DISTINCT = 3.0  # In voxels: poses closer than this are one.
CHANCE_MATCHES = 10  # Added to every consensus, so that small counts decide nothing.
CLEAN = 8  # So a clean fit outranks one with a third more overlap, a tenth of it clashing.


def merit(candidate: Candidate) -> float:
    """What surfaces and features say together."""
    return candidate.overlap.score * (candidate.consensus + CHANCE_MATCHES)


def merit_beside(candidate: Candidate, other: Candidate) -> float:
    """`merit`, with matches that both explain counting only as far as the scores agree."""
    shared, score = np.count_nonzero(candidate.explains & other.explains), candidate.overlap.score
    return merit(candidate) - score * shared * max(1 - score / other.overlap.score, 0)


def ties(candidate: Candidate, other: Candidate, share: float = 0.5) -> bool:
    """Whether it fits as cleanly as `other`, over at least `share` of its area.

    More overlap proves little: a staircase overlaps itself most where it is wrong.
    """
    own, best = candidate.overlap, other.overlap
    clean = 1 - own.agreement <= min(2 * (1 - best.agreement) + 0.02, 1.1 - best.agreement)
    return clean and own.coinciding >= share * best.coinciding and own.score >= share * best.score


def leader(pool: Pool, among: Sequence[Candidate] = ()) -> Candidate:
    """The best proper pose; of distinct ones that tie, the closest to the pose as given."""
    pair, among = pool.pair, [each for each in among or pool.candidates if not each.mirrored]
    best = max(among, key=lambda each: each.overlap.score * merit(each) * each.overlap.clean**CLEAN)
    tied = [each for each in among if ties(each, best) and distinct(pair, each, best)]
    nearest = min([best, *tied], key=lambda each: pair.gap(each.pose, pool.given))
    # A pose from nowhere near has no claim to a tie.
    return nearest if pair.gap(nearest.pose, pool.given) < pair.wide * pair.voxel else best


def rivals(pool: Pool, candidate: Candidate) -> list[Candidate]:
    """The proper poses distinct from `candidate`, the best first."""
    others = [c for c in pool.candidates if not c.mirrored and distinct(pool.pair, c, candidate)]
    return sorted(others, key=lambda each: -merit_beside(each, candidate))


def distinct(pair: ScanPair, first: Candidate, second: Candidate) -> bool:
    return pair.gap(first.pose, second.pose) > min(DISTINCT * pair.voxel, 0.5 * pair.radius)
