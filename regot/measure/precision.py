"""How far noise may have moved a pose, and that in a surveyor's terms."""

from typing import NamedTuple

import numpy as np

from regot.engine.losses import LOSSES, MAD_TO_SIGMA
from regot.engine.motions import TWIST
from regot.engine.regions import Equations
from regot.geometry.angles import angles_of, axes_of
from regot.geometry.poses import scale_of
from regot.prepare.frames import Frame

SET_ASIDE = 6.0  # Times the median of the regions' gaps: the finish has left such a region out.


class Precision(NamedTuple):
    twist: np.ndarray  # (TWIST, TWIST) covariance of a small motion about the working origin.
    centroid: np.ndarray  # (3,) of the inliers, in the working frame.
    frame: Frame

    def covariance(self) -> np.ndarray:
        """Of the rotation and the shift, about the inliers' centroid, in the target's unit."""
        rows = [2, 3, 4] if len(self.frame.centre) == 2 else list(range(6))
        return self._about(self.centroid)[np.ix_(rows, rows)]

    def of_shift(self, place: np.ndarray) -> np.ndarray:
        """The standard deviations of a `place` in the target's coordinates."""
        dim, inner = len(place), np.zeros(3)
        inner[:dim] = self.frame.inward(place[None])[0]
        variances = np.diag(self._about(inner))[3 : 3 + dim]
        return _roots(variances, variances.max())

    def of_angles(self, transform: np.ndarray) -> np.ndarray:
        """In degrees."""
        if len(transform) == 3:
            return np.degrees(np.sqrt(self.twist[2, 2:3])).clip(max=180)
        rates = np.linalg.pinv(axes_of(angles_of(transform[:3, :3])))
        variances = np.diag(rates @ self.twist[:3, :3] @ rates.T)
        return np.degrees(_roots(variances, variances.max())).clip(max=180)

    def of_scale(self, transform: np.ndarray) -> float:
        return scale_of(transform) * float(self.twist[6, 6]) ** 0.5

    def _about(self, place: np.ndarray) -> np.ndarray:
        rates = np.eye(TWIST)
        rates[3:6, :3], rates[3:6, 6] = np.cross(np.eye(3), place).T, place
        rates[3:6] *= self.frame.scale
        covariance = rates @ self.twist @ rates.T
        np.fill_diagonal(covariance, np.diag(covariance).clip(0))
        return covariance


def _roots(variances: np.ndarray, largest: float) -> np.ndarray:
    """What is held reads 0, and not its rounding error."""
    return np.sqrt(np.where(variances > 1e-14 * largest, variances, 0))


def precision_of(
    equations: Equations, firm: np.ndarray, free: np.ndarray, frame: Frame
) -> Precision:
    """The sandwich estimate H⁻¹ (Σ ggᵀ) H⁻¹ for the finish's Cauchy loss, each g being one region's
    pull: neighbours share their errors, so single points would promise too much.

    `firm` and `free` are the motions allowed, as columns that each move the scene by its own size.
    That is the deviation of a free motion, and the most that any gets.
    """
    weights, gaps = equations.weights.copy(), equations.gaps
    live, _, means, _ = equations.means()
    if len(live):
        weights[live[np.abs(means) > SET_ASIDE * np.median(np.abs(means)) + 1e-9]] = 0
    if not weights.any():
        return Precision(firm @ firm.T + free @ free.T, np.zeros(3), frame)
    squares = gaps[weights > 0] ** 2
    variance = max(np.median(squares), 1e-6 * squares.mean(), 1e-30)
    loss, sigmas = LOSSES["cauchy"]
    robust = loss(gaps**2 / (variance * (sigmas * MAD_TO_SIGMA) ** 2))
    weights *= robust
    rates = np.einsum("tm,tij->mij", firm, equations.rates)
    # The loss's curvature is its weight w times 2w − 1. Its mean is steadier than each point's.
    curvature = max(np.average(2 * robust - 1, weights=weights), 0.1)
    information = curvature * np.einsum("aij,bij->ab", rates * weights, rates)
    ridge = 1e-12 * weights.sum() * np.eye(len(information))
    steps = np.linalg.solve(information + ridge, np.einsum("aij,ij->ai", rates, weights * gaps))
    regions = np.count_nonzero(weights.any(axis=1))
    spare = regions - len(information)
    variances, axes = np.linalg.eigh(steps @ steps.T * regions / max(spare, 1))
    unmeasured = np.einsum("am,ab,bm->m", axes, information, axes) < 1e-9 * weights.sum()
    variances = np.where(unmeasured | (spare < 1), 1, variances.clip(0, 1))
    twist = firm @ axes * variances @ (firm @ axes).T + free @ free.T
    return Precision(twist, (equations.places * weights).sum(axis=(1, 2)) / weights.sum(), frame)
