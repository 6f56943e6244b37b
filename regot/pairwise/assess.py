"""Gather the last of the evidence on a pose, and have it judged."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from regot.engine.motions import Motion
from regot.geometry.distances import distances_to, spacings
from regot.geometry.kdtree import nearest
from regot.geometry.poses import invert, move, scale_of
from regot.judge.contact import BORDER, NEAR
from regot.judge.copies import same_points
from regot.judge.evidence import Evidence, Freed
from regot.judge.fits import free_count
from regot.judge.freedom import free_motions
from regot.judge.patterns import pattern_rival
from regot.judge.rules import Finding, decide, gains
from regot.judge.verdict import Judgement, Verdict
from regot.judge.wording import reason
from regot.measure.precision import Precision
from regot.pairwise.candidates import Candidate, Care, Pool, advanced
from regot.pairwise.colour import Coloured
from regot.pairwise.rank import contenders, evidence_for, gap
from regot.pairwise.refine import noise
from regot.pairwise.settle import settle
from regot.prepare.frames import Frame
from regot.prepare.level import Level
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan

log = logging.getLogger("regot")

NOISE_SAMPLE = 2000
DOUBTFUL = 0.8  # A fit's `clean`.
EXACT = 0.002  # In voxels: the noise that a scan with none is taken to have.


@dataclass(frozen=True)
class Assessment:
    """A judged pose, and the bounded scans from which its figures can be worked out."""

    source: Scan
    target: Scan
    judgement: Judgement
    reach: float  # Of inliers, in the working frame.
    evidence: Evidence
    precision: Precision | None = None  # Where it rests on more than the bare scans.


def assessment_of(pool: Pool, chosen: Candidate, pose: np.ndarray, matched: bool) -> Assessment:
    """Of `pose`, which is `chosen` before or after it was refined."""
    pair, unit = pool.pair, pool.pair.target.frame.scale
    radii = [Frame.around(scan.cloud.points).scale for scan in (pair.source, pair.target)]
    evidence = replace(
        evidence_for(pool, chosen),
        freed=_freed(pair, chosen),
        sizes=1.0 if pair.motion.scales else radii[0] / radii[1],
        voxel=pair.voxel * unit,
        radius=pair.radius * unit,
        matched=matched,
    )
    # The dearer evidence is gathered only where it can matter.
    if decide(evidence) == Finding.FREE:
        evidence = replace(evidence, off_surface=_off_surface(pair, chosen.pose))
    if decide(evidence).verdict != Verdict.FAILED and (miss := pair.gap(pose, chosen.pose)):
        best, here = (noise(pair, each, fine=True) * unit for each in (chosen.pose, pose))
        evidence = replace(evidence, miss=miss * unit, noise=best, distance=here)
    if decide(evidence).verdict == Verdict.FAILED:
        evidence = replace(evidence, copies=same_points(pair.source, pair.target, pose))

    finding, alternative, free = decide(evidence), None, tuple[str, ...]()
    if finding.verdict == Verdict.AMBIGUOUS:
        alternative = pair.frames.outward(contenders(pool, chosen)[0].pose)
    if finding.verdict == Verdict.DEGENERATE:
        free = free_motions(chosen.overlap, free_count(chosen.fit, pair.dim), pair.dim)
    return _assessment(pair, evidence, NEAR * pair.voxel, alternative, free)


def assessment_of_pattern(pair: ScanPair, found: Coloured, pose: np.ndarray) -> Assessment:
    """Of `pose`, which is that `found` by colour or one given near it."""
    unit, best, pattern = pair.target.frame.scale, found.candidate, found.pattern
    lengths = pair.gap(pose, best.pose), pair.voxel, pair.radius
    miss, voxel, radius = (each * unit for each in lengths)
    evidence = Evidence(pair.dim, best.fit, miss=miss, voxel=voxel, radius=radius, pattern=pattern)
    alternative = None
    if decide(evidence) == Finding.PATTERN_TIED and (number := pattern_rival(pattern)) is not None:
        alternative = pair.frames.outward(found.rivals[number])
    assessment = _assessment(pair, evidence, NEAR * pair.voxel, alternative)
    return replace(assessment, precision=found.precision)


def assessment_of_points(pair: ScanPair, pose: np.ndarray, matched: bool) -> Assessment:
    """Above 3-D there are no surfaces to compare, and only a copy can be recognised."""
    copies = same_points(pair.source, pair.target, pose)
    evidence = Evidence(pair.dim, None, copies=copies, matched=matched)
    return _assessment(pair, evidence, NEAR * spacings(pair.target.cloud)[1])


def assessment_of_bare(pair: ScanPair, distance: float) -> Assessment:
    """Of a source that was fitted as bare points, to within `distance`."""
    evidence = Evidence(pair.dim, None, noise=distance * pair.target.frame.scale, bare=True)
    return _assessment(pair, evidence, NEAR * pair.voxel)


def _assessment(
    pair: ScanPair,
    evidence: Evidence,
    reach: float,
    alternative: np.ndarray | None = None,
    free: tuple[str, ...] = (),
) -> Assessment:
    log.debug("%s", evidence)
    finding = decide(evidence)
    words = reason(finding, evidence, pair.motion, free)
    judgement = Judgement(finding.verdict, words, alternative, free)
    return Assessment(pair.source.bare(), pair.target.bare(), judgement, reach, evidence)


def _freed(pair: ScanPair, chosen: Candidate) -> Freed | None:
    """Fit again with more motions free and, for a fair comparison, with the same ones held."""
    if free_count(chosen.fit, pair.dim):
        return None
    plain = replace(chosen, care=Care.SETTLED)

    def fitted(motion: Motion, reach: float = 4.0) -> Candidate:
        return advanced(pair, plain, settle(pair, chosen.pose, reach, motion=motion), Care.SETTLED)

    for wider in (Motion("rigid", pair.dim), Motion("similarity", pair.dim)):
        if not set(wider.allowed) > set(pair.motion.allowed):
            continue
        free = fitted(wider)
        if chosen.fit.clean < DOUBTFUL:  # It may fit one corner only, and be far off elsewhere.
            free = max(free, fitted(wider, 8.0), key=lambda each: each.fit.score)
        if gains(_compared(pair, free, chosen)):  # Seldom, so the second fit is mostly spared.
            freed = _compared(pair, free, fitted(pair.motion))
            if gains(freed):
                return freed
    return None


def _compared(pair: ScanPair, free: Candidate, held: Candidate) -> Freed:
    step, centre = free.pose @ invert(held.pose), move(pair.probes.mean(axis=0), held.pose)
    cosine = (np.trace(step[:-1, :-1]) / scale_of(step) - (pair.dim - 2)) / 2
    turn = math.degrees(math.acos(min(max(cosine, -1), 1)))
    shift = float(np.linalg.norm(move(centre, step) - centre)) * pair.target.frame.scale
    gaps = gap(free, held) / pair.voxel, gap(free, held) / max(pair.radius, pair.voxel)
    return Freed(free.fit, held.fit, *gaps, turn, shift, scale_of(step))


def _off_surface(pair: ScanPair, pose: np.ndarray) -> float:
    """How far nearly all of the source lies from the target, in times the scans' own noise."""
    (source, target), same = pair.judged, np.eye(pair.dim + 1)
    points = pair.source.drawn(NOISE_SAMPLE, 0)
    own = _heights(points, same, source)
    # Half of normal noise is within 0.674 deviations, and 95% within 1.96.
    if pair.target.mesh is not None:
        heights, spread = distances_to(pair.target.mesh, move(points, pose)), np.median(own) / 0.674
    else:  # Local planes miss creases, here as there.
        theirs = _heights(pair.target.drawn(NOISE_SAMPLE, 0), same, target)
        heights = _heights(points, pose, target)
        spread = max(np.quantile(each, 0.95) for each in (own, theirs)) / 1.96
    for level in pair.judged[: 1 if pair.target.mesh else 2]:
        if level.counts.mean() < 2:  # A voxel of one point has it on its own plane.
            spread = max(spread, np.median(level.patches.roughness))
    return float(np.quantile(heights, 0.95) / max(spread, EXACT * pair.voxel))


def _heights(points: np.ndarray, pose: np.ndarray, level: Level) -> np.ndarray:
    """Over a level's local planes, of the points that lie over it and not beyond its border."""
    reach = 2 * NEAR * level.voxel
    rows, gaps = nearest(points, pose, level.cloud, reach)
    over = (np.einsum("ij,ij->i", gaps, gaps) < reach**2) & (level.patches.lopsided[rows] < BORDER)
    across = np.einsum("ij,ij->i", gaps[over], level.normals[rows[over], : gaps.shape[1]])
    return np.abs(across) if over.any() else np.zeros(1)
