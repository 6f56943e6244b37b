"""What the two surfaces say for and against a pose, in each direction that it could move."""

from dataclasses import dataclass

import numpy as np

from regot.judge.contact import AGAINST, FOR, MOVEMENT, SHARED, contact
from regot.prepare.pair import ScanPair

CLASH_WEIGHT = 0.5  # Real scans clash a little: things move, and edges smear.
LOOSE = 0.003  # The firmness below which plain shares decide the agreement.
PLAIN_WEIGHT = 0.015  # Of plain overlap in the score. It ranks poses where no direction is firm.


@dataclass(frozen=True)
class Overlap:
    """Shares are of the smaller scan.

    A motion's *firmness* is the part of its squared movement that is across the surface: 0 for a
    plane sliding, and about 1/3 where the surface faces every way.
    """

    coinciding: float
    clashing: float
    close: float  # Near the other scan, whatever the normals.
    hollow: float  # The part of `clashing` that lies in the other's free space.
    support: float  # Coinciding less clashing, weighted by firmness, for the weakest motion.
    agreement: float  # Coinciding over coinciding and clashing, likewise.
    relief: float  # Of the coinciding, the share that bulge the same way less the rest: 0 if flat.
    residual: float  # RMS, where the surfaces coincide.
    voxels: float  # How many coincide.
    firmness: np.ndarray  # Of each of `motions`, rising.
    motions: np.ndarray  # (TWIST, m) twists that move the contact by 1, independently.
    centroid: np.ndarray  # (3,) of the contact.
    spread: float  # Its RMS radius.

    def about_centroid(self) -> np.ndarray:
        """`motions`, each shift being that of the centroid and not of the origin."""
        twists = self.motions.copy()
        twists[3:6] += np.cross(twists[:3].T, self.centroid).T + np.outer(self.centroid, twists[6])
        return twists

    @property
    def clean(self) -> float:
        """Coinciding over coinciding and clashing, whatever the motion."""
        return self.coinciding / max(self.coinciding + self.clashing, 1e-12)

    @property
    def score(self) -> float:
        """How well the surfaces fit, as one number."""
        plain = self.coinciding - CLASH_WEIGHT * self.clashing + self.close
        return (max(self.support, 0) + PLAIN_WEIGHT * max(plain, 0)) * self.agreement + 1e-12


def measure_overlap(pair: ScanPair, pose: np.ndarray, count: int) -> Overlap:
    """Weigh `pose` on up to `count` points of each scan."""
    source, target = pair.judged
    poses = pose, np.eye(len(pose))
    ways = contact(source, target, poses, count), contact(target, source, poses[::-1], count)
    weight = 1.0 if source.weights is None else float(source.weights.mean())
    smaller = weight * min(len(source), len(target))
    totals, sums = ((forward + back) / (2 * smaller) for forward, back in zip(*ways, strict=True))
    coinciding, clashing, close, hollow, squares, alike = totals.tolist()

    # Take for a basis the allowed motions that move the contact by 1, each independently.
    movement, twists = sums[MOVEMENT] / max(coinciding + clashing, 1e-12), pair.motion.twists
    values, vectors = np.linalg.eigh(twists.T @ movement @ twists)
    lever = min(pair.voxel**2, 0.01)  # A turn about a line of points moves none of them.
    basis = twists @ vectors / np.sqrt(np.maximum(values, 0) + lever)
    held, identity = basis.T @ sums @ basis, np.eye(len(values))

    shared = (held[SHARED] + held[SHARED].T) / (2 * max(coinciding, 1e-12))
    firmness, directions = np.linalg.eigh(shared)
    pro = held[FOR] + LOOSE * coinciding * identity
    contra = held[AGAINST] + (LOOSE * clashing + 1e-9) * identity
    whiten = np.linalg.inv(np.linalg.cholesky(pro + contra))
    centroid = movement[6, 3:6]
    return Overlap(
        coinciding,
        clashing,
        close,
        hollow,
        support=float(np.linalg.eigvalsh(held[FOR] - CLASH_WEIGHT * held[AGAINST])[0]),
        agreement=max(float(np.linalg.eigvalsh(whiten @ pro @ whiten.T)[0]), 0.0),
        relief=alike / max(coinciding, 1e-12),
        residual=(squares / max(coinciding, 1e-12)) ** 0.5 * pair.voxel,
        voxels=coinciding * smaller,
        firmness=firmness,
        motions=basis @ directions,
        centroid=centroid,
        spread=float(abs(movement[6, 6] - centroid @ centroid)) ** 0.5,
    )
