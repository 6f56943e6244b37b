"""How a rival stands beside a pose: too poor to count, contending, or better."""

from regot.judge.evidence import Evidence, Fit, Rival
from regot.judge.fits import (
    ANY_CORNER,
    AT_ODDS,
    COVERING,
    FAULTLESS,
    FREE,
    OWN_BODY,
    RAGGED,
    STRAY_FACETS,
    TOUCHING,
    has_many,
    is_disturbed,
    is_faultless,
    is_solid,
    is_spotless,
    weak_count,
)
from regot.judge.refuting import LEAST_WITNESSED, OUTWEIGH, is_tighter, refutes
from regot.judge.suspicion import STEADY, casts_doubt, needs_excuse

CONTENDING = 0.4  # Of the pose's score. A repeat that is one bay along reaches 0.5 or more;
REMOTE = 0.2  # one farther along counts from this, if it is a clean fit of many facets;
FAR_SCORE = 0.15  # and from this, if nothing contradicts it.
SLIDING = 0.3  # Of the pose's support: the least that is a firm hold.
TWIN = 0.7  # Of the pose's score: a rival that differs from it in details alone.
ALIKE = 0.6  # Or of its facets, if the rival has a touching share.
LIKENESS = 8.0  # As `STEADY`, if the twin overlaps more.
FAR_SIDE = 0.12, 0.75, 1.0  # The least share, `clean` and score.
PLAIN = 0.92  # The `clean` of a pose in a scene that is simple enough to have a far side.
HALF = 0.5  # Of the pose's voxels: what a second body and the floor under it cover.
MIRROR_LEAD, THROUGHOUT = 1.15, 0.9  # Of the pose's score; and a share.


def is_lesser_body(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the pose fits much of the scans, and what contradicts it fits the rival."""
    share, clean, _ = FAULTLESS
    explained = rival.backing.facets >= fit.contradicted - OWN_BODY
    return fit.share >= share and fit.clean >= clean and explained and is_solid(rival.fit, dim)


def _is_sizeable(fit: Fit, beside: Fit, dim: int) -> bool:
    """More overlap proves little: scans overlap most with one sensor where the other stood."""
    return fit.score >= (REMOTE if has_many(fit, dim) else CONTENDING) * beside.score


def _is_second_body(fit: Fit, rival: Rival, covering: float) -> bool:
    """Two bodies contradict each other's poses, so the lesser may score nothing."""
    return rival.backing.facets >= OWN_BODY and rival.fit.voxels >= covering * fit.voxels


def _is_far_side(fit: Fit, rival: Rival) -> bool:
    """From its other side, a plain box on a floor shares just its top and some of that floor."""
    (share, clean, facets), other = FAR_SIDE, rival.fit
    # Nothing holds such a pose exactly, so it has a few witnesses against it even if it is true.
    slight = other.contradicted < OWN_BODY and rival.against.facets < OWN_BODY / 2
    sound = other.clean >= clean and slight
    few = other.score >= max(facets, FAR_SCORE * fit.score)
    return rival.opposite and sound and few and other.share >= share


def is_comparable(fit: Fit, rival: Rival, dim: int) -> bool:
    # A spotless rival needs no excuse. But a bare wall is spotless anywhere along another.
    near = fit.contradicted >= OWN_BODY / 2 or rival.fit.score >= TWIN * fit.score
    firm = rival.fit.constraints[0] >= FREE and rival.fit.score >= FAR_SCORE * fit.score
    if (near or firm) and is_spotless(rival.fit):
        return True
    if _is_second_body(fit, rival, HALF) or is_faultless(rival.fit) or _is_far_side(fit, rival):
        return True
    if not _is_sizeable(rival.fit, fit, dim):
        return False
    least = LEAST_WITNESSED if fit.unmoved else OWN_BODY
    other = rival.fit  # Where it is ragged, as in foliage, beams miss much by chance.
    body = rival.backing.facets + rival.backing.missed * (other.clean >= RAGGED) >= least
    blamed = other.contradicted > max(OUTWEIGH * fit.contradicted, LEAST_WITNESSED)
    if body or (other.voxels >= COVERING * fit.voxels and not blamed):
        return True
    # Any two floors or walls meet: a rival that has only slid along them shows nothing.
    weak = other.support * other.agreement < SLIDING * fit.support * fit.agreement
    return not (weak_count(other) or (weak and other.agreement < AT_ODDS * fit.agreement))


def contends(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival could be the truth, for all that the scans tell."""
    if casts_doubt(fit, rival) or (overrules(fit, rival, dim) and is_solid(rival.fit, dim)):
        return True
    # Details decide between twins only if more of them stayed than came or went.
    alike = rival.fit.facets >= ALIKE * fit.facets or rival.fit.contradicted <= fit.contradicted
    alike &= rival.fit.share >= TOUCHING
    twin = (alike or rival.fit.score >= TWIN * fit.score) and not is_tighter(fit, rival)
    fickle = twin and rival.against.facets < STEADY * fit.contradicted
    fickle |= twin and rival.backing.facets >= OWN_BODY / 2  # Each has a body of its own.
    # Where they alone decide, against more overlap, a car may be lying on another like it.
    if rival.fit.facets > fit.facets and not is_tighter(fit, rival):
        fickle |= rival.against.facets < LIKENESS * (fit.contradicted - STRAY_FACETS)
    # A sensor in the wrong place finds fault with the truth, wherever the two views differ.
    repeat = rival.fit.share >= TOUCHING and rival.fit.agreement >= AT_ODDS
    unproved = (
        repeat
        and rival.against.certain < min(LEAST_WITNESSED, rival.against.facets / 2)
        and not is_tighter(fit, rival)
    )
    # What moves may have more detail than what stands still, but seldom more surface.
    stands = fickle or unproved or _is_second_body(fit, rival, 1) or _is_far_side(fit, rival)
    return is_comparable(fit, rival, dim) and (stands or not refutes(fit, rival, dim))


def overrules(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival is to be preferred, although it may overlap less."""
    sizeable = _is_sizeable(rival.fit, fit, dim) or (needs_excuse(fit) and is_spotless(rival.fit))
    return sizeable and refutes(rival.fit, rival.reversed(fit), dim)


def better_rival(evidence: Evidence) -> Rival | None:
    """One that the scans favour, and that is a fit in its own right."""
    fit, dim = evidence.fit, evidence.dim
    assert fit is not None
    for rival in evidence.rivals:
        far_better = not is_solid(fit, dim) and fit.score < CONTENDING * rival.fit.score
        far_better &= not (is_disturbed(fit, dim) and contends(fit, rival, dim))
        far_better &= not weak_count(rival.fit)  # A plane always has more of a plane to slide onto.
        # Where things came and went, look-alikes among them may have misled the witnesses.
        told = overrules(fit, rival, dim) and not contends(rival.fit, rival.reversed(fit), dim)
        if (told or far_better) and is_solid(rival.fit, dim):
            return rival
    return None


def is_mirrored(evidence: Evidence) -> bool:
    fit, mirror, dim = evidence.fit, evidence.mirror, evidence.dim
    if not (fit and mirror and is_solid(mirror.fit, dim)) or refutes(fit, mirror, dim):
        return False
    sound = has_many(fit, dim) or is_faultless(fit) or is_disturbed(fit, dim)
    # Where the scene is symmetric, its mirror image may overlap more and still be no better.
    better = refutes(mirror.fit, mirror.reversed(fit), dim) or not sound
    return better and mirror.fit.score > max(MIRROR_LEAD * fit.score, fit.score + ANY_CORNER[dim])


def is_other_hand(evidence: Evidence) -> bool:
    """Whether the mirror image fits about as much, and explains what contradicts the pose. Or the
    pose fits in part, by laying one boss on the other, and the mirror image fits throughout."""
    fit, mirror = evidence.fit, evidence.mirror
    if not (fit and mirror) or mirror.fit.score < TWIN * fit.score:
        return False
    if not needs_excuse(fit):
        whole = is_spotless(mirror.fit) and mirror.fit.share >= THROUGHOUT
        larger = (each.fit for each in evidence.rivals if each.fit.share >= THROUGHOUT)
        return whole and fit.share < COVERING and any(map(needs_excuse, larger))
    cleaner = OUTWEIGH * mirror.fit.contradicted < fit.contradicted
    return cleaner and refutes(mirror.fit, mirror.reversed(fit), evidence.dim)
