"""From two prepared scans to a judged pose: search, choose, refine, judge."""

import logging
from dataclasses import replace

import numpy as np

from regot.contact import NEAR
from regot.contest import Candidate, Contest
from regot.engine.loop import Iteration
from regot.evidence import gather
from regot.geometry.poses import scale_of
from regot.matchers import Matcher
from regot.measure import figures as metrics
from regot.prepare.pair import ScanPair
from regot.propose.rounds import search
from regot.propose.scale import find_scale
from regot.propose.shapes import axis_starts, run_matcher
from regot.refine import finish, settle
from regot.result import Assessment
from regot.verdict import (
    Judgement,
    Verdict,
    backing,
    confidence,
    fits_well,
    free_count,
    is_whole,
    judge,
    near_miss,
)

log = logging.getLogger("regot")

FINAL_SAMPLE = 3000  # Points of each scan on which the refined pose is weighed.
# Few rivals flatter a leader, so to end the search early takes more than to be called ok: by
# round, this confidence, and in 3-D this share of the feature matches times the agreement.
SURE = (4.0, 0.1), (2.0, 0.04)
AXIS_STARTS = 4
STAYS = 0.3  # Of the leader's overlap: enough for the pose as given, where sliding only adds more.
SAME_POINTS = Judgement(Verdict.OK, "The source's points land on the target's own points.")


def register(
    pair: ScanPair, matcher: Matcher | None, init: np.ndarray | None, refine: bool, seed: int
) -> tuple[np.ndarray, list[Iteration], Assessment]:
    """The pose in the files' coordinates, its history in the working frame, and its assessment."""
    rng = np.random.default_rng(seed)
    contest = _open(pair, init, rng)
    pair, own = contest.pair, None
    if matcher is not None:
        log.info("Running the matcher")
        starts = [contest.given, *axis_starts(pair, AXIS_STARTS if init is None else 0)]
        runs = run_matcher(pair, matcher, starts, rng)
        own = [_after(contest, start, run) for start, run in zip(starts, runs, strict=True)]
        contest.enter(*own)
    elif init is not None:
        own = _around_given(contest)
    _search(contest, rng)
    chosen = _refined(contest, own)
    history, pose = chosen.history, chosen.pose
    if not refine:
        history, pose = [each for each in history if each.stage == "matcher"], chosen.start
    return pair.frames.outward(pose), history, _assessment(contest, chosen, pose)


def assess(pair: ScanPair, transform: np.ndarray, seed: int) -> Assessment:
    """Judge a pose, in the files' coordinates, against the best that a search finds."""
    if pair.dim > 3:
        return _assess_points(pair.at_scale(scale_of(transform)), transform)
    rng = np.random.default_rng(seed)
    contest = _open(pair, transform, rng)
    own = contest.candidates[:1]
    _search(contest, rng)
    return _assessment(contest, _refined(contest, own), contest.given)


def _open(pair: ScanPair, init: np.ndarray | None, rng: np.random.Generator) -> Contest:
    """A contest in frames of one scale, whose first candidate is the pose as given."""
    given = np.eye(pair.dim + 1) if init is None else init
    pair, factor, scaled = pair.flattened(init), scale_of(given), None
    if pair.motion.scales and init is None:
        log.info("Searching for the scale")
        factor, scaled = find_scale(pair, rng)
        if not 0.8 < factor < 1.25:  # The files' own placing means nothing at another scale.
            given = scaled
    pair = pair.at_scale(factor)
    contest = Contest(pair, pair.frames.inward(given))
    contest.enter(contest.trial(contest.given))
    if scaled is not None:
        contest.enter(contest.trial(pair.frames.inward(scaled)))
    return contest


def _around_given(contest: Contest) -> list[Candidate]:
    """A short reach keeps a good start at low overlap; a wide one mends a rough start."""
    contest.enter(contest.trial(contest.given, contest.wide))
    return contest.candidates[:]


def _after(contest: Contest, start: np.ndarray, run: list[Iteration]) -> Candidate:
    candidate = contest.trial(run[-1].transform if run else start, contest.wide / 2)
    candidate.history[:0] = run
    return candidate


def _search(contest: Contest, rng: np.random.Generator) -> None:
    """Spend more only while the answer is in doubt."""
    for number in search(contest, rng):
        sure, backed = SURE[min(number, len(SURE) - 1)]
        leader = contest.leader()
        verdict = judge(contest, leader).verdict
        if number and verdict in (Verdict.AMBIGUOUS, Verdict.DEGENERATE):
            return
        thinly_backed = backing(contest, leader) * leader.evidence.agreement < backed
        if contest.pair.dim == 3 and thinly_backed and not is_whole(contest, leader.evidence):
            continue
        if verdict == Verdict.OK and confidence(contest, leader) >= sure:
            return


def _refined(contest: Contest, among: list[Candidate] | None) -> Candidate:
    """The leader, refined and weighed again; and so too any rival that could overtake it."""
    log.info("Refining")
    leader = contest.leader(among)
    if free_count(leader.evidence, contest.pair.dim):
        return _held(contest, among)
    close = [each for each in contest.rivals(leader) if each.ties(leader)]
    close = close if fits_well(leader.evidence) else []
    finalists = [leader, *close[:2]]
    for each in finalists:
        _finish(contest, each, None)
    return contest.leader([each for each in finalists if among is None or each in among])


def _held(contest: Contest, among: list[Candidate] | None) -> Candidate:
    """Fit again with the free motions locked, from the pose as given if that finds the surface."""
    pair, leader = contest.pair, contest.leader(among)
    stayed = (
        each
        for each in among or contest.candidates
        if each.start is contest.given
        and free_count(each.evidence, pair.dim)
        and each.ties(leader, STAYS)
        and pair.gap(each.pose, each.start) < contest.wide * pair.voxel
    )
    chosen = next(stayed, leader)
    if chosen.start is not contest.given and among is None:  # A searched pose has no place to keep.
        _finish(contest, chosen, None)
        return chosen
    free = free_count(chosen.evidence, pair.dim)
    twists = np.ascontiguousarray(chosen.evidence.motions[:, free:])
    earlier = [each for each in chosen.history if each.stage == "matcher"]
    chosen.history = earlier + settle(pair, chosen.start, chosen.reach, twists)
    _finish(contest, chosen, twists)
    return chosen


def _finish(contest: Contest, candidate: Candidate, twists: np.ndarray | None) -> None:
    candidate.history += finish(contest.pair, candidate.pose, twists)
    candidate.evidence = gather(contest.pair, candidate.pose, FINAL_SAMPLE)
    contest.enter(candidate)


def _assessment(contest: Contest, chosen: Candidate, pose: np.ndarray) -> Assessment:
    """Of `pose`, which is `chosen` before or after it was refined."""
    pair, judgement = contest.pair, judge(contest, chosen)
    source, target = pair.source, pair.target
    if judgement.verdict != Verdict.FAILED and pose is not chosen.pose:
        judgement = near_miss(pair, pose, chosen.pose) or judgement
    if judgement.verdict == Verdict.FAILED and metrics.same_points(source, target, pose):
        judgement = SAME_POINTS
    if judgement.alternative is not None:
        judgement = replace(judgement, alternative=pair.frames.outward(judgement.alternative))
    covariance = metrics.covariance(chosen.evidence, len(judgement.free_motions), target.frame)
    source, target = (
        replace(source),
        replace(target),
    )  # The copies leave levels and features behind.
    return Assessment(source, target, judgement, covariance, NEAR * pair.voxel)


def _assess_points(pair: ScanPair, transform: np.ndarray) -> Assessment:
    """Above 3-D there are no surfaces to compare, and only a copy can be recognised."""
    source, target = pair.source, pair.target
    judgement = Judgement(
        Verdict.FAILED,
        "Above 3-D a pose can be confirmed only where the source's points land on the target's "
        "own, and these do not; judge it by its figures.",
    )
    if metrics.same_points(source, target, pair.frames.inward(transform)):
        judgement = SAME_POINTS
    return Assessment(source, target, judgement, None, NEAR * metrics.spacings(target.cloud)[1])
