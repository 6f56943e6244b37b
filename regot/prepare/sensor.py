"""Where a 3-D scan was taken from. No guess is taken on trust: from its true sensor a scan does
not hide itself, and unless it was thinned, its density falls as beams spread."""

from typing import NamedTuple

import numpy as np

from regot.geometry.kdtree import order_of
from regot.prepare.depth import DepthImage
from regot.prepare.level import Level, evenly
from regot.prepare.sight import BEHIND

DISC = 0.42  # Of a neighbourhood's radius: discs of this size just close a surface.
WIDEST = 12.0  # In voxels, of that radius. Discs on a far scan line must reach the next line.
FLAT = 0.2, 0.25  # The most roughness, in voxels, and lopsidedness. Foliage does hide itself.
MOST_HIDDEN = 0.008  # Of the flat points. From a place taken at random it is mostly over 0.02.
EDGE_ON = 0.06  # The least median cosine between a beam and the normal.
GROUP, FEWEST_GROUPS = 16, 12  # The voxels whose density is taken together; how many such groups.
HEIGHTS = 0.04, 0.12, 0.4, 1.2  # Over the densest patch, in the working frame: where fits start.
# Of the correlation between the density found and that which a sensor predicts.
BEYOND_DOUBT, PROVES, SUPPORTS, REFUTES = 0.93, 0.8, 0.55, 0.3
AS_WELL = 0.02  # How much less than the best place a guess may explain.
SECTORS, SHARP, CONE = 16, 0.012, (-1.2, -0.2)  # Of a blind cone; its edge, in radians.
UNEVEN = 0.6  # A spread of log density that a sensor must explain: no thinned scan has so much.


class Densities(NamedTuple):
    """Of flat patches."""

    places: np.ndarray
    normals: np.ndarray
    logs: np.ndarray

    def law(self, sensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each sensor and patch, log(|cos θ| / range²), and its slope as the sensor moves."""
        rays = sensors[:, None] - self.places
        squares = np.einsum("sgi,sgi->sg", rays, rays) + 1e-6
        heights = np.einsum("sgi,gi->sg", rays, self.normals)
        soft = heights**2 + 1e-3 * squares
        slopes = self.normals * (heights / soft)[..., None] - 3 * rays / squares[..., None]
        return 0.5 * np.log(soft) - 1.5 * np.log(squares), slopes

    def correlation(self, sensor: np.ndarray) -> float:
        law, logs = (each - each.mean() for each in (self.law(sensor[None])[0][0], self.logs))
        return float(law @ logs / np.sqrt((law @ law) * (logs @ logs) + 1e-30))

    def surround(self, sensor: np.ndarray) -> bool:
        """Whether ranges differ enough to tell. From afar, a thing's front looks like its back."""
        ranges = np.sort(np.linalg.norm(self.places - sensor, axis=1))
        return bool(ranges[-1 - len(ranges) // 10] > 1.8 * ranges[len(ranges) // 10])

    def fitted(self) -> np.ndarray:
        """The sensor that explains them best, by robust Gauss–Newton from several starts."""
        densest = np.argsort(-self.logs)[[0, 4], None]
        lifts = self.normals[densest] * np.outer([1, -1], HEIGHTS).reshape(-1, 1)
        sensors = (self.places[densest] + lifts).reshape(-1, 3)
        for kept in (4, 2, 2, 1, 1, 1, 1):
            law, slopes = self.law(sensors)
            misses = self.logs - law
            misses -= misses.mean(axis=1, keepdims=True)
            best = np.argsort(np.abs(misses).mean(axis=1))[:kept]
            misses = misses[best, :, None]
            terms = np.concatenate([slopes[best], np.ones(misses.shape)], axis=2)
            weighted = (terms / (1 + (misses / 0.3) ** 2)).mT
            steps = np.linalg.solve(weighted @ terms + 1e-3 * np.eye(4), weighted @ misses)
            sensors = sensors[best] + steps[:, :3, 0]
        return sensors[0]


def sight_of(level: Level, guess: np.ndarray, stated: bool) -> tuple[DepthImage | None, bool]:
    """From `guess` if it bears testing, or from where the density points; and whether that place
    is proved, or merely possible. `stated` says that the file calls it the sensor's."""
    patches = level.patches
    flat = level.sound & (patches.roughness < FLAT[0] * level.voxel) & (patches.lopsided < FLAT[1])
    if (densities := _densities(level, flat)) is None:
        return None, False

    def image(sensor: np.ndarray, rows: np.ndarray | slice) -> DepthImage:
        normals = patches.normals[rows] * level.sound[rows, None]
        radii = DISC * patches.radius[rows].clip(max=WIDEST * level.voxel)
        return DepthImage.of(sensor, level.points[rows], normals, radii, level.voxel)

    def unhidden(sensor: np.ndarray) -> bool:
        rays = densities.places - sensor
        heights = np.abs(np.einsum("ij,ij->i", rays, densities.normals))
        if np.median(heights / np.linalg.norm(rays, axis=1).clip(1e-30)) < EDGE_ON:
            return False
        views = image(sensor, flat).view(level.points[flat], 2 * level.voxel)
        return bool((views == BEHIND).mean() < MOST_HIDDEN)

    own, everything = densities.correlation(guess), slice(None)
    if (own > BEYOND_DOUBT and densities.surround(guess)) or _has_blind_cone(level, guess):
        return image(guess, everything), True
    uneven, best = densities.logs.std() > UNEVEN, own
    if uneven or own > SUPPORTS:
        best = densities.correlation(fitted := densities.fitted())
        if best > max(PROVES, own + AS_WELL) and densities.surround(fitted):
            return image(fitted, everything), True
    favoured = own > max(SUPPORTS, best - AS_WELL)
    if favoured and own > PROVES and densities.surround(guess):
        return image(guess, everything), True
    if (uneven and own < REFUTES) or not unhidden(guess):
        return (image(guess, everything) if favoured and densities.surround(guess) else None), False
    return image(guess, everything), favoured or stated


def _has_blind_cone(level: Level, sensor: np.ndarray) -> bool:
    """Whether the beams stop at one angle from z all the way round, as a scanner's own do."""
    x, y, z = (evenly(level.points, 12_000) - sensor).T
    sectors = ((np.arctan2(y, x) / np.pi + 1) * (SECTORS / 2)).astype(int) % SECTORS
    lowest = np.full(SECTORS, np.inf)
    np.minimum.at(lowest, sectors, np.arctan2(z, np.hypot(x, y)))
    edge = np.median(lowest)
    return bool(CONE[0] < edge < CONE[1] and (np.abs(lowest - edge) < SHARP).mean() > 0.7)


def _densities(level: Level, flat: np.ndarray) -> Densities | None:
    order, patches = order_of(level.cloud), level.patches
    groups = order[: len(order) // GROUP * GROUP].reshape(-1, GROUP)
    groups = evenly(groups[flat[groups[:, GROUP // 2]]], 300)
    if len(groups) < FEWEST_GROUPS:
        return None
    middle, areas = groups[:, GROUP // 2], (patches.radius[groups] ** 2).sum(axis=1)
    logs = np.log(level.counts[groups].sum(axis=1) / areas.clip(1e-30))
    return Densities(level.points[middle], patches.normals[middle], logs)
