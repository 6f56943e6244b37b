"""Whether to trust a pose, and one sentence on why. docs/verdicts.md explains the thresholds."""

from dataclasses import dataclass
from enum import StrEnum
from math import prod

import numpy as np

from regot.contest import Candidate, Contest
from regot.evidence import Evidence
from regot.prepare.frames import Frame
from regot.prepare.pair import JUDGED_VOXELS, ScanPair
from regot.refine import noise

FREE = 0.004  # Firmness below which a motion is free.
MIRROR_LEAD = 1.1  # A mirrored pose that scores this many times the best shows a mirror image.
LEAST_LEAD, MOST_LEAD = 1.3, 20.0
TOUCHING = 0.35  # Less overlap than this, any two floors or walls can show.
LEAST_SHARED = {2: 0.5, 3: 0.2}  # Two floors share this by chance; in 2-D, two walls.
FEWEST_VOXELS = 20  # Any two clouds share this many somewhere.
# What `confidence` divides by, each above the most that a wrong pose reached when it was set.
CHANCE = {2: 250.0, 3: 0.16}
NOISES, SLACK = 8, 0.007  # The most that a given pose may be off: in residuals, and in radii.
# Bare walls and corners are alike in any building: they explain this share of matches by chance,
# and no lead above this says more. Surfaces with this much relief in common are not bare.
PLAIN_MATCHES, PLAIN_LEAD, RELIEF = 0.06, 6.0, 0.45
FIRM = 0.08  # In 2-D, the firmness that takes more than one corner of a corridor.


class Verdict(StrEnum):
    OK = "ok"
    AMBIGUOUS = "ambiguous"
    DEGENERATE = "degenerate"
    FAILED = "failed"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    alternative: np.ndarray | None = None
    free_motions: tuple[str, ...] = ()


def judge(contest: Contest, chosen: Candidate) -> Judgement:
    evidence, rivals = chosen.evidence, contest.rivals(chosen)
    overlap = f"{min(evidence.coinciding, 1):.0%} of the smaller scan lies on the other"
    if evidence.close == 0:
        return _failed("no source point comes near the target; check that the scans overlap")
    if free := free_count(evidence, contest.pair.dim):
        names = _names(evidence, free, contest.pair.dim)
        return Judgement(
            Verdict.DEGENERATE,
            f"The shared surface does not fix {', '.join(names)}; include more varied geometry, "
            "or supply those motions with init or picks.",
            free_motions=names,
        )
    tied = next((rival for rival in rivals if rival.ties(chosen)), None)
    if rivals and not (tied and chosen.ties(tied) and fits_well(evidence)):
        best = rivals[0]
        if best.score > chosen.score and confidence(contest, best) >= 1:
            gap = contest.pair.gap(best.pose, chosen.pose) * contest.pair.target.frame.scale
            return _failed(
                f"a pose {gap:.3g} away fits far better; let align search for it, with the "
                "default matcher and no init"
            )
    if _mirror_wins(contest, chosen) and _mirror_fits(contest):
        return _failed("the source fits better as a mirror image; check for a flipped axis")
    if fits_well(evidence) and (tied or lead(contest, chosen) < LEAST_LEAD):
        return Judgement(
            Verdict.AMBIGUOUS,
            "A distinct pose fits about as well, as on a symmetric or repetitive shape; compare "
            "the alternative, and choose between them with init or picks.",
            (tied or rivals[0]).pose,
        )
    if evidence.firmness[0] >= FREE and confidence(contest, chosen) >= 1:
        return Judgement(
            Verdict.OK,
            f"{overlap}, that surface fixes every motion, and no other pose comes close.",
        )
    return _failed(
        f"{overlap}, which could be chance; check that they show the same thing, in the same "
        "unit, and scan with more overlap"
    )


def near_miss(pair: ScanPair, pose: np.ndarray, fitted: np.ndarray) -> Judgement | None:
    """A failure, if `pose` is farther from the best fit than noise and the source's size allow."""
    size = Frame.around(pair.source.cloud.points).scale
    slack = min(max(NOISES * noise(pair, fitted, fine=True), 0.1 * pair.voxel), SLACK * size)
    if (gap := pair.gap(pose, fitted)) <= slack:
        return None
    gap *= pair.target.frame.scale
    return _failed(f"the surfaces fit best {gap:.3g} from this pose; give it to align as the init")


def _failed(why: str) -> Judgement:
    return Judgement(Verdict.FAILED, f"{why[0].upper()}{why[1:]}.")


def fits_well(evidence: Evidence) -> bool:
    return evidence.coinciding >= TOUCHING and evidence.agreement >= 0.75


def _mirror_wins(contest: Contest, candidate: Candidate) -> bool:
    """On a symmetric shape the two scores differ by sampling alone, and more on few voxels."""
    sampling = 7 / max(candidate.evidence.voxels, 200) ** 0.5 if contest.pair.dim == 3 else 0
    return contest.best_mirrored_score() > max(MIRROR_LEAD, 1 + sampling) * candidate.score


def _mirror_fits(contest: Contest) -> bool:
    return any(
        c.mirrored and c.evidence.coinciding >= TOUCHING and c.evidence.agreement >= 0.5
        for c in contest.candidates
    )


def free_count(evidence: Evidence, dim: int) -> int:
    """How many motions are free, where the surfaces do lie on each other."""
    in_part = evidence.coinciding >= LEAST_SHARED[dim] and evidence.clean >= 0.95
    noisily = evidence.close >= 0.8 and evidence.clean >= 0.7
    return int((evidence.firmness < FREE).sum()) if in_part or noisily else 0


def lead(contest: Contest, candidate: Candidate) -> float:
    """The candidate's merit over its best rival's. No rival may just mean that few were tried."""
    rivals = contest.rivals(candidate)
    ratio = rivals[0].merit_beside(candidate) / candidate.merit if rivals else 0
    return 1 / (1 / MOST_LEAD + ratio)


def confidence(contest: Contest, candidate: Candidate) -> float:
    """How far the pose stands out from what chance makes of two scans; from 1 up, it is trusted."""
    evidence, ahead = candidate.evidence, lead(contest, candidate)
    mirror = contest.best_mirrored_score() / candidate.score
    if evidence.voxels < FEWEST_VOXELS or ahead < LEAST_LEAD or _mirror_wins(contest, candidate):
        return 0.0
    if contest.pair.dim == 3:
        backed = backing(contest, candidate)
        ahead = min(ahead, MOST_LEAD - (MOST_LEAD - PLAIN_LEAD) * _plainness(evidence))
    else:  # With no features, size counts; a point in the other's free space counts much against.
        free_space = max(1 - 3 * evidence.hollow / evidence.coinciding, 0)
        shared = min(evidence.coinciding / LEAST_SHARED[2], 1) ** 2  # A corner fits any other.
        backed = evidence.voxels * free_space * shared * min(evidence.firmness[0] / FIRM, 1)
        ahead = min(ahead, 1 / (1 / MOST_LEAD + mirror))  # Mirrored poses show chance at work too.
    found = float(backed * evidence.agreement * ahead / CHANCE[contest.pair.dim])
    return max(found, lead(contest, candidate)) if is_whole(contest, evidence) else found


def backing(contest: Contest, candidate: Candidate) -> float:
    """The share of feature matches that the pose explains, less what chance would."""
    share = contest.consensus_share(candidate) - PLAIN_MATCHES * _plainness(candidate.evidence)
    # In a sparse cloud a descriptor spans much of the whole, and chance explains more.
    detail = prod(map(len, contest.pair.judged)) ** 0.5 / JUDGED_VOXELS[3]
    return share * min(detail, 1)


def _plainness(evidence: Evidence) -> float:
    return min(max(1 - evidence.relief / RELIEF, 0), 1)


def is_whole(contest: Contest, evidence: Evidence) -> bool:
    """Whether the two scans are one surface, and not just in part."""
    of_larger = evidence.voxels / max(map(len, contest.pair.judged))
    firm = contest.pair.dim == 3 or evidence.firmness[0] >= FIRM
    return firm and evidence.coinciding >= 0.7 and of_larger >= 0.6 and evidence.agreement >= 0.9


def _names(evidence: Evidence, free: int, dim: int) -> tuple[str, ...]:
    """The free motions in words: as many pure translations as they hold, and then the rest."""
    twists = evidence.about_centroid()[:, :free]
    turns, sizes, mixes = np.linalg.svd(twists[[0, 1, 2, 6]] * evidence.spread)
    turning = int((sizes > 0.3).sum())
    shifts = np.linalg.qr(twists[3:6] @ mixes[turning:].T)[0]
    names = [f"translation along {_direction(axis[:dim])}" for axis in _tidy(shifts)]
    for axis in _tidy(turns[:, :turning]):
        rotation = "rotation" if dim == 2 else f"rotation about {_direction(axis[:3])}"
        names.append("scale" if abs(axis[3]) > 0.7 else rotation)
    return tuple(names)


def _tidy(basis: np.ndarray) -> list[np.ndarray]:
    """Another orthonormal basis of the same space, as near the coordinate axes as it can be."""
    projector, axes = basis @ basis.T, []
    for _ in range(basis.shape[1]):
        column = projector[:, np.diag(projector).round(2).argmax()]
        axes.append(column / np.linalg.norm(column))
        projector = projector - np.outer(axes[-1], axes[-1])
    return axes


def _direction(vector: np.ndarray) -> str:
    if np.abs(vector).max() > 0.9998:
        return "xyz"[np.abs(vector).argmax()]
    return f"({', '.join(f'{value:.2f}' for value in vector.round(2) + 0.0)})"
