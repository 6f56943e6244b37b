"""The precision of the bare loop's pose, from the points and normals that the loop had."""

import numpy as np

from regot.engine.correspondences import measure
from regot.engine.motions import Motion
from regot.engine.regions import equations_of, rates_of
from regot.engine.surfaces import ToSurface
from regot.geometry.cloud import Cloud
from regot.geometry.normals import normals_of, patches_of
from regot.judge.contact import PARALLEL
from regot.matchers import Nearest
from regot.measure.precision import Precision, precision_of
from regot.prepare.level import NEIGHBOURS, evenly
from regot.prepare.scan import Scan

CHECKED = 1500  # Source points that get normals of their own, to check the target's.
FEWEST = 30  # Of those that agree with the target's.
# A neighbourhood's thickness over its radius. Where most are thicker, the noise nears the spacing,
# and a point finds a close neighbour however far off the pose is.
THIN = 0.12
BENT = 0.2  # A thicker one spans two surfaces, and its normal is that of neither.
# A motion is plainly firm if both scans' normals resist it by this share of its movement, and by
# this share of what the target's alone claim. The rest of that claim is their noise.
FIRM, CONFIRMED = 0.008, 0.25


def matched_precision(
    source: Scan, target: Scan, motion: Motion, pose: np.ndarray, reach: float, neighbours: int
) -> Precision | None:
    """`pose` and `reach` are in the working frame. `None` where it takes the thinned surfaces
    that `align` judges: to average noise away, or to tell a weak motion from a free one."""
    surface = target.surface
    match = Nearest(reach).bind(source.cloud, surface)
    pairs = measure(match(pose), source.cloud, pose, reach)
    weights = pairs.weights
    if source.weights is not None:
        weights = weights * source.weights[pairs.source]
    rows = evenly(np.flatnonzero(weights), CHECKED)
    if len(rows) < FEWEST:
        return None
    term = ToSurface(surface, normals_of(surface, neighbours))
    partners, weights = term.rows_for(pairs)[rows], weights[rows]
    if surface.faces is None:
        patches = patches_of(surface, neighbours)
        roughness, radius = patches.roughness[partners], patches.radius[partners]
        if 2 * np.count_nonzero(roughness < THIN * radius) < len(rows):
            return None
        weights *= roughness < BENT * radius
    normals = term.target_normals[partners]
    firm = _firm_motions(pairs.moved[rows], normals, weights, motion.twists_at(pose))
    if firm is None:
        return None
    equations = equations_of(pairs, term, source.weights)
    return precision_of(equations, firm, firm[:, :0], target.frame)


def _firm_motions(
    points: np.ndarray, theirs: np.ndarray, weights: np.ndarray, twists: np.ndarray
) -> np.ndarray | None:
    """A basis of `twists` that each move the points by 1, if all motions are plainly firm.

    Noisy normals seem to resist any motion. The noise of two scans is independent, so it cancels
    in the product of their rates.
    """
    count, dim = points.shape
    ours = normals_of(Cloud.adopt(points), NEIGHBOURS[dim])
    cosines = np.einsum("ij,ij->i", ours, theirs)
    agree = (np.abs(cosines) > PARALLEL) & (weights > 0)
    if np.count_nonzero(agree) < FEWEST:
        return None
    places, normals = np.zeros((3, 1, count)), np.empty((3, 5, count))
    places[:dim, 0] = points.T
    normals[:, 0], normals[:, 1] = ours.T * np.sign(cosines), theirs.T
    normals[:, 2:] = np.eye(3)[..., None]  # The rates along the axes make up the movement.
    shares = weights * agree / (weights @ agree)
    rates = twists.T @ (rates_of(places, normals) * np.sqrt(shares)).swapaxes(0, 1)
    forms = rates @ rates.mT
    shared = rates[0] @ rates[1].T
    sizes, axes = np.linalg.eigh(movement := forms[2:].sum(axis=0))
    least = np.array([FIRM * movement, CONFIRMED * forms[1]])
    if np.linalg.eigvalsh((shared + shared.T) / 2 - least).min() <= 1e-12 * sizes[-1]:
        return None
    return twists @ axes / np.sqrt(sizes)
