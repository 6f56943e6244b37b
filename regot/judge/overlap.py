"""What the two surfaces say for and against a pose, in each direction that it could move."""

from dataclasses import dataclass

import numpy as np

from regot.engine.motions import TWIST
from regot.geometry.poses import invert
from regot.judge.contact import Contact, contact, share_a_station
from regot.judge.evidence import Fit
from regot.judge.tally import AGAINST, FOR, MOVEMENT, SHARED, Totals, add_contact
from regot.prepare.pair import ScanPair

CONFLICT_WEIGHT = 0.5  # Real scans conflict a little: things move, and edges smear.
UNPROVED = 0.7  # What it counts that surfaces meet back to back, if a sensor may be misplaced.
LOOSE = 0.003  # The constraint below which plain shares decide the agreement.


@dataclass(frozen=True)
class Overlap:
    fit: Fit
    motions: np.ndarray  # (TWIST, m) twists that move it by 1, one for each of `fit.constraints`.
    centroid: np.ndarray  # (3,)
    spread: float  # Its RMS radius.

    def about_centroid(self) -> np.ndarray:
        """`motions`, each shift being that of the centroid and not of the origin."""
        twists = self.motions.copy()
        twists[3:6] += np.cross(twists[:3].T, self.centroid).T + np.outer(self.centroid, twists[6])
        return twists


def contacts_of(pair: ScanPair, pose: np.ndarray, count: int) -> tuple[Contact, Contact]:
    """Of about `count` points of the source, and as many of the target."""
    source, target = pair.surfaces
    return contact(source, target, pose, count), contact(target, source, invert(pose), count)


def overlap_of(pair: ScanPair, pose: np.ndarray, contacts: tuple[Contact, Contact]) -> Overlap:
    (source, target), poses = pair.judged, (pose, np.eye(len(pose)))
    both_ways, sums = np.zeros(len(Totals._fields)), np.zeros((4, TWIST, TWIST))
    add_contact(pair.surfaces, poses, contacts[0], both_ways, sums)
    add_contact(pair.surfaces[::-1], poses[::-1], contacts[1], both_ways, sums)
    weight = 1.0 if source.weights is None else float(source.weights.mean())
    weight *= 1.0 if target.weights is None else float(target.weights.mean())
    totals, sums = Totals(*(both_ways / (2 * weight)).tolist()), sums / (2 * weight)
    smaller, larger = sorted([len(source), len(target)])
    voxels, met = max(totals.coinciding, 1e-9), max(totals.coinciding + totals.conflicting, 1e-9)

    # Take for a basis the allowed motions that move the overlap by 1, each independently.
    movement, twists = sums[MOVEMENT] / met, pair.motion.twists_at(pose)
    values, vectors = np.linalg.eigh(twists.T @ movement @ twists)
    lever = min(pair.voxel**2, 0.01)  # A turn about a line of points moves none of them.
    basis = twists @ vectors / np.sqrt(np.maximum(values, 0) + lever)
    held, identity = basis.T @ sums @ basis, np.eye(len(values))

    pro = held[FOR] + LOOSE * totals.coinciding * identity
    contra = held[AGAINST] + (LOOSE * totals.conflicting + 1e-5) * identity
    whiten = np.linalg.inv(np.linalg.cholesky(pro + contra))
    shared = (held[SHARED] + held[SHARED].T) / (2 * voxels)
    forms = shared, held[FOR] - CONFLICT_WEIGHT * held[AGAINST], whiten @ pro @ whiten.T
    (constraints, supports, agreements), directions = np.linalg.eigh(np.array(forms))
    trust = 1 if all(each.proved for each in pair.surfaces) else UNPROVED
    fit = Fit(
        facets=totals.facets,
        contradicted=totals.contradicted,
        voxels=totals.coinciding,
        share=totals.coinciding / smaller,
        share_of_larger=totals.coinciding / larger,
        close=totals.close / smaller,
        clean=totals.coinciding / met,
        agreement=max(float(agreements[0]), 0.0),
        support=max(float(supports[0]), 0.0) + LOOSE * totals.coinciding,
        constraints=tuple(constraints.tolist()),
        residual=(totals.squares / voxels) ** 0.5,
        roughness=(totals.roughness / voxels) ** 0.5 / pair.voxel,
        relief=totals.alike / voxels,
        tight=totals.tight / voxels,
        unmoved=share_a_station(pair.surfaces[0], pair.surfaces[1], pose),
        behind=totals.behind / max(totals.sided, voxels / 2) * trust,
    )
    centroid = movement[6, 3:6]
    spread = float(abs(movement[6, 6] - centroid @ centroid)) ** 0.5
    return Overlap(fit, basis @ directions[0], centroid, spread)
