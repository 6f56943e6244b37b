"""What one pair of scans says: found by the search, or checked where others predict it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from math import inf

import numpy as np

from regot.compute.derived import derived
from regot.engine.correspondences import measure
from regot.engine.losses import robust_weights
from regot.engine.photometric import TextureFit
from regot.engine.residuals import Term
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.judge.contact import NEAR
from regot.judge.evidence import Fit
from regot.judge.fits import ANY_CORNER, TOUCHING, weak_count, worth
from regot.judge.patterns import HOLDING, is_match
from regot.judge.rivalry import ALIKE, contends
from regot.judge.rules import FEWEST_VOXELS, confidence
from regot.judge.verdict import Verdict
from regot.matchers import Nearest
from regot.multiway import patterns
from regot.multiway.graph import Edge, poses_of
from regot.multiway.site import Ends, Site
from regot.pairwise.candidates import Candidate, trial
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
HARMED = 0.5  # Where it has under this share of the contradictions of its fit, the fit is at fault.
UNLIKE = 0.3  # Two unrelated patterns seldom reach this correlation, even once they are fitted.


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
    pattern: str | None = None  # The field that holds what shape does not.
    two_sided: bool = False  # Whether the scans may be of one thing's opposite sides.
    in_context: bool = False  # Whether it took the scans' neighbours to find it.


def searched(
    pair: ScanPair, ends: Ends, start: np.ndarray | None, seed: int, colour: str | None
) -> Tie:
    """`align`'s answer, from anywhere or near `start`."""
    init = None if start is None else pair.frames.outward(start)
    transform, _, assessment = register(pair, None, init, True, seed, colour)
    evidence, judgement = assessment.evidence, assessment.judgement
    pose = pair.frames.inward(transform)
    fit = evidence.fit or trial(pair, pose, 0).fit
    says = Says.AGREES if judgement.verdict == Verdict.OK else opinion(fit, pair.dim)
    contenders = [each for each in evidence.rivals if contends(fit, each, pair.dim)]
    gaps = [each.gap for each in contenders]
    rival = 0.0 if weak_count(fit) else min(gaps, default=inf) / pair.target.frame.scale
    if evidence.pattern:  # Its rivals are the pattern's, and its verdict has weighed them.
        rival = inf if judgement.verdict == Verdict.OK else 0.0
    found = judgement.verdict, judgement.reason, confidence(evidence), rival
    others = (each.fit for each in evidence.rivals if each.fit.facets >= ALIKE * fit.facets)
    repeats = any(
        other.share >= TOUCHING and other.score >= ALIKE * other.facets for other in others
    )
    return replace(
        Tie(ends, pose, fit.share, fit.residual * pair.voxel, says, *found),
        facets=fit.facets,
        contradicted=fit.contradicted,
        repeats=repeats,
        pattern=evidence.pattern.field if evidence.pattern else None,
        two_sided=any(each.opposite for each in contenders),
    )


def checked(pair: ScanPair, ends: Ends, predicted: np.ndarray, fields: Iterable[str] = ()) -> Tie:
    """Whether the pair bears out a pose that other links predict. Where its shape could slide, the
    first of `fields` that both scans have decides."""
    found = trial(pair, predicted, 1.0)
    if found.fit.contradicted > SPECK or found.fit.share < LEAST_SHARE:
        found = max(found, trial(pair, predicted, DRIFT), key=lambda each: worth(each.fit))
    tie = measured(pair, ends, found)
    # A fit allows for drift, but may draw the front of a pillar onto its back.
    if tie.contradicted > SPECK and pair.gap(tie.pose, predicted) > NEAR * pair.voxel:
        still = measured(pair, ends, trial(pair, predicted, 0))
        if still.contradicted < HARMED * tie.contradicted and still.says != Says.CONFLICTS:
            return replace(still, says=Says.NOTHING)
    if tie.says == Says.AGREES and patterns.loose_motions(found).size:
        tie = next(filter(None, (by_pattern(pair, ends, predicted, f) for f in fields)), tie)
    if tie.says == Says.AGREES and pair.gap(tie.pose, predicted) > DRIFT * pair.voxel:
        return replace(tie, says=Says.NOTHING)  # It slid away, as it may along a wall.
    return tie


def by_pattern(pair: ScanPair, ends: Ends, predicted: np.ndarray, field: str) -> Tie | None:
    """`None` unless both scans have the field."""
    if (textures := patterns.textures_of(pair, field)) is None:
        return None
    found, alike = patterns.fitted(pair, textures, predicted)
    tie = replace(measured(pair, ends, found), pattern=field)
    if is_match(alike) and alike.hold >= HOLDING[0] and alike.hold_certainty >= HOLDING[1]:
        return tie
    unlike = alike.share >= TOUCHING and alike.correlation < UNLIKE
    return replace(tie, says=Says.CONFLICTS if unlike else Says.NOTHING)


def measured(pair: ScanPair, ends: Ends, found: Candidate) -> Tie:
    fit = found.fit
    tie = Tie(ends, found.pose, fit.share, fit.residual * pair.voxel, opinion(fit, pair.dim))
    return replace(tie, facets=fit.facets, contradicted=fit.contradicted)


def opinion(fit: Fit, dim: int) -> Says:
    if fit.contradicted > max(SPOILT * fit.facets, ANY_CORNER[dim]):
        return Says.CONFLICTS
    enough = fit.share >= LEAST_SHARE and fit.voxels >= FEWEST_VOXELS
    clean = fit.contradicted <= CLEAN * fit.facets and fit.behind < 0.5
    return Says.AGREES if enough and clean else Says.NOTHING


def edge_at(site: Site, tie: Tie, pose: np.ndarray, step: bool = False) -> Edge:
    """The information of the surfaces at `pose`. With `step`, the edge is their least squares as
    linearised there, so that solving the graph is one step of ICP on all the scans at once."""
    pair, ends = site.pair(tie.ends), tie.ends
    (source, target, term), reach = _term(pair, tie.pattern), NEAR * pair.voxel
    pairs = measure(Nearest(reach).bind(source, target)(pose), source, pose, reach)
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


def _term(pair: ScanPair, field: str | None) -> tuple[Cloud, Cloud, Term]:
    """The points to match, and what to minimise between them."""
    if field and (textures := patterns.textures_of(pair, field)):
        fit = TextureFit(*textures, pair.motion, EDGE_POINTS)
        return fit.cloud, fit.target.cloud, fit.term
    source, target = (_fine(scan, pair.step) for scan in (pair.source, pair.target))
    sample = source.sample(EDGE_POINTS)
    term = ToSurface(target.cloud, target.normals, sample.normals, FLATNESS)
    return sample.cloud, target.cloud, term


@derived
def _fine(scan: Scan, step: int) -> Level:
    """At half the judging voxel, with the normals of that."""
    return scan.level(step).lend(scan.level(step - OCTAVE))
