"""A result in words and figures, as the terminal and the report show it."""

from typing import TYPE_CHECKING

import numpy as np

from regot.geometry.poses import scale_of

if TYPE_CHECKING:
    from regot.result import Registration


def facts(result: "Registration") -> list[tuple[str, str]]:
    """Labels and their texts. Lengths are in the data's unit."""
    rows = [
        ("motion", _motion(result.transform)),
        ("overlap", "{:.0%} of the source, {:.0%} of the target".format(*result.overlap)),
        ("fitness", f"{result.fitness:.1%} within {result.inlier_distance:.3g}"),
    ]
    if result.inlier_rmse is not None and result.residual_percentiles is not None:
        spread = "median {1:.3g} (16% to 84%: {0:.3g} to {2:.3g})"
        spread = spread.format(*result.residual_percentiles)
        rows.append(("residuals", f"RMS {result.inlier_rmse:.3g}, {spread}"))
        if (deviations := result.standard_deviations) is not None:
            turn, shift = map(np.linalg.norm, np.split(deviations, [1 - len(result.transform)]))
            if np.isfinite(turn + shift):
                rows.append(("precision", f"{np.degrees(turn):.2g}° and {shift:.2g} (1σ)"))
    before, after = result.sinkhorn_divergence_initial, result.sinkhorn_divergence
    caveat = " (it counts what does not overlap, too)" if after > 1.05 * before else ""
    return [*rows, ("Sinkhorn", f"{before:.3g} before, {after:.3g} after{caveat}")]


def matrix_text(matrix: np.ndarray) -> str:
    """Aligned columns with every digit: at map coordinates, a rounded rotation misses by metres."""
    cells = [[repr(value) for value in row] for row in (matrix + 0.0).tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)


def _motion(pose: np.ndarray) -> str:
    dim, scale = len(pose) - 1, scale_of(pose)
    chord = np.linalg.norm(pose[:-1, :-1] / scale - np.eye(dim)) / 8**0.5  # sin(angle / 2)
    angle = np.degrees(2 * np.arcsin(min(chord, 1.0)))
    text = f"turns {angle:.2f}°, moves the origin by {np.linalg.norm(pose[:-1, -1]):.4g}"
    return text if abs(scale - 1) < 1e-6 else f"{text}, scales by {scale:.7g}"
