"""When a pose that fits well may still be a look-alike's, or that of something that has moved.
A rival then contends however little it scores."""

from regot.judge.evidence import Evidence, Fit, Rival
from regot.judge.fits import AT_ODDS, COVERING, OWN_BODY, SHARP, is_sound
from regot.judge.refuting import OUTWEIGH

SEEMING = 0.5, 0.85  # The least share and `clean` of a look-alike: it overlaps more than the truth.
EXACT = 0.95  # The `clean` of a pose on which any contradiction stands out.
ECHO = 0.4, 0.5, 0.85  # Of the pose's facets, share and `clean`: a fit that shows a repeat.
LEAST_REPEAT = 0.2, 0.08  # The truth's share, bays away from a look-alike; and of that one's score.
STEADY = 2.0  # Witnesses against a twin, which both scans count, over what contradicts the pose.
LEFT_BEHIND = 0.5, 0.1  # Of the pose's voxels; and in facets.


def may_be_look_alike(evidence: Evidence) -> bool:
    """Whether much fits, but other poses or mirror images fit too, or something contradicts it."""
    fit, others = evidence.fit, (*evidence.rivals, evidence.mirror)
    if fit is None or not _is_seeming(fit):
        return False
    return is_suspect(fit) or any(each and _echoes(fit, each.fit) for each in others)


def _is_seeming(fit: Fit) -> bool:
    return fit.share >= SEEMING[0] and fit.clean >= SEEMING[1]


def needs_excuse(fit: Fit) -> bool:
    """Whether much fits, and yet something must have come or gone if the pose is true."""
    return _is_seeming(fit) and fit.contradicted >= OWN_BODY / 2


def is_suspect(fit: Fit) -> bool:
    """Whether it is exact but for one thing, as a symmetric part is when it is wrongly turned."""
    return fit.clean >= EXACT and needs_excuse(fit)


def _echoes(fit: Fit, other: Fit) -> bool:
    facets, share, clean = ECHO
    large = other.facets >= facets * fit.facets and other.share >= share * min(fit.share, 1)
    slid = other.agreement < AT_ODDS * fit.agreement
    return large and not slid and other.clean >= clean * fit.clean


def casts_doubt(fit: Fit, rival: Rival) -> bool:
    return _is_repeat(fit, rival) or _is_room(fit, rival) or _stayed_behind(fit, rival)


def _is_repeat(fit: Fit, rival: Rival) -> bool:
    """Beside a pose that needs an excuse, any counts, until more details stayed than changed."""
    other = rival.fit
    large = other.share >= LEAST_REPEAT[0] and other.score >= LEAST_REPEAT[1] * fit.score
    if not (needs_excuse(fit) and is_sound(other) and large):
        return False
    cleaner = OUTWEIGH * other.contradicted < fit.contradicted
    alike = is_suspect(fit) and other.agreement >= AT_ODDS
    return (cleaner or alike) and rival.against.facets < STEADY * fit.contradicted


def _is_room(fit: Fit, rival: Rival) -> bool:
    """Where things have moved, so may the few that hold the pose from sliding along the walls."""
    changed = fit.clean >= SHARP and fit.contradicted >= OWN_BODY / 2
    covers = rival.fit.voxels >= COVERING * fit.voxels
    return changed and covers and rival.against.facets < OUTWEIGH * fit.contradicted


def _stayed_behind(fit: Fit, rival: Rival) -> bool:
    """If the sensor seems not to have moved, all that fits may have travelled with it. Then a few
    posts that the rival explains are enough: the ground fits either way."""
    covering, facets = LEFT_BEHIND
    witnessed = rival.backing.facets + rival.backing.missed >= facets
    return fit.unmoved and witnessed and rival.fit.voxels >= covering * fit.voxels
