"""Robust losses and trimming: how much each match counts, given its residual."""

from collections.abc import Callable

import numpy as np

MAD_TO_SIGMA = 1.4826

# Each loss's weight for u = (residual / scale)², and its usual scale in standard deviations.
LOSSES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], float]] = {
    "huber": (lambda u: 1 / np.sqrt(np.maximum(u, 1)), 1.345),
    "cauchy": (lambda u: 1 / (1 + u), 2.385),
    "geman-mcclure": (lambda u: 1 / (1 + u) ** 2, 3.787),
    "tukey": (lambda u: np.maximum(1 - u, 0) ** 2, 4.685),
}


def robust_weights(
    squares: np.ndarray, live: np.ndarray, loss: str, scale: float | None
) -> np.ndarray:
    """Weights for squared residuals. With no `scale`, the median `live` residual sets it."""
    weight, sigmas = LOSSES[loss]
    if scale is None:
        some = squares[live]
        some = some if len(some) else np.ones(1)
        # Where most fit exactly, as on a model's flat faces, the rest must keep some say.
        variance = max(1e-6 * some.sum() / len(some), _median(some))
        scale = sigmas * MAD_TO_SIGMA * float(variance) ** 0.5
    return weight(squares / max(scale * scale, 1e-30))


def _median(values: np.ndarray) -> float:
    """It reorders them. On a few hundred, NumPy's own takes five times as long."""
    half = len(values) // 2
    values.partition(half)
    return values[half] if len(values) % 2 else (values[:half].max() + values[half]) / 2


def trimmed(squares: np.ndarray, live: np.ndarray, share: float) -> np.ndarray:
    """Which matches remain once the worst `share` of the `live` ones is dropped."""
    rows = np.flatnonzero(live)
    kept = np.zeros(len(live), bool)
    if count := len(rows) - int(share * len(rows)):
        kept[rows[np.argpartition(squares[rows], count - 1)[:count]]] = True
    return kept
