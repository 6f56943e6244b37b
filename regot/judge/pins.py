"""Whether a motion that the normals hardly resist is fixed all the same, by some small feature."""

from dataclasses import replace

import numpy as np

from regot.geometry.poses import compose
from regot.judge.contact import Contact
from regot.judge.evidence import Rival
from regot.judge.fits import weak_count
from regot.judge.overlap import Overlap, contacts_of, overlap_of
from regot.judge.refuting import refutes
from regot.judge.rules import SEATED
from regot.judge.witnesses import witnesses
from regot.prepare.pair import ScanPair

PUSH = 3.0  # In voxels.
HALVINGS = 20


def with_pins(
    pair: ScanPair,
    pose: np.ndarray,
    contacts: tuple[Contact, Contact],
    overlap: Overlap,
    count: int,
) -> Overlap:
    """Push the pose both ways along each weak motion, the firmest first, and ask for witnesses."""
    fit = overlap.fit

    def is_refuted(twist: np.ndarray) -> bool:
        pushed = contacts_of(pair, _exponential(twist, pair.dim) @ pose, count)
        return refutes(fit, Rival(fit, *witnesses(pair.surfaces, contacts, pushed)), pair.dim)

    while (weak := weak_count(fit)) and fit.agreement >= SEATED:
        twist = PUSH * pair.voxel * overlap.motions[:, weak - 1]
        if not (is_refuted(twist) and is_refuted(-twist)):
            break
        fit = replace(fit, pinned=fit.pinned + 1)
    return replace(overlap, fit=fit)


def _exponential(twist: np.ndarray, dim: int) -> np.ndarray:
    """The finite motion, by repeated squaring: a pipe must turn about its axis, not off it."""
    linear = np.cross(np.eye(3), twist[:3]) + twist[6] * np.eye(3)
    small = compose(
        np.eye(dim) + linear[:dim, :dim] / 2**HALVINGS, twist[3 : 3 + dim] / 2**HALVINGS
    )
    return np.linalg.matrix_power(small, 2**HALVINGS)


def measure_overlap(pair: ScanPair, pose: np.ndarray, count: int) -> Overlap:
    """Of a fitted pose, on about `count` points of each scan."""
    contacts = contacts_of(pair, pose, count)
    return with_pins(pair, pose, contacts, overlap_of(pair, pose, contacts), count)
