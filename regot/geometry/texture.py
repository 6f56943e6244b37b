"""The pattern on a surface, as local contrast: exposure, shading and fall-off leave it as it is."""

from dataclasses import dataclass

import numpy as np

from regot.compute.derived import Once
from regot.geometry.cloud import Cloud
from regot.geometry.normals import Patches, patches_of
from regot.geometry.ramps import Ramps, ramps_at
from regot.geometry.voxels import thin

# Radii, in cells. Brightness is compared with its surround, and then smoothed so that two samplings
# of one pattern agree. A wider surround keeps larger features, and more of the lighting.
SMOOTHING, SURROUND = 2.2, 7.0
OF_SLOPE = 0.15  # Detail under this share of the surround's own rise may be the lighting's curve.
OF_USUAL = 0.5  # Nor is detail amplified where it is under this share of what is usual,
OF_SPREAD = 0.01  # or of the spread of all the brightness.
GLINT = 2.5  # In local deviations: the most that one cell counts.
NEIGHBOURS = 16


@dataclass(frozen=True, eq=False)
class Texture:
    cloud: Cloud  # One point to a cell.
    weights: np.ndarray | None
    cell: float
    detail: np.ndarray  # Each cell's brightness less its surround's, in local deviations.

    @classmethod
    def of(
        cls, points: np.ndarray, brightness: np.ndarray, cell: float, weights: np.ndarray | None
    ) -> "Texture":
        """`brightness` is in any unit. Some of it must be finite."""
        if not (known := np.isfinite(brightness)).all():
            points, brightness = points[known], brightness[known]
            weights = None if weights is None else weights[known]
        centres, values = thin(points, cell, brightness)[:2]
        assert values is not None
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        values = ((values - middle) / (high - low or np.ptp(values) or 1)).clip(-100, 100)
        cloud, radius = Cloud.adopt(np.array(centres)), SURROUND * cell
        surround = ramps_at(cloud, cloud, values, radius)
        detail = values - surround.values
        variance = ramps_at(cloud, cloud, detail**2, radius, level=True).means
        variance += OF_USUAL**2 * np.median(variance) + OF_SPREAD**2
        variance += (OF_SLOPE * radius) ** 2 * (surround.slopes**2).sum(axis=1)
        weights = None if weights is None else thin(points, cell, weights).weights
        return cls(cloud, weights, cell, (detail / np.sqrt(variance)).clip(-GLINT, GLINT))

    @property
    def patches(self) -> Patches:
        return patches_of(self.cloud, NEIGHBOURS)

    @Once
    def _ramps(self) -> Ramps:
        return ramps_at(self.cloud, self.cloud, self.detail, SMOOTHING * self.cell)

    @property
    def contrast(self) -> np.ndarray:
        """At its own points. Unlike `own`, it needs no normals."""
        return self._ramps.values

    @Once
    def own(self) -> tuple[np.ndarray, np.ndarray]:
        """`at` its own points."""
        return self.contrast, _along(self._ramps.slopes, self.patches.normals)

    def at(self, places: Cloud, normals: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The contrast (n,) at each place, and its gradient (n, 3) along the surface."""
        _, contrast, slopes = ramps_at(places, self.cloud, self.detail, SMOOTHING * self.cell)
        return contrast, _along(slopes, normals)


def _along(slopes: np.ndarray, normals: np.ndarray | None) -> np.ndarray:
    if normals is not None:
        slopes = slopes - normals * np.einsum("ij,ij->i", slopes, normals)[:, None]
    return np.ascontiguousarray(slopes)
