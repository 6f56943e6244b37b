"""A second look at two poses that tie, at half the voxel. A valve or a bag shows only there."""

from typing import NamedTuple

import numpy as np

from regot.judge.contact import Contact
from regot.judge.evidence import Witnesses
from regot.judge.overlap import contacts_of
from regot.judge.refuting import LEAST_WITNESSED
from regot.judge.suspicion import STEADY
from regot.judge.witnesses import out_of_place, witnesses
from regot.prepare.pair import ScanPair

SHRINK = 0.5  # A small thing has about twice the facets there.


class CloseLook(NamedTuple):
    contacts: tuple[Contact, Contact]
    faults: float  # The facets of both scans that contradict the pose.


def close_look(fine: ScanPair, pose: np.ndarray, count: int) -> CloseLook:
    contacts = contacts_of(fine, pose, count)
    return CloseLook(contacts, SHRINK * out_of_place(fine.surfaces, contacts).facets)


def closer_witnesses(
    fine: ScanPair, looks: tuple[CloseLook, CloseLook], known: tuple[Witnesses, Witnesses]
) -> tuple[Witnesses, Witnesses]:
    """For each pose, those `known` or those seen closely, whichever are more."""
    found = witnesses(fine.surfaces, looks[0].contacts, looks[1].contacts)
    facets = [SHRINK * each.facets for each in found]
    # A pose that is a little loose meets a few; and small things come and go too, some alike.
    leading = int(facets[1] > facets[0])
    if facets[leading] < max(LEAST_WITNESSED, STEADY * looks[leading].faults):
        return known
    against, backing = (
        max(
            old,
            Witnesses(new.points, own, old.missed, SHRINK * new.certain),
            key=lambda w: w.facets,
        )
        for old, new, own in zip(known, found, facets, strict=True)
    )
    return against, backing
