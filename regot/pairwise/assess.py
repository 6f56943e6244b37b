"""Gather the evidence on a pose, and have it judged."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from regot.geometry.distances import spacings
from regot.judge.contact import NEAR
from regot.judge.copies import same_points
from regot.judge.evidence import Evidence, Standing
from regot.judge.freedom import free_motions
from regot.judge.overlap import Overlap
from regot.judge.rules import MOST_LEAD, TOUCHING, decide, free_count
from regot.judge.verdict import Judgement, Verdict
from regot.judge.wording import reason
from regot.pairwise.candidates import Candidate, Pool
from regot.pairwise.rank import merit, merit_beside, rivals, ties
from regot.pairwise.refine import noise
from regot.prepare.frames import Frame
from regot.prepare.pair import JUDGED_VOXELS, ScanPair
from regot.prepare.scan import Scan

RESIDUALS, SLACK = 8, 0.007  # The most that a given pose may be off: in residuals, and in radii.


@dataclass(frozen=True)
class Assessment:
    """A judged pose, and the bounded scans from which its figures can be worked out."""

    source: Scan
    target: Scan
    judgement: Judgement
    overlap: Overlap | None  # `None` above 3-D.
    reach: float  # Of inliers, in the working frame.


def standing(pool: Pool, candidate: Candidate) -> Standing:
    others, sizes = rivals(pool, candidate), [len(level) for level in pool.pair.judged]
    ratio = merit_beside(others[0], candidate) / merit(candidate) if others else 0
    return Standing(
        pool.pair.dim,
        candidate.overlap,
        lead=1 / (1 / MOST_LEAD + ratio),
        consensus=candidate.consensus / max(len(candidate.explains), 1),
        detail=prod(sizes) ** 0.5 / JUDGED_VOXELS[3],
        of_larger=candidate.overlap.voxels / max(sizes),
        mirror_score=max((c.overlap.score for c in pool.candidates if c.mirrored), default=0.0),
    )


def evidence_for(pool: Pool, chosen: Candidate) -> Evidence:
    pair, others = pool.pair, rivals(pool, chosen)
    tied = next((rival for rival in others if ties(rival, chosen)), None)
    mirrored = [each.overlap for each in pool.candidates if each.mirrored]
    return Evidence(
        standing(pool, chosen),
        rival=standing(pool, others[0]) if others else None,
        rival_gap=pair.gap(others[0].pose, chosen.pose) * pair.target.frame.scale if others else 0,
        tied=tied is not None,
        level=tied is not None and ties(chosen, tied),
        mirror_fits=any(each.coinciding >= TOUCHING and each.agreement >= 0.5 for each in mirrored),
    )


def assessment_of(pool: Pool, chosen: Candidate, pose: np.ndarray, matched: bool) -> Assessment:
    """Of `pose`, which is `chosen` before or after it was refined."""
    pair, evidence = pool.pair, replace(evidence_for(pool, chosen), matched=matched)
    # The dearer evidence is gathered only where it can matter.
    if decide(evidence).verdict != Verdict.FAILED and (miss := pair.gap(pose, chosen.pose)):
        unit = pair.target.frame.scale
        evidence = replace(evidence, miss=miss * unit, slack=_slack(pair, chosen.pose) * unit)
    if decide(evidence).verdict == Verdict.FAILED:
        evidence = replace(evidence, copies=same_points(pair.source, pair.target, pose))
    finding, alternative, free = decide(evidence), None, tuple[str, ...]()
    if finding.verdict == Verdict.AMBIGUOUS:
        others = rivals(pool, chosen)
        rival = next((each for each in others if ties(each, chosen)), others[0])
        alternative = pair.frames.outward(rival.pose)
    if finding.verdict == Verdict.DEGENERATE:
        free = free_motions(chosen.overlap, free_count(chosen.overlap, pair.dim), pair.dim)
    judgement = Judgement(finding.verdict, reason(finding, evidence, free), alternative, free)
    scans = pair.source.bare(), pair.target.bare()
    return Assessment(*scans, judgement, chosen.overlap, NEAR * pair.voxel)


def assessment_of_points(pair: ScanPair, pose: np.ndarray, matched: bool) -> Assessment:
    """Above 3-D there are no surfaces to compare, and only a copy can be recognised."""
    evidence = Evidence(None, copies=same_points(pair.source, pair.target, pose), matched=matched)
    finding, reach = decide(evidence), NEAR * spacings(pair.target.cloud)[1]
    judgement = Judgement(finding.verdict, reason(finding, evidence, ()))
    return Assessment(pair.source.bare(), pair.target.bare(), judgement, None, reach)


def _slack(pair: ScanPair, fitted: np.ndarray) -> float:
    size = Frame.around(pair.source.cloud.points).scale
    return min(max(RESIDUALS * noise(pair, fitted, fine=True), 0.1 * pair.voxel), SLACK * size)
