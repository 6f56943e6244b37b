"""How alike two textures are under a pose, and whether that holds it in every direction."""

from collections.abc import Sequence

import numpy as np

from regot.geometry.distances import spacings
from regot.geometry.kdtree import nearest
from regot.geometry.poses import invert, move
from regot.geometry.texture import Texture
from regot.geometry.voxels import thin
from regot.judge.contact import BORDER
from regot.judge.copies import same_points
from regot.judge.evidence import Likeness
from regot.prepare.pair import ScanPair

OVER, ACROSS = 1.5, 1.0  # In cells: how near a point must be to the other scan, and to its plane.
BLOCK = 5.0  # In cells. Contrast this far apart is independent, so each block is one test.
GRAZING, FARTHEST = 0.02, 100.0  # The flattest sine, and the most radii, from which a sensor sees.
SAME_VIEW = 2.0  # In cells. Contrast that lies farther apart would no longer match.
ONE_OUTLINE, ONE_DENSITY = 0.985, 0.6  # The share of each scan that is paired; a correlation.
RASTER = 1.4  # Between the quartiles of the spacing. Random points have 1.8 or more.


def likeness(source: Texture, target: Texture, pose: np.ndarray, loose: np.ndarray) -> Likeness:
    """`loose` holds, as columns, the twists that it falls to the pattern to fix."""
    cell, (own, own_slopes), (theirs, slopes) = target.cell, source.own, target.own
    rows, gaps = nearest(source.cloud.points, pose, target.cloud, 2 * OVER * cell)
    across = np.abs(np.einsum("ij,ij->i", gaps, target.patches.normals[rows]))
    over = (np.einsum("ij,ij->i", gaps, gaps) < (OVER * cell) ** 2) & (across < ACROSS * cell)
    if over.sum() < BLOCK**2:
        return Likeness()
    rows, points = rows[over], move(source.cloud.points[over], pose)
    own, own_slopes, slopes = own[over], own_slopes[over] @ pose[:3, :3].T, slopes[rows]
    theirs = theirs[rows] + np.einsum("ij,ij->i", gaps[over], slopes)
    own, theirs = own - own.mean(), theirs - theirs.mean()
    share = min(len(rows) / min(len(source.cloud), len(target.cloud)), 1)
    alike = Likeness(_correlation(own, theirs), _certainty(points, own * theirs, cell), share)
    if not loose.shape[1]:
        return alike

    # Noise has gradients too, but only those of a shared pattern agree between the scans.
    speeds = np.cross(loose[:3].T[:, None], points) + loose[3:6].T[:, None]  # (m, n, 3)
    movement = np.einsum("aij,bij->ab", speeds, speeds) / len(points)
    whiten = np.linalg.inv(np.linalg.cholesky(movement + 1e-12 * np.eye(len(movement))))
    a, b = (cell * whiten @ np.einsum("aij,ij->ai", speeds, each) for each in (own_slopes, slopes))
    holds, motions = np.linalg.eigh((a @ b.T + b @ a.T) / (2 * len(points)))
    a, b = motions[:, 0] @ a, motions[:, 0] @ b
    return alike._replace(hold=float(holds[0]), hold_certainty=_certainty(points, a * b, cell))


def moves_with_sensor(
    source: Texture, target: Texture, pose: np.ndarray, sensors: Sequence[np.ndarray]
) -> bool:
    """Whether `pose` pairs points that lie in the same direction from their own `sensors`.

    Dirt on a lens, a lamp's beam and the gains of a lidar's lasers all match so, on any surface.
    """
    rows, gaps = nearest(source.cloud.points, pose, target.cloud, 2 * OVER * target.cell)
    over = np.linalg.norm(gaps, axis=1) < OVER * target.cell
    if not over.any():
        return False
    own = source.cloud.points[over] - sensors[0]
    theirs = move(source.cloud.points[over], pose) - sensors[1]
    ranges = np.linalg.norm(theirs, axis=1)
    normals = target.patches.normals[rows[over]]
    heights, own_heights = (np.abs(np.einsum("ij,ij->i", each, normals)) for each in (theirs, own))
    radius = np.sqrt(target.cloud.points.var(axis=0).sum())
    if np.median(heights) < GRAZING * np.median(ranges) or np.median(ranges) > FARTHEST * radius:
        return False  # No sensor stood there: the file has some other origin.
    own *= (heights / (own_heights + 1e-30))[:, None]  # Where that ray meets the target's surface.
    return bool(np.median(np.linalg.norm(own - theirs, axis=1)) < SAME_VIEW * target.cell)


def sampled_alike(pair: ScanPair, pose: np.ndarray) -> bool:
    """Whether `pose` gives the scans one outline and one sampling, as if their sensors coincided.

    It needs no sensor's frame, so it also holds for scans that have been moved. Copies, and
    points that were drawn evenly at random, show no sensor.
    """
    source, target = pair.judged
    reach = OVER * target.voxel
    rows, gaps = nearest(source.points, pose, target.cloud, reach)
    back = nearest(target.points, invert(pose), source.cloud, reach)[1]
    over, under = (np.linalg.norm(each, axis=1) < reach for each in (gaps, back))
    inner = over & (source.patches.lopsided < BORDER) & (target.patches.lopsided[rows] < BORDER)
    if min(over.mean(), under.mean()) < ONE_OUTLINE or not inner.any():
        return False
    if same_points(pair.source, pair.target, pose):
        return False
    low, _, high = spacings(pair.target.cloud)
    if high < RASTER * low:
        return True
    points, counts = source.points[inner], (source.counts[inner], target.counts[rows[inner]])
    blocks = (thin(points, 2 * BLOCK * target.voxel, np.log(each)) for each in counts)
    own, theirs = (np.asarray(each.weights) for each in blocks)
    return _correlation(own - own.mean(), theirs - theirs.mean()) > ONE_DENSITY


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-30))


def _certainty(points: np.ndarray, products: np.ndarray, cell: float) -> float:
    """Their sum, in standard deviations of the sum that blocks of random signs would give.

    One striking feature counts as one block, however strong it is.
    """
    blocks = thin(points, BLOCK * cell, products)
    sums = blocks.weights * blocks.counts
    return float(sums.sum() / (np.linalg.norm(sums) + 1e-30))
