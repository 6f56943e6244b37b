"""How a rival stands beside a pose: refuted, contending, or better."""

from regot.judge.evidence import Evidence, Fit, Rival, Witnesses
from regot.judge.fits import (
    ANY_CORNER,
    FAULTLESS,
    OWN_BODY,
    TOUCHING,
    has_many,
    is_faultless,
    is_solid,
    weak_count,
)

CONTENDING = 0.4  # Of the pose's score. A repeat that is one bay along reaches 0.5 or more;
REMOTE = 0.2  # one farther along counts from this, if it is a clean fit of many facets.
COVERING = 0.8  # Of the pose's voxels. A rival with fewer needs a firm hold, and so not less than
SLIDING, AT_ODDS = 0.3, 0.7  # these shares of the pose's support and of its agreement.
FEWEST_WITNESSES = {2: 4, 3: 6}  # Points. At the true pose, edges give a few false ones.
LEAST_WITNESSED, MANY_WITNESSES = 0.15, 40  # With fewer facets, as on a long wall, it takes more.
MISSED_ANYWAY = 0.2  # Facets. Beams miss thin and far things at the true pose too.
OUTWEIGH, OUTWEIGH_UNMOVED = 3.0, 10.0  # Times the witnesses on the other side.
TWIN = 0.7  # Of the pose's score: a rival that differs from it in details alone.
ALIKE = 0.6  # Or of its facets, if the rival has a touching share.
STEADY = 2.0  # Witnesses against a twin, which both scans count, over what contradicts the pose.
LIKENESS, STRAY_FACETS = 8.0, 0.04  # The same if the twin overlaps more; less what edges give.
TIGHTER, LOOSEST = 3.0, 0.01  # A residual this many times smaller decides, if the larger is this.
FAR_SIDE, FAR_SCORE = (0.12, 0.75, 1.0), 0.15  # Share, `clean` and score; and of the pose's score.
PLAIN = 0.92  # The `clean` of a pose in a scene that is simple enough to have a far side.
MIRROR_LEAD = 1.15
SEEMING = 0.5, 0.85  # The least share and `clean` of a look-alike: it overlaps more than the truth.
ECHO = (
    0.4,
    0.5,
    0.85,
)  # Of a pose's facets, share and `clean`: a fit that shows the scene to repeat.
LEFT_BEHIND = 0.5, 0.1  # Of the pose's voxels; and in facets.
LEAST_REPEAT = 0.2  # A share.
SHARP, EXACT = 0.9, 0.95  # The `clean` at which a contradiction is no noise; and stands out.


def may_be_look_alike(evidence: Evidence) -> bool:
    """Whether much fits, but other poses or mirror images fit too, or something contradicts it."""
    fit, others = evidence.fit, (*evidence.rivals, evidence.mirror)
    if fit is None or fit.share < SEEMING[0] or fit.clean < SEEMING[1]:
        return False
    return _is_stained(fit) or any(each and _echoes(fit, each.fit) for each in others)


def _is_stained(fit: Fit) -> bool:
    return fit.share >= SEEMING[0] and fit.clean >= EXACT and fit.contradicted >= OWN_BODY / 2


def _is_spotless(fit: Fit) -> bool:
    return fit.contradicted < STRAY_FACETS and fit.clean >= FAULTLESS[1] and fit.share >= TOUCHING


def _echoes(fit: Fit, other: Fit) -> bool:
    facets, share, clean = ECHO
    large = other.facets >= facets * fit.facets and other.share >= share * min(fit.share, 1)
    return large and other.clean >= clean * fit.clean


def has_body(witnesses: Witnesses) -> bool:
    return witnesses.facets + witnesses.missed >= OWN_BODY


def is_lesser_body(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the pose fits much of the scans, and what contradicts it fits the rival."""
    share, clean, _ = FAULTLESS
    explained = rival.backing.facets >= fit.contradicted - OWN_BODY
    return fit.share >= share and fit.clean >= clean and explained and is_solid(rival.fit, dim)


def refutes(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the scans tell for the pose and against the rival."""
    against, backing = rival.against, rival.backing
    lone = _is_spotless(fit) and not fit.unmoved and rival.fit.contradicted > fit.contradicted
    least = STRAY_FACETS if lone else LEAST_WITNESSED  # Scans so clean give few false witnesses.
    enough = FEWEST_WITNESSES[dim] if against.facets > least else MANY_WITNESSES
    return (against.points >= enough and against.facets > _opposition(fit, backing)) or _is_tighter(
        fit, rival
    )


def _opposition(fit: Fit, backing: Witnesses) -> float:
    """The facets that it takes to outweigh a rival's witnesses."""
    if fit.unmoved:  # Whatever travels with the sensor fits so, however large it looms.
        return OUTWEIGH_UNMOVED * (backing.facets + backing.missed)
    return OUTWEIGH * (backing.facets + max(backing.missed - MISSED_ANYWAY, 0))


def _is_tighter(fit: Fit, rival: Rival) -> bool:
    tighter = rival.fit.residual > max(TIGHTER * fit.residual, LOOSEST)
    return rival.converged and tighter and fit.voxels >= CONTENDING * rival.fit.voxels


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


def _stayed_behind(fit: Fit, rival: Rival) -> bool:
    """If the sensor seems not to have moved, all that fits may have travelled with it. Then a few
    posts that the rival explains are enough: the ground fits either way."""
    covering, facets = LEFT_BEHIND
    witnessed = rival.backing.facets + rival.backing.missed >= facets
    return fit.unmoved and witnessed and rival.fit.voxels >= covering * fit.voxels


def _needs_less_excuse(fit: Fit, rival: Rival) -> bool:
    """What contradicts a close fit may have come or gone; or the fit is a look-alike. Then the truth
    may share far less, so any repeat counts, until more details stayed than came or went."""
    other = rival.fit
    if not _is_stained(fit) or other.clean < FAULTLESS[1] or other.share < LEAST_REPEAT:
        return False
    cleaner = other.contradicted < fit.contradicted / OUTWEIGH
    return (
        cleaner or other.agreement >= AT_ODDS
    ) and rival.against.facets < STEADY * fit.contradicted


def _may_have_moved(fit: Fit, rival: Rival) -> bool:
    """Where things have moved, so may the few that hold the pose against a slide along the walls."""
    changed = fit.clean >= SHARP and fit.contradicted >= OWN_BODY / 2
    covers = rival.fit.voxels >= COVERING * fit.voxels
    return changed and covers and rival.against.facets < OUTWEIGH * fit.contradicted


def is_comparable(fit: Fit, rival: Rival, dim: int) -> bool:
    # What contradicts the pose may have come or gone; but the rival needs no such excuse.
    if _is_spotless(rival.fit) and fit.contradicted >= OWN_BODY / 2:
        return True
    if _is_second_body(fit, rival, COVERING) or is_faultless(rival.fit) or _is_far_side(fit, rival):
        return True
    if not _is_sizeable(rival.fit, fit, dim):
        return False
    least = LEAST_WITNESSED if fit.unmoved else OWN_BODY
    other, body = rival.fit, rival.backing.facets + rival.backing.missed >= least
    blamed = other.contradicted > max(OUTWEIGH * fit.contradicted, LEAST_WITNESSED)
    if body or (other.voxels >= COVERING * fit.voxels and not blamed):
        return True
    # Any two floors or walls meet: a rival that has only slid along them shows nothing.
    weak = other.support * other.agreement < SLIDING * fit.support * fit.agreement
    return not (weak_count(other) or (weak and other.agreement < AT_ODDS * fit.agreement))


def contends(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival could be the truth, for all that the scans tell."""
    # Details decide between twins only if more of them stayed than came or went.
    alike = rival.fit.facets >= ALIKE * fit.facets or rival.fit.contradicted <= fit.contradicted
    alike &= rival.fit.share >= TOUCHING
    twin = (alike or rival.fit.score >= TWIN * fit.score) and not _is_tighter(fit, rival)
    fickle = twin and rival.against.facets < STEADY * fit.contradicted
    fickle |= twin and rival.backing.facets >= OWN_BODY / 2  # Each has a body of its own.
    # Where they alone decide, against more overlap, a car may be lying on another like it.
    if rival.fit.facets > fit.facets and not _is_tighter(fit, rival):
        fickle |= rival.against.facets < LIKENESS * (fit.contradicted - STRAY_FACETS)
    # A sensor in the wrong place finds fault with the truth, wherever the two views differ.
    repeat = rival.fit.share >= TOUCHING and rival.fit.agreement >= AT_ODDS
    unproved = (
        repeat
        and rival.against.certain < min(LEAST_WITNESSED, rival.against.facets / 2)
        and not _is_tighter(fit, rival)
    )
    # What moves may have more detail than what stands still, but seldom more surface.
    stands = fickle or unproved or _is_second_body(fit, rival, 1) or _is_far_side(fit, rival)
    if _stayed_behind(fit, rival) or _needs_less_excuse(fit, rival) or _may_have_moved(fit, rival):
        return True
    return is_comparable(fit, rival, dim) and (stands or not refutes(fit, rival, dim))


def overrules(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the rival is to be preferred, although it may overlap less."""
    sizeable = _is_sizeable(rival.fit, fit, dim) or (_is_stained(fit) and _is_spotless(rival.fit))
    return sizeable and refutes(rival.fit, rival.reversed(fit), dim)


def better_rival(evidence: Evidence) -> Rival | None:
    """One that the scans favour, and that is a fit in its own right."""
    fit, dim = evidence.fit, evidence.dim
    assert fit is not None
    for rival in evidence.rivals:
        far_better = not is_solid(fit, dim) and fit.score < CONTENDING * rival.fit.score
        far_better &= not weak_count(rival.fit)  # A plane always has more of a plane to slide onto.
        if (overrules(fit, rival, dim) or far_better) and is_solid(rival.fit, dim):
            return rival
    return None


def is_mirrored(evidence: Evidence) -> bool:
    fit, mirror, dim = evidence.fit, evidence.mirror, evidence.dim
    if not (fit and mirror and is_solid(mirror.fit, dim)) or refutes(fit, mirror, dim):
        return False
    sound = has_many(fit, dim) or is_faultless(fit)
    # Where the scene is symmetric, its mirror image may overlap more and still be no better.
    better = refutes(mirror.fit, mirror.reversed(fit), dim) or not sound
    return better and mirror.fit.score > max(MIRROR_LEAD * fit.score, fit.score + ANY_CORNER[dim])
