"""From two prepared scans to a judged pose: search, choose, refine, judge."""

import logging
from dataclasses import replace

import numpy as np

from regot.engine.loop import Iteration
from regot.geometry.poses import scale_of
from regot.judge.fits import FAULTLESS, free_count
from regot.judge.rivalry import better_rival
from regot.judge.rules import Finding, confidence, decide
from regot.judge.verdict import Verdict
from regot.matchers import Matcher
from regot.pairwise.assess import (
    Assessment,
    assessment_of,
    assessment_of_bare,
    assessment_of_pattern,
    assessment_of_points,
)
from regot.pairwise.candidates import Candidate, Care, Pool, advanced, trial
from regot.pairwise.challenge import looked_at, with_rivals
from regot.pairwise.colour import by_colour
from regot.pairwise.rank import contenders, distinct, evidence_for, leader, was_challenged
from regot.pairwise.refine import finish, precision_at
from regot.pairwise.rounds import search
from regot.pairwise.scale import find_scale
from regot.pairwise.settle import settle
from regot.pairwise.sparse import fit_as_points
from regot.prepare.pair import ScanPair
from regot.propose.axes import axis_starts
from regot.propose.matcher_runs import AXIS_STARTS, run_matcher

log = logging.getLogger("regot")

TIE = 0.5  # Of the leader's overlap: enough for a pose near that given to be preferred.
CLOSE_REACH = 1.0  # In voxels.
DEAR_TO_THIN = 300_000  # Points. With more, the precision is worked out while the levels last.
BARE = 0.2  # The confidence of a pose that has found no more than a floor.
STAYS = 0.3  # Of the leader's overlap: enough for the pose as given, where sliding only adds more.


def register(
    pair: ScanPair,
    matcher: Matcher | None,
    init: np.ndarray | None,
    refine: bool,
    seed: int,
    colour: str | None = "auto",
) -> tuple[np.ndarray, list[Iteration], Assessment]:
    """The transform, its history in the working frame, and its assessment."""
    pool = _opened(pair, init, asked=matcher is None and init is not None)
    if matcher is not None:
        pool = _with_matcher(
            pool, matcher, AXIS_STARTS if init is None else 0, np.random.default_rng(seed)
        )
    elif init is not None:  # A short reach keeps a good start; a wide one mends a rough start.
        pool = pool.with_given(pool.pair.wide, asked=True)
    pool, chosen = _chosen(pool)
    history, pose = list(chosen.history), chosen.pose
    if not refine:
        history, pose = [each for each in history if each.stage == "matcher"], chosen.start
    assessment = assessment_of(pool, chosen, pose, True)
    doubtful = refine and matcher is None and assessment.judgement.verdict != Verdict.OK
    if doubtful and (bare := fit_as_points(pool.pair, pool.given, pose)):
        history, pose = bare[0], bare[0][-1].transform
        assessment = assessment_of_bare(pool.pair, bare[1])
    elif doubtful and (told := _coloured(pool, chosen, assessment, colour, init is not None)):
        history, assessment = list(told[0].history), told[1]
        pose = told[0].pose
    if assessment.precision is None and len(pool.pair.target.cloud) > DEAR_TO_THIN:
        assessment = replace(assessment, precision=precision_at(pool.pair, pose))
    return pool.pair.frames.outward(pose), history, assessment


def assess(
    pair: ScanPair,
    transform: np.ndarray,
    matched: bool = True,
    colour: str | None = "auto",
) -> Assessment:
    """Judge a transform against the best that a search finds."""
    if pair.dim > 3:
        pair = pair.at_scale(scale_of(transform))
        return assessment_of_points(pair, pair.frames.inward(transform), matched)
    pool = _opened(pair, transform, asked=True)
    pool, chosen = _chosen(pool)
    assessment = assessment_of(pool, chosen, pool.given, matched)
    doubtful = matched and assessment.judgement.verdict != Verdict.OK
    if doubtful and (told := _coloured(pool, chosen, assessment, colour, True, pool.given)):
        return told[1]
    return assessment


def _coloured(
    pool: Pool,
    chosen: Candidate,
    shaped: Assessment,
    colour: str | None,
    local: bool,
    judged: np.ndarray | None = None,
) -> tuple[Candidate, Assessment] | None:
    """The pose that colour tells, and its assessment or that of `judged`, in place of `shaped`."""
    if colour is None or (found := by_colour(pool, chosen, colour, local)) is None:
        return None
    pair, best, before = pool.pair, found.candidate, decide(shaped.evidence)
    if before in (Finding.ASSUMED, Finding.MIRRORED) and not distinct(pair, best, chosen):
        return None  # No pattern mends a wrong scale, tilt or axis.
    assessment = assessment_of_pattern(pair, found, best.pose if judged is None else judged)
    unsure = decide(assessment.evidence) in (Finding.PATTERN_ALONE, Finding.PATTERN_FAINT)
    if unsure and before.verdict != Verdict.FAILED:
        return None
    return best, assessment


def _opened(pair: ScanPair, init: np.ndarray | None, asked: bool) -> Pool:
    """A pool in frames of one scale, whose first candidate is the pose as given."""
    transform = np.eye(pair.dim + 1) if init is None else init
    pair, factor, scaled = pair.flattened(init), scale_of(transform), None
    if pair.motion.scales and init is None:
        log.info("Searching for the scale")
        factor, scaled = find_scale(pair)
        if not 0.8 < factor < 1.25:  # The files' own placing means nothing at another scale.
            transform = scaled
    pair = pair.at_scale(factor)
    pool = Pool(pair, pair.frames.inward(transform)).with_given(asked=asked)
    if asked:  # A start that is already right must not be drawn to something else nearby.
        pool = pool.with_given(CLOSE_REACH, asked=True)
    return pool if scaled is None else pool.with_candidates(trial(pair, pair.frames.inward(scaled)))


def _with_matcher(pool: Pool, matcher: Matcher, more_starts: int, rng: np.random.Generator) -> Pool:
    log.info("Running the matcher")
    pair, starts = pool.pair, [pool.given, *axis_starts(pool.pair, more_starts)]
    for start, run in zip(starts, run_matcher(pair, matcher, starts, rng), strict=True):
        tried = trial(pair, run[-1].transform if run else start, pair.wide / 2)
        pool = pool.with_candidates(replace(tried, history=(*run, *tried.history), asked=True))
    return pool


def _chosen(pool: Pool) -> tuple[Pool, Candidate]:
    """After a search, the best of the caller's own candidates, or else of all, refined."""
    pool, chosen = _refined(search(pool))
    if not chosen.asked and better_rival(evidence_for(pool, chosen)):  # A closer look told for it.
        return _refined(pool)
    return pool, chosen


def _refined(pool: Pool) -> tuple[Pool, Candidate]:
    log.info("Refining")
    pair, asked = pool.pair, [each for each in pool.candidates if each.asked]
    first = leader(pool, asked)
    if not asked and _is_better_left(pool, first):
        first = pool.candidates[0]
    if free_count(first.fit, pair.dim):
        chosen = _held(pool, first, asked)
    else:
        chosen = _finished(pair, _nearest_given(pool, first, asked))
    pool = pool.with_candidates(chosen)
    pool, chosen = looked_at(pool, pool.candidates[chosen.number], fixed=True)
    if was_challenged(pool, chosen) or contenders(pool, chosen):
        return pool, chosen
    pool = with_rivals(pool, chosen)
    return looked_at(pool, pool.candidates[chosen.number], fixed=True)


def _is_better_left(pool: Pool, first: Candidate) -> bool:
    """Whether the leader is a scrap of chance, while most of the scans meet as they were given.
    What came or went between them may outscore all of a bare table or floor."""
    given, (share, clean, _) = pool.candidates[0].fit, FAULTLESS
    meets = given.share >= share and given.clean >= clean
    sure = confidence(evidence_for(pool, first))
    return meets and sure < (1 if first.fit.voxels < STAYS * given.voxels else BARE)


def _nearest_given(pool: Pool, first: Candidate, asked: list[Candidate]) -> Candidate:
    """Of the poses that the scans cannot choose between, the nearest to the pose as given."""
    pair = pool.pair
    tied = [c for c in contenders(pool, first) if (c.asked if asked else _as_good(c, first, TIE))]
    nearest = min([first, *tied], key=lambda each: pair.gap(each.pose, pool.given))
    # A pose from nowhere near has no claim to a tie.
    return nearest if pair.gap(nearest.pose, pool.given) < pair.wide * pair.voxel else first


def _as_good(candidate: Candidate, other: Candidate, share: float) -> bool:
    """Whether it fits as cleanly as `other`, over at least `share` of its area.

    More overlap proves little: a staircase overlaps itself most where it is wrong.
    """
    own, best = candidate.fit, other.fit
    clean = 1 - own.agreement <= min(2 * (1 - best.agreement) + 0.02, 1.1 - best.agreement)
    return clean and own.voxels >= share * best.voxels and own.score >= share * best.score


def _held(pool: Pool, first: Candidate, asked: list[Candidate]) -> Candidate:
    """Fit again with the free motions locked, from the pose as given if that finds the surface."""
    pair = pool.pair
    stayed = (
        each
        for each in asked or pool.candidates
        if each.from_given
        and free_count(each.fit, pair.dim)
        and _as_good(each, first, STAYS)
        and pair.gap(each.pose, each.start) < pair.wide * pair.voxel
    )
    chosen = next(stayed, first)
    if not chosen.from_given and not asked:  # A searched pose has no place to keep.
        return _finished(pair, chosen)
    twists = np.ascontiguousarray(chosen.overlap.motions[:, free_count(chosen.fit, pair.dim) :])
    earlier = [each for each in chosen.history if each.stage == "matcher"]
    history = (*earlier, *settle(pair, chosen.start, chosen.reach, twists))
    return _finished(pair, replace(chosen, history=history), twists)


def _finished(pair: ScanPair, candidate: Candidate, twists: np.ndarray | None = None) -> Candidate:
    return advanced(pair, candidate, finish(pair, candidate.pose, twists), Care.CONVERGED)
