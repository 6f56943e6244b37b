"""From two prepared scans to a judged pose: search, choose, refine, judge."""

import logging
from dataclasses import replace

import numpy as np

from regot import metrics
from regot.contest import Candidate, Contest
from regot.engine.icp import Iteration
from regot.evidence import NEAR, gather
from regot.geometry.poses import scale_of
from regot.matchers import Matcher
from regot.problem import Problem
from regot.refine import finish
from regot.result import Assessment
from regot.search.rounds import search
from regot.search.shapes import axis_poses, run_matcher
from regot.verdict import Judgement, Verdict, judge

log = logging.getLogger("regot")


def register(
    problem: Problem, matcher: Matcher | None, given: np.ndarray | None, refine: bool, seed: int
) -> tuple[np.ndarray, list[Iteration], Assessment]:
    rng = np.random.default_rng(seed)
    start = np.eye(problem.dim + 1) if given is None else given
    problem = problem.at_scale(scale_of(start))
    contest = Contest(problem)
    first = contest.trial(problem.frames.inward(start), given=True)
    contest.enter(first)
    own = [first] if given is not None else None
    if matcher is not None:
        starts = [first.start] + (axis_poses(problem)[:4] if given is None else [])
        own = []
        for run in run_matcher(problem, matcher, starts, rng):
            own.append(contest.trial(run[-1].transform, 12))
            own[-1].history[:0] = run
        contest.enter(*own)
    for _ in search(contest, rng):
        if judge(contest, contest.leader()).verdict == Verdict.OK:
            break
    chosen = contest.leader(own)
    history = chosen.history + finish(problem, chosen.pose)
    if not refine:
        history = [each for each in history if each.stage == "matcher"]
    pose = history[-1].transform if history else chosen.start
    return problem.frames.outward(pose), history, _assessment(contest, chosen)


def assess(problem: Problem, pose: np.ndarray, seed: int, reach: float = np.inf, unmatched: bool = False) -> Assessment:
    return register(problem, None, pose, True, seed)[2]


def _assessment(contest: Contest, chosen: Candidate) -> Assessment:
    problem = contest.problem
    judgement = judge(contest, chosen)
    covariance = metrics.covariance(chosen.evidence, 0, problem.dim, problem.target.frame.scale)
    return Assessment(problem.source, problem.target, judgement, covariance, NEAR * problem.voxel)
