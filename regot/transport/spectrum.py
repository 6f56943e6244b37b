"""A sample's principal variances and axes, and the intrinsic dimension that they suggest."""

from numbers import Integral
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.plan import checked_points

ROUNDING = 1e-13  # A variance below this share of the total cannot be told from zero.
SCREE_THRESHOLD = 0.2  # A drop counts if it is this share of the largest; lower finds more axes.


class Spectrum:
    """The eigenvalues of the 1/n covariance, from the smaller of the n×n and p×p Gram matrices."""

    def __init__(self, x: Any) -> None:
        x = checked_points(x, "x")
        self.count = len(x)
        # About one of the points first, so that a constant column centres to exactly zero.
        centred = x - x[0]
        offset = np.einsum("ij->j", centred) / self.count
        centred -= offset
        self.mean = x[0] + offset
        self._wide = centred if self.count < len(self.mean) else None
        gram = centred.T @ centred if self._wide is None else centred @ centred.T
        values, vectors = np.linalg.eigh(gram / self.count)
        values[values <= ROUNDING * values.sum()] = 0
        self.variances, self._vectors = values[::-1], vectors[:, ::-1]
        self._freedom = min(self.count - 1, len(self.mean))  # The rank of a sample with noise.

    def axes(self, dim: int) -> np.ndarray:
        """The first `dim` principal axes, as orthonormal columns."""
        if self._wide is None:
            return self._vectors[:, :dim].copy()
        # QR scales them, and still gives unit axes where the variance is zero.
        return np.linalg.qr((self._vectors[:, :dim].T @ self._wide).T)[0]

    def dimension(self, choice: int | str) -> int:
        """`choice` checked if it is a number, or the estimate of the method that it names."""
        if isinstance(choice, str) and choice in METHODS:
            return METHODS[choice](self) if self._freedom > 1 else 0
        most = min(self.count, len(self.mean)) - 1
        if not isinstance(choice, Integral) or not 0 <= choice <= most:
            raise RegotError(
                f"dim: {choice!r} does not suit {self.count} points in {len(self.mean)} "
                f"dimensions; give a whole number from 0 to {most}, or one of {', '.join(METHODS)}"
            )
        return int(choice)

    def _cross_validated(self) -> int:
        """Josse and Husson's approximation of leave-one-out cross-validation."""
        dims, residual = self._residuals()
        return _minimum(residual / ((self.count - 1.0 - dims) * (len(self.mean) - dims)) ** 2)

    def _scree(self) -> int:
        """Cattell's test: the last large drop between successive variances."""
        drops = -np.diff(self.variances[: self._freedom])
        return int(np.max(np.flatnonzero(drops > SCREE_THRESHOLD * drops.max()) + 1, initial=0))

    def _likeliest(self) -> int:
        """The likelihood of the model with one variance on its subspace and another off it."""
        dims, residual = self._residuals()
        off = len(self.mean) - dims
        on_subspace = np.append(1, np.cumsum(self.variances)[dims[:-1]] / dims[1:])
        with np.errstate(divide="ignore"):  # No residual is an infinite likelihood.
            return _minimum(dims * np.log(on_subspace) + off * np.log(residual / off))

    def _residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """Every candidate dimension, and the variance that it leaves unexplained."""
        return np.arange(self._freedom), np.cumsum(self.variances[::-1])[::-1][: self._freedom]


METHODS = {
    "cv": Spectrum._cross_validated,
    "cattell": Spectrum._scree,
    "ppca-ds": Spectrum._likeliest,
}


def intrinsic_dimension(x: Any, method: str = "cv") -> int:
    """How many directions of the rows of `x` stand above the noise.

    `method` is "cv" (cross-validation), "cattell" (the scree test) or "ppca-ds" (the likelihood of
    isotropic probabilistic PCA, which overshoots unless n ≫ p or the signal is strong).
    """
    if method not in METHODS:
        raise RegotError(f"method: {method!r} is unknown; give one of {', '.join(METHODS)}")
    return Spectrum(x).dimension(method)


def _minimum(criterion: np.ndarray) -> int:
    """The lowest point of the first half, followed downhill.

    The far end has almost no residual to judge by, and often dips by chance when n is near p. The
    first local minimum can come too soon: with equal strong axes the criterion rises before them.
    """
    best = int(criterion[: (len(criterion) + 3) // 2].argmin())
    while best + 1 < len(criterion) and criterion[best + 1] < criterion[best]:
        best += 1
    return best
