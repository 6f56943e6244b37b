"""When the witnesses, or a far closer fit, rule a rival out."""

from regot.judge.evidence import Fit, Rival, Witnesses
from regot.judge.fits import OWN_BODY, STRAY_FACETS, is_spotless

FEWEST_WITNESSES = {2: 4, 3: 6}  # Points. At the true pose, edges give a few false ones.
LEAST_WITNESSED, MANY_WITNESSES = 0.15, 40  # With fewer facets, as on a long wall, it takes more.
MISSED_ANYWAY = 0.2  # Facets. Beams miss thin and far things at the true pose too.
OUTWEIGH, OUTWEIGH_UNMOVED = 3.0, 10.0  # Times the witnesses on the other side.
TIGHTER, LOOSEST = 3.0, 0.01  # A residual this many times smaller decides, if the larger is this.
COMPARED = 0.4  # Of the rival's voxels: the least on which residuals are compared.


def has_body(witnesses: Witnesses) -> bool:
    return witnesses.facets + witnesses.missed >= OWN_BODY


def refutes(fit: Fit, rival: Rival, dim: int) -> bool:
    """Whether the scans tell for the pose and against the rival."""
    against = rival.against
    lone = is_spotless(fit) and not fit.unmoved and rival.fit.contradicted > fit.contradicted
    least = STRAY_FACETS if lone else LEAST_WITNESSED  # Scans so clean give few false witnesses.
    enough = FEWEST_WITNESSES[dim] if against.facets > least else MANY_WITNESSES
    opposition = max(_opposition(fit, rival.backing), STRAY_FACETS / 2)
    witnessed = against.points >= enough and against.facets > opposition
    return witnessed or is_tighter(fit, rival)


def _opposition(fit: Fit, backing: Witnesses) -> float:
    """The facets that it takes to outweigh a rival's witnesses."""
    if fit.unmoved:  # Whatever travels with the sensor fits so, however large it looms.
        return OUTWEIGH_UNMOVED * (backing.facets + backing.missed)
    return OUTWEIGH * (backing.facets + max(backing.missed - MISSED_ANYWAY, 0))


def is_tighter(fit: Fit, rival: Rival) -> bool:
    tighter = rival.fit.residual > max(TIGHTER * fit.residual, LOOSEST)
    tighter &= not has_body(rival.backing)  # What travels with the sensor is sampled alike, too.
    return rival.converged and tighter and fit.voxels >= COMPARED * rival.fit.voxels
