"""The search, as a table of proposers in rounds of rising cost. Easy pairs stop after one."""

import logging
from typing import NamedTuple

from regot.judge.rules import backing, confidence, decide, is_whole
from regot.judge.verdict import Verdict
from regot.matchers import Sliced
from regot.pairwise.assess import evidence_for
from regot.pairwise.candidates import Pool
from regot.pairwise.rank import leader
from regot.prepare.level import OCTAVE
from regot.propose.axes import ByAxes
from regot.propose.base import Brief, Proposer
from regot.propose.features import COARSE_FEATURES, FINE_FEATURES, MEDIUM_FEATURES
from regot.propose.given import RoughlyGiven
from regot.propose.matcher_runs import ByMatcher
from regot.propose.votes import ByVotes

log = logging.getLogger("regot")


class Round(NamedTuple):
    """Few rivals flatter a leader, so to end the search early takes more than to be called ok."""

    proposers: tuple[Proposer, ...]
    sure: float = 2.0  # The confidence that ends it,
    backed: float = 0.04  # with, in 3-D, this share of the feature matches times the agreement.


ROUNDS = {  # By dimension.
    2: (
        Round((ByVotes(OCTAVE, 150, 6), ByAxes()), sure=4.0),
        Round((ByVotes(0, 300, 15), RoughlyGiven(), ByMatcher(Sliced()))),
        Round((ByVotes(0, 600, 18),)),
    ),
    3: (
        Round((COARSE_FEATURES, ByAxes()), sure=4.0, backed=0.1),
        Round((MEDIUM_FEATURES, RoughlyGiven(), ByMatcher(Sliced()))),
        Round((FINE_FEATURES,)),
    ),
}


def search(pool: Pool, brief: Brief) -> Pool:
    """Spend more only while the answer is in doubt."""
    for number, plan in enumerate(ROUNDS[pool.pair.dim]):
        log.info("Searching for the pose, round %d", number + 1)
        pool = played(pool, plan, brief)
        if _is_decided(pool, plan, number):
            break
    return pool


def played(pool: Pool, plan: Round, brief: Brief) -> Pool:
    for proposer in plan.proposers:
        for proposal in proposer.propose(pool.pair, brief):
            pool = pool.with_proposal(proposal)
    return pool


def _is_decided(pool: Pool, plan: Round, number: int) -> bool:
    evidence = evidence_for(pool, leader(pool))
    own, verdict = evidence.standing, decide(evidence).verdict
    assert own is not None
    if number and verdict in (Verdict.AMBIGUOUS, Verdict.DEGENERATE):
        return True
    if own.dim == 3 and backing(own) * own.overlap.agreement < plan.backed and not is_whole(own):
        return False
    return verdict == Verdict.OK and confidence(own) >= plan.sure
