"""The verdict, as a pure function of the evidence. docs/verdicts.md explains the thresholds."""

from enum import Enum

from regot.judge.evidence import Evidence, Standing
from regot.judge.overlap import Overlap
from regot.judge.verdict import Verdict

FREE = 0.004  # Firmness below which a motion is free.
MIRROR_LEAD = 1.1  # A mirrored pose that scores this many times the best shows a mirror image.
LEAST_LEAD, MOST_LEAD = 1.3, 20.0
TOUCHING = 0.35  # Less overlap than this, any two floors or walls can show.
LEAST_SHARED = {2: 0.5, 3: 0.2}  # Two floors share this by chance; in 2-D, two walls.
FEWEST_VOXELS = 20  # Any two clouds share this many somewhere.
# What `confidence` divides by, each above the most that a wrong pose reached when it was set.
CHANCE = {2: 250.0, 3: 0.16}
# Bare walls and corners are alike in any building: they explain this share of matches by chance,
# and no lead above this says more. Surfaces with this much relief in common are not bare.
PLAIN_MATCHES, PLAIN_LEAD, RELIEF = 0.06, 6.0, 0.45
FIRM = 0.08  # In 2-D, the firmness that takes more than one corner of a corridor.


class Finding(Enum):
    """The test that decided."""

    UNMATCHED = Verdict.FAILED, "unmatched"
    NO_SURFACE = Verdict.FAILED, "no surface"
    APART = Verdict.FAILED, "apart"
    FREE = Verdict.DEGENERATE, "free"
    BEATEN = Verdict.FAILED, "beaten"
    MIRRORED = Verdict.FAILED, "mirrored"
    TIED = Verdict.AMBIGUOUS, "tied"
    CHANCE = Verdict.FAILED, "chance"
    MISSED = Verdict.FAILED, "missed"
    COPIES = Verdict.OK, "copies"
    FITS = Verdict.OK, "fits"

    @property
    def verdict(self) -> Verdict:
        return self.value[0]


def decide(evidence: Evidence) -> Finding:
    if not evidence.matched:
        return Finding.UNMATCHED
    finding = _of_surfaces(evidence)
    if finding.verdict != Verdict.FAILED and evidence.miss > evidence.slack:
        finding = Finding.MISSED
    return Finding.COPIES if finding.verdict == Verdict.FAILED and evidence.copies else finding


def _of_surfaces(evidence: Evidence) -> Finding:
    if (own := evidence.standing) is None:
        return Finding.NO_SURFACE
    overlap, rival = own.overlap, evidence.rival
    if overlap.close == 0:
        return Finding.APART
    if free_count(overlap, own.dim):
        return Finding.FREE
    if rival and not (evidence.level and fits_well(overlap)) and _beats(rival, own):
        return Finding.BEATEN
    if _mirror_wins(own) and evidence.mirror_fits:
        return Finding.MIRRORED
    if fits_well(overlap) and (evidence.tied or own.lead < LEAST_LEAD):
        return Finding.TIED
    return Finding.FITS if overlap.firmness[0] >= FREE and confidence(own) >= 1 else Finding.CHANCE


def _beats(rival: Standing, own: Standing) -> bool:
    return rival.overlap.score > own.overlap.score and confidence(rival) >= 1


def fits_well(overlap: Overlap) -> bool:
    return overlap.coinciding >= TOUCHING and overlap.agreement >= 0.75


def _mirror_wins(own: Standing) -> bool:
    """On a symmetric shape the two scores differ by sampling alone, and more on few voxels."""
    sampling = 7 / max(own.overlap.voxels, 200) ** 0.5 if own.dim == 3 else 0
    return own.mirror_score > max(MIRROR_LEAD, 1 + sampling) * own.overlap.score


def free_count(overlap: Overlap, dim: int) -> int:
    """How many motions are free, where the surfaces do lie on each other."""
    in_part = overlap.coinciding >= LEAST_SHARED[dim] and overlap.clean >= 0.95
    noisily = overlap.close >= 0.8 and overlap.clean >= 0.7
    return int((overlap.firmness < FREE).sum()) if in_part or noisily else 0


def confidence(own: Standing) -> float:
    """How far the pose stands out from what chance makes of two scans; from 1 up, it is trusted."""
    overlap, ahead = own.overlap, own.lead
    if overlap.voxels < FEWEST_VOXELS or ahead < LEAST_LEAD or _mirror_wins(own):
        return 0.0
    if own.dim == 3:
        backed = backing(own)
        ahead = min(ahead, MOST_LEAD - (MOST_LEAD - PLAIN_LEAD) * _plainness(overlap))
    else:  # With no features, size counts; a point in the other's free space counts much against.
        free_space = max(1 - 3 * overlap.hollow / overlap.coinciding, 0)
        shared = min(overlap.coinciding / LEAST_SHARED[2], 1) ** 2  # A corner fits any other.
        backed = overlap.voxels * free_space * shared * min(overlap.firmness[0] / FIRM, 1)
        # Mirrored poses show chance at work too.
        ahead = min(ahead, 1 / (1 / MOST_LEAD + own.mirror_score / overlap.score))
    found = float(backed * overlap.agreement * ahead / CHANCE[own.dim])
    return max(found, own.lead) if is_whole(own) else found


def backing(own: Standing) -> float:
    """The share of feature matches that the pose explains, less what chance would."""
    # In a sparse cloud a descriptor spans much of the whole, and chance explains more.
    return (own.consensus - PLAIN_MATCHES * _plainness(own.overlap)) * min(own.detail, 1)


def _plainness(overlap: Overlap) -> float:
    return min(max(1 - overlap.relief / RELIEF, 0), 1)


def is_whole(own: Standing) -> bool:
    """Whether the two scans are one surface, and not just in part."""
    overlap = own.overlap
    firm = own.dim == 3 or overlap.firmness[0] >= FIRM
    return firm and overlap.coinciding >= 0.7 and own.of_larger >= 0.6 and overlap.agreement >= 0.9
