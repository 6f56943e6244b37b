"""Try to unseat the leader: seek its rivals on purpose, and look closely at any that contend."""

from dataclasses import replace

from regot.judge.fits import FAULTLESS, STRAY_FACETS, free_count, is_solid, weak_count
from regot.judge.refuting import OUTWEIGH, has_body
from regot.judge.rivalry import TWIN
from regot.judge.suspicion import may_be_look_alike, needs_excuse
from regot.judge.witnesses import witness_rows
from regot.pairwise.candidates import Candidate, Care, Pool, advanced
from regot.pairwise.rank import beside, contenders, evidence_for, leader, rivals, was_challenged
from regot.pairwise.settle import converge
from regot.propose.base import Brief, Leader
from regot.propose.lines import ByLines
from regot.propose.opposite import ByOppositeSide
from regot.propose.reflections import ByReflections
from regot.propose.repeats import ByRepeats
from regot.propose.votes import ByLeftovers

MOST_LEADERS = 5  # That are challenged in one go. Each is about a bay nearer the truth.
MOST_SCRAPS = 2  # Of those, while none is a fit: one scrap only leads to the next.
MOST_LOOKS, MOST_HOPEFULS = 40, 3


def challenged(pool: Pool) -> Pool:
    first = leader(pool)
    for number in range(MOST_LEADERS):
        if number >= MOST_SCRAPS and not is_solid(first.fit, pool.pair.dim):
            break
        # Where a motion is free, there is no end of rivals; one try shows if anything pins it.
        if free_count(first.fit, pool.pair.dim) and any(c.challenged for c in pool.candidates):
            return looked_at(pool, first)[0]
        if not was_challenged(pool, first):
            pool = with_rivals(pool, first)
            first = leader(pool)
        if was_challenged(pool, first):
            pool, first = looked_at(pool, first)
            if was_challenged(pool, first):
                break
    return pool


def widened(pool: Pool) -> Pool:
    """Where rivals contend, the truth may lie a bay beyond one of them, and not the leader."""
    untried = (c for c in contenders(pool, leader(pool)) if not was_challenged(pool, c))
    rival = min(untried, key=lambda each: each.fit.contradicted, default=None)
    return pool if rival is None else challenged(with_rivals(pool, rival))


def with_rivals(pool: Pool, first: Candidate) -> Pool:
    """Those of its whole surface; then, if details decide, those of the details."""
    pool = pool.with_candidates(replace(first, challenged=True))
    telling = None
    for again in (False, True):
        twins = rivals(pool, first, TWIN * first.fit.score)
        if again:
            if not twins or leader(pool).number != first.number:
                break
            telling = witness_rows(pool.pair.surfaces[0], first.contacts[0], twins[0].contacts[0])
        twin = twins[0].pose if twins else None
        brief = Brief(leader=Leader(first.pose, first.contacts, first.overlap, twin, telling))
        for proposer in (ByRepeats(),) if again else (ByRepeats(), ByLeftovers(), ByOppositeSide()):
            pool = pool.with_proposals(proposer, brief)
        leads = not again and leader(pool).number == first.number
        if leads and may_be_look_alike(evidence_for(pool, first)):
            pool = pool.with_proposals(ByLines(), brief)
            if needs_excuse(first.fit):
                pool = pool.with_proposals(ByReflections(), brief)
    return pool


def looked_at(pool: Pool, judged: Candidate, fixed: bool = False) -> tuple[Pool, Candidate]:
    """Spend care on contenders until one withstands it, or none is left. Most run into the leader
    or are refuted. Returns the leader then, or `judged` if that is `fixed`."""
    pair = pool.pair
    for _ in range(MOST_LOOKS):
        if free_count(judged.fit, pair.dim) and not judged.care:
            pool = _with_weak_motions_fitted(pool, judged)
            judged = pool.candidates[judged.number] if fixed else leader(pool)
        if free_count(judged.fit, pair.dim) or not (others := contenders(pool, judged)):
            break
        # The pose as given comes first: it may lie in a basin too shallow for the search to see.
        rival = max(others, key=lambda each: (each.from_given and not each.care, each.fit.score))
        if _is_spent(pool, min(judged.care, rival.care)):
            if fixed or (hopeful := _hopeful(pool, judged, others)) is None:
                break
            rival = hopeful
        care = min(judged.care, rival.care)
        # A closer fit would draw a second body towards the first, or wander along a floor.
        body = rival.fit.share >= FAULTLESS[0] and has_body(beside(pool, judged, rival).backing)
        kept = rival if body or rival.opposite else None
        for each in (judged, rival):
            if each.care == care:
                steps = (
                    []
                    if care or each is kept
                    else converge(pair, each.pose, each.fit.constraints[0])
                )
                pool = pool.with_candidates(advanced(pair, each, steps, Care(care + 1)))
        judged = pool.candidates[judged.number] if fixed else leader(pool)
    return pool, judged


def _is_spent(pool: Pool, care: Care) -> bool:
    return care == Care.MAGNIFIED or (care == Care.EXAMINED and pool.pair.magnified is None)


def _hopeful(pool: Pool, judged: Candidate, others: list[Candidate]) -> Candidate | None:
    """A contender that a closer look might put in the lead: far less contradicts it."""
    faults = max(judged.fit.contradicted, judged.closely.faults / 2 if judged.closely else 0)
    if faults < STRAY_FACETS:
        return None
    cleaner = [each for each in others if OUTWEIGH * each.fit.contradicted < faults]
    cleaner.sort(key=lambda c: (-beside(pool, judged, c).backing.points, -c.fit.score))
    return next((each for each in cleaner[:MOST_HOPEFULS] if not _is_spent(pool, each.care)), None)


def _with_weak_motions_fitted(pool: Pool, judged: Candidate) -> Pool:
    """What seems free may be held by gentle relief, or by a small feature. If it is free after all,
    the fit has only wandered, which a pose that was given must not."""
    pair = pool.pair
    starts = {each.number: each for each in (judged, pool.candidates[0]) if not each.care}
    for each in starts.values():
        fitted = advanced(pair, each, converge(pair, each.pose, 0), Care.CONVERGED)
        if not (weak_count(fitted.fit) and (each.from_given or each.asked)):
            pool = pool.with_candidates(fitted)
    return pool
