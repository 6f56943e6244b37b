"""What one pair of scans says: found by the search, or checked where others predict it."""

from dataclasses import dataclass, replace
from enum import Enum
from math import inf

import numpy as np

from regot.compute.derived import derived
from regot.engine.correspondences import measure
from regot.engine.losses import robust_weights
from regot.engine.surfaces import ToSurface
from regot.judge.contact import NEAR
from regot.judge.evidence import Fit
from regot.judge.rules import (
    ALIKE,
    ANY_CORNER,
    FEWEST_VOXELS,
    TOUCHING,
    confidence,
    contends,
    weak_count,
    worth,
)
from regot.judge.verdict import Verdict
from regot.matchers import Nearest
from regot.multiway.graph import Edge, poses_of
from regot.multiway.site import Ends, Site
from regot.pairwise.candidates import trial
from regot.pairwise.register import register
from regot.prepare.level import OCTAVE, Level
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan

EDGE_POINTS = 2500
FLATNESS = 0.005  # Of generalised ICP: so little that a plane tells next to nothing of a slide.
QUIETEST = 0.02  # In voxels: the least noise that a link is credited with, so none rules the rest.
LEAST_SHARE = 0.1  # Of the smaller scan. A sliver of overlap is mostly borders.
CLEAN, SPOILT = 0.35, 1.0  # Contradicted facets over coinciding ones: for a pose, and against it.
SPECK = 0.05  # Contradicted facets that edges give at the true pose.
DRIFT = 4.0  # In voxels: how far off a predicted pose may be.


class Says(Enum):
    AGREES = "agrees"
    NOTHING = "nothing"
    CONFLICTS = "conflicts"


@dataclass(frozen=True)
class Tie:
    """Poses are in the working frames."""

    ends: Ends
    pose: np.ndarray
    share: float  # Of the smaller scan, that coincides.
    residual: float
    says: Says
    verdict: Verdict | None = None  # Of the search, if there was one.
    reason: str = ""
    confidence: float = 0.0
    rival: float = inf  # How far off the nearest other pose is that may be the truth.
    facets: float = 0.0  # That coincide, and that are contradicted: as in `Fit`.
    contradicted: float = 0.0
    repeats: bool = False  # Whether a second pose fits nearly as much, even if it was refuted.


def searched(pair: ScanPair, ends: Ends, start: np.ndarray | None, seed: int) -> Tie:
    """`align`'s answer, from anywhere or near `start`."""
    init = None if start is None else pair.frames.outward(start)
    transform, _, assessment = register(pair, None, init, True, seed)
    evidence, judgement = assessment.evidence, assessment.judgement
    pose = pair.frames.inward(transform)
    fit = evidence.fit or trial(pair, pose, 0).fit
    says = Says.AGREES if judgement.verdict == Verdict.OK else opinion(fit, pair.dim)
    gaps = [each.gap for each in evidence.rivals if contends(fit, each, pair.dim)]
    rival = 0.0 if weak_count(fit) else min(gaps, default=inf) / pair.target.frame.scale
    found = judgement.verdict, judgement.reason, confidence(evidence), rival
    others = (each.fit for each in evidence.rivals if each.fit.facets >= ALIKE * fit.facets)
    repeats = any(
        other.share >= TOUCHING and other.score >= ALIKE * other.facets for other in others
    )
    tallies = fit.facets, fit.contradicted, repeats
    return Tie(ends, pose, fit.share, fit.residual * pair.voxel, says, *found, *tallies)


def checked(pair: ScanPair, ends: Ends, predicted: np.ndarray) -> Tie:
    """Whether the pair bears out a pose that other links predict."""
    # A wide reach allows for drift, but may draw the front of a pillar onto its back.
    found = trial(pair, predicted, 1.0)
    if found.fit.contradicted > SPECK or found.fit.share < LEAST_SHARE:
        found = max(found, trial(pair, predicted, DRIFT), key=lambda each: worth(each.fit))
    fit, says = found.fit, opinion(found.fit, pair.dim)
    if says == Says.AGREES and pair.gap(found.pose, predicted) > DRIFT * pair.voxel:
        says = Says.NOTHING  # It slid away, as it may along a wall.
    tie = Tie(ends, found.pose, fit.share, fit.residual * pair.voxel, says)
    return replace(tie, facets=fit.facets, contradicted=fit.contradicted)


def opinion(fit: Fit, dim: int) -> Says:
    if fit.contradicted > max(SPOILT * fit.facets, ANY_CORNER[dim]):
        return Says.CONFLICTS
    enough = fit.share >= LEAST_SHARE and fit.voxels >= FEWEST_VOXELS
    clean = fit.contradicted <= CLEAN * fit.facets and fit.behind < 0.5
    return Says.AGREES if enough and clean else Says.NOTHING


def edge_at(site: Site, ends: Ends, pose: np.ndarray, step: bool = False) -> Edge:
    """The information of the surfaces at `pose`. With `step`, the edge is their least squares as
    linearised there, so that solving the graph is one step of ICP on all the scans at once."""
    pair = site.pair(ends)
    source, target = (_fine(scan, pair.step) for scan in (pair.source, pair.target))
    sample, reach = source.sample(EDGE_POINTS), NEAR * pair.voxel
    term = ToSurface(target.cloud, target.normals, sample.normals, FLATNESS)
    pairs = measure(
        Nearest(reach).bind(sample.cloud, target.cloud)(pose), sample.cloud, pose, reach
    )
    if not (live := pairs.weights > 0).any():
        return Edge(*ends, pose, np.zeros((6, 6)), 1.0)
    squares = term.squares(pairs)
    pairs.weights *= robust_weights(squares, live, "cauchy", None)
    sums = term.normal_equations(pairs)
    sums /= np.median(squares[live]) + (QUIETEST * pair.voxel) ** 2
    information = np.tril(sums[:6, :6]) + np.tril(sums[:6, :6], -1).T
    mass = float(np.trace(information[3 : 3 + pair.dim, 3 : 3 + pair.dim])) + 1e-30
    if step:
        rows, twist = list(pair.motion.allowed), np.zeros(6)
        held = information[np.ix_(rows, rows)] + 1e-9 * mass * np.eye(len(rows))
        twist[rows] = np.linalg.solve(held, sums[7, rows])
        pose = poses_of(twist[None], pair.dim)[0] @ pose
    return Edge(*ends, pose, information, mass)


@derived
def _fine(scan: Scan, step: int) -> Level:
    """At half the judging voxel, with the normals of that."""
    return scan.level(step).lend(scan.level(step - OCTAVE))
