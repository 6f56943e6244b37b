"""Transport between high-dimensional Gaussians (Bouveyron and Corneli, 2025).

A model's covariance is U Λ Uᵀ + σ² I with few columns in U. Two models differ only on the span of
their axes, so each formula is solved there, and off it by the ratio of two numbers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regot.compute.threads import in_chunks
from regot.errors import RegotError
from regot.transport.spectrum import Spectrum
from regot.transport.spectrum import intrinsic_dimension as intrinsic_dimension

BLOCK_SIZE = 40_000  # Numbers mapped at once: they and their temporaries stay in the cache.
AXES_TOLERANCE = 1e-6  # How far from orthonormal, or from each other, axes may be: float32 passes.


@dataclass(frozen=True, eq=False)
class AffineMap:
    """x → image + (scale I + basis @ core @ basisᵀ) (x − origin), never formed as p×p."""

    scale: float
    basis: np.ndarray  # (p, k)
    core: np.ndarray  # (k, k)
    origin: np.ndarray | float = 0.0
    image: np.ndarray | float = 0.0

    def __call__(self, points: Any) -> np.ndarray:
        """Map one point (p,) or rows of points (n, p)."""
        points = _numbers(points, "points")
        if points.shape[-1:] != self.basis.shape[:1]:
            raise RegotError(
                f"points: has shape {points.shape}; give rows of {len(self.basis)} coordinates"
            )
        rows = points.reshape(-1, len(self.basis))
        mapped, back = np.empty(rows.shape), self.core.T @ self.basis.T

        def map_block(start: int, stop: int) -> None:
            block = np.subtract(rows[start:stop], self.origin, out=mapped[start:stop])
            on_span = block @ self.basis @ back
            block *= self.scale
            block += on_span
            block += self.image

        in_chunks(map_block, len(rows), max(BLOCK_SIZE // len(self.basis), len(self.core), 1))
        return mapped.reshape(points.shape)


@dataclass(frozen=True, eq=False)
class HDGaussian:
    """X = mean + axes @ Y + ε, with Y ~ N(0, diag(signal)) and ε ~ N(0, noise I)."""

    mean: np.ndarray  # (p,)
    axes: np.ndarray  # (p, d) orthonormal columns: the paper's U
    signal: np.ndarray  # (d,) variances along the axes, above the noise: λ
    noise: float  # The variance in every direction: σ². It is 0 for a flat model.

    def __post_init__(self) -> None:
        mean, axes, signal, noise = parts = [
            _numbers(getattr(self, name), name) for name in ("mean", "axes", "signal", "noise")
        ]
        shapes = [part.shape for part in parts]
        if shapes != [(mean.size,), (mean.size, signal.size), (signal.size,), ()]:
            raise RegotError(
                f"mean, axes, signal, noise: have shapes {shapes}; give (p,), (p, d), (d,) and ()"
            )
        if not all(np.isfinite(part).all() for part in parts) or min([noise, *signal]) < 0:
            raise RegotError("mean, axes, signal, noise: give finite values, and variances ≥ 0")
        if not _is_identity(axes.T @ axes):
            raise RegotError("axes: are not orthonormal columns; pass them through numpy.linalg.qr")
        self.__dict__.update(mean=mean, axes=axes, signal=signal, noise=float(noise))

    @classmethod
    def fit(cls, x: Any, dim: int | str | None = None) -> "HDGaussian":
        """The maximum-likelihood model of the rows of `x`, from their 1/n covariance.

        `dim` is the intrinsic dimension, or the name of a method of `intrinsic_dimension` that
        estimates it; by default, cross-validation.
        """
        spectrum = Spectrum(x)
        dim = spectrum.dimension("cv" if dim is None else dim)
        noise = spectrum.variances[dim:].sum() / (len(spectrum.mean) - dim)
        signal = np.maximum(spectrum.variances[:dim] - noise, 0)
        return cls(spectrum.mean, spectrum.axes(dim), signal, noise)

    @property
    def intrinsic_dim(self) -> int:
        return len(self.signal)

    @property
    def rank(self) -> int:
        """The dimension of the model's support: p, unless it has no noise."""
        return len(self.mean) if self.noise else int(np.count_nonzero(self.signal))

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        """`count` rows drawn from the model."""
        if not isinstance(count, int | np.integer) or count < 0:
            raise RegotError(f"count: {count!r} is not a count; give a whole number")
        rng = np.random.default_rng(seed)
        points = rng.normal(self.mean, np.sqrt(self.noise), (count, len(self.mean)))
        points += rng.normal(0, np.sqrt(self.signal), (count, self.intrinsic_dim)) @ self.axes.T
        return points

    def sqrt(self) -> AffineMap:
        """The covariance's square root, σ I + U C Uᵀ (Theorem 2.9)."""
        sigma = np.sqrt(self.noise)
        return AffineMap(sigma, self.axes, np.diag(self._deviations - sigma))

    def inverse_sqrt(self) -> AffineMap:
        """The inverse of `sqrt`, (I − U D Uᵀ) / σ (Theorem 2.9)."""
        if not self.noise:
            raise RegotError(
                "the model is flat, so its covariance has no inverse; fit it with a lower dim"
            )
        scale = 1 / np.sqrt(self.noise)
        return AffineMap(scale, self.axes, np.diag(1 / self._deviations - scale))

    def squared_distance(self, other: "HDGaussian") -> float:
        """The squared 2-Wasserstein distance (Proposition 2.3), for any intrinsic dimensions."""
        basis = self._joint_basis(other)
        own, theirs = self.root_in(basis), other.root_in(basis)
        # As a sum of squares: the paper's difference of traces cancels, and can fall below zero.
        gaps = own - aligned_root(theirs, own)
        return self._distance_given(other, gaps, basis.shape[1])

    def shared_subspace_distance(self, other: "HDGaussian") -> float:
        """`squared_distance` for two models with the same axes (Proposition 2.6)."""
        self._check_comparable(other)
        if self.axes.shape != other.axes.shape or not _is_identity(abs(self.axes.T @ other.axes)):
            raise RegotError("other: has different axes; use squared_distance, which allows that")
        return self._distance_given(other, self._deviations - other._deviations, self.intrinsic_dim)

    def monge_map(self, other: "HDGaussian") -> AffineMap:
        """The optimal map of this model onto `other` (Theorem 2.9), a callable on points."""
        basis = self._joint_basis(other)
        if self.rank < other.rank:
            raise RegotError(
                f"other: spans {other.rank} dimensions and this flat model {self.rank}, so no map "
                "carries it there; fit this one with a lower dim, or map the other way"
            )
        own, theirs = self.factor_in(basis), other.factor_in(basis)
        on_span = aligned_root(theirs, own) @ np.linalg.pinv(own)
        scale = np.sqrt(other.noise / self.noise) if self.noise else 0.0
        core = on_span - scale * np.eye(len(on_span))
        return AffineMap(scale, basis, core, self.mean, other.mean)

    def root_in(self, basis: np.ndarray) -> np.ndarray:
        """`sqrt` as a k×k matrix, in an orthonormal (p, k) basis that spans the axes."""
        root, axes = self.sqrt(), basis.T @ self.axes
        return root.scale * np.eye(len(axes)) + axes @ root.core @ axes.T

    def factor_in(self, basis: np.ndarray) -> np.ndarray:
        """L with independent columns, where L Lᵀ is the covariance in such a basis."""
        if self.noise:
            return self.root_in(basis)
        return (basis.T @ self.axes * self._deviations)[:, self.signal > 0]

    @property
    def _deviations(self) -> np.ndarray:
        return np.sqrt(self.signal + self.noise)

    def _distance_given(self, other: "HDGaussian", gaps: np.ndarray, span: int) -> float:
        """The squared distance, from the roots' `gaps` on `span` dimensions."""
        off_span = (len(self.mean) - span) * (np.sqrt(self.noise) - np.sqrt(other.noise)) ** 2
        return float(((self.mean - other.mean) ** 2).sum() + (gaps**2).sum() + off_span)

    def _joint_basis(self, other: "HDGaussian") -> np.ndarray:
        self._check_comparable(other)
        return np.linalg.qr(np.hstack([self.axes, other.axes]))[0]

    def _check_comparable(self, other: "HDGaussian") -> None:
        if not isinstance(other, HDGaussian):
            raise RegotError("other: is not an HDGaussian; make one with HDGaussian.fit(points)")
        if len(other.mean) != len(self.mean):
            raise RegotError(
                f"other: has {len(other.mean)} dimensions and this model {len(self.mean)}; "
                "fit both on the same columns"
            )


def aligned_root(target: np.ndarray, source: np.ndarray) -> np.ndarray:
    """`target` @ W, for the orthogonal W that brings it nearest to `source`.

    For factors of two covariances and a standard normal z, (source @ z, target @ W @ z) is the
    optimal coupling. This equals the paper's Σ₁^-½ (Σ₁^½ Σ₂ Σ₁^½)^½, and inverts nothing.
    """
    u, _, vt = np.linalg.svd(target.T @ source, full_matrices=False)
    return target @ u @ vt


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise RegotError(f"{name}: is not numeric; give an array of numbers") from None


def _is_identity(matrix: np.ndarray) -> bool:
    return bool((np.abs(matrix - np.eye(len(matrix))) <= AXES_TOLERANCE).all())
