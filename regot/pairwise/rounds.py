"""The search, as a table of proposers in rounds of rising cost. Easy pairs stop after one."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from regot.engine.motions import Motion
from regot.judge.evidence import Evidence
from regot.judge.fits import AGREEING, TOUCHING, is_solid
from regot.judge.rules import confidence, decide
from regot.judge.suspicion import is_suspect
from regot.judge.verdict import Verdict
from regot.pairwise.candidates import Pool
from regot.pairwise.challenge import challenged, widened
from regot.pairwise.rank import distinct, evidence_for, leader
from regot.prepare.level import OCTAVE
from regot.propose.base import Brief, Proposer
from regot.propose.features import COARSE_FEATURES, FINE_FEATURES, MEDIUM_FEATURES
from regot.propose.votes import ByVotes

log = logging.getLogger("regot")


SURE = 1.6  # The confidence that ends the search early: few trials flatter a leader.
STANDING = 0.7  # That which ends it once a leader has outlasted a further round.

ROUNDS: dict[int, tuple[tuple[Proposer, ...], ...]] = {  # By dimension.
    2: (
        (ByVotes(OCTAVE, 150, 6),),
        (ByVotes(0, 300, 15),),
        (ByVotes(0, 600, 18),),
    ),
    3: (
        (COARSE_FEATURES,),
        (MEDIUM_FEATURES,),
        (FINE_FEATURES,),
    ),
}


def search(pool: Pool) -> Pool:
    """Spend more only while the answer is in doubt."""
    rounds, earlier = ROUNDS[pool.pair.dim], None
    for number, proposers in enumerate(rounds, 1):
        log.info("Searching for the pose, round %d", number)
        pool = played(pool, proposers, Brief())
        evidence = evidence_for(pool, first := leader(pool))
        stays = earlier is not None and not distinct(pool.pair, earlier, first)
        last = number == len(rounds) or (stays and confidence(evidence) >= STANDING)
        # A challenge seldom raises a poor leader, and the next round may well replace it.
        promising = confidence(evidence) >= SURE or is_solid(first.fit, pool.pair.dim)
        if promising or last:
            pool = challenged(pool)
            if decide(evidence_for(pool, leader(pool))).verdict == Verdict.AMBIGUOUS:
                pool = widened(pool)
            evidence = evidence_for(pool, leader(pool))
        verdict = decide(evidence).verdict
        suspect = number == 1 and is_suspect(leader(pool).fit)  # It may have a twin at any angle.
        if verdict == Verdict.OK and confidence(evidence) >= SURE and not suspect:
            break
        if number > 1 and verdict != Verdict.FAILED and _is_plain(evidence):
            break
        if last and verdict != Verdict.AMBIGUOUS and not distinct(pool.pair, leader(pool), first):
            break
        earlier = leader(pool)
    return pool


def _is_plain(evidence: Evidence) -> bool:
    """Whether so much fits that no better pose can have been missed."""
    fit = evidence.fit
    return fit is not None and fit.share >= TOUCHING and fit.agreement >= AGREEING


def played(pool: Pool, proposers: Sequence[Proposer], brief: Brief) -> Pool:
    pair = pool.pair
    if pool.held.lock:  # Proposers know families of poses, not what may follow a given one.
        pair = replace(
            pair, motion=Motion("similarity" if pair.motion.scales else "rigid", pair.dim)
        )
    for proposer in proposers:
        for proposal in proposer.propose(pair, brief):
            pool = pool.with_proposal(proposal)
    return pool
