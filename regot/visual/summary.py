"""A result in words and figures, as the terminal and the report show it."""

import math
from typing import TYPE_CHECKING

import numpy as np

from regot.measure.inspection import Inspection, Outcome

if TYPE_CHECKING:
    from regot.result import Registration

SYMBOLS = {"metre": "m", "foot": "ft", "US survey foot": "ftUS", "usft": "ftUS", "um": "µm"}
FINEST = 1e-7  # Of a pose's figure: the digits beyond are the rounding of single precision.


def symbol(unit: str | None) -> str:
    """What follows a length: a space and the unit's symbol, or nothing."""
    return f" {SYMBOLS.get(unit, unit)}" if unit else ""


def pose_facts(result: "Registration") -> list[tuple[str, str]]:
    """The pose in a surveyor's terms, each figure with its standard deviation."""
    if result.angles is None:
        return []
    unit, size = symbol(result.unit), result.inlier_distance
    names = ("roll", "pitch", "yaw")[-len(result.angles) :]
    shifts = zip("xyz", result.shift, _known(result.shift_sd), strict=False)
    angles = zip(names, result.angles, _known(result.angles_sd), strict=False)
    rows = [
        ("centre", f"{place_text(result.centre, size / result.scale)}, in the source's file"),
        ("shift", ", ".join(f"{n} {give_or_take(v, sd, size)}{unit}" for n, v, sd in shifts)),
        ("angles", ", ".join(f"{n} {give_or_take(v, sd, 1)}°" for n, v, sd in angles)),
    ]
    if result.scale_sd or abs(result.scale - 1) > 1e-6:
        rows.append(("scale", give_or_take(result.scale, result.scale_sd or 0, 1e-2).lstrip("+")))
    return rows


def fit_facts(result: "Registration") -> list[tuple[str, str]]:
    unit = symbol(result.unit)
    rows = [
        ("overlap", "{:.0%} of the source, {:.0%} of the target".format(*result.overlap)),
        ("fitness", f"{result.fitness:.1%} within {result.inlier_distance:.3g}{unit}"),
    ]
    if result.inlier_rmse is not None and result.residual_percentiles is not None:
        spread = "median {1:.3g} (16% to 84%: {0:.3g} to {2:.3g})"
        spread = spread.format(*result.residual_percentiles)
        rows.append(("residuals", f"RMS {result.inlier_rmse:.3g}{unit}, {spread}"))
    if result.left_out is not None:
        share = f"{result.left_out:.1%} of the shared surface"
        rows.append(("left out", f"{share}, which differs by more than the noise"))
    if result.shared_divergence_ends is not None:
        before, after = (f"{each**0.5:.3g}{unit}" for each in result.shared_divergence_ends)
        text = f"{before} before, {after} after" if result.history else after
        rows.append(("Sinkhorn", f"{text} (the divergence's root, over the shared surface)"))
    return rows


def deviation_facts(inspection: Inspection, unit: str | None) -> list[tuple[str, str]]:
    figures, length = inspection.to_dict(), symbol(unit)
    count = f"{figures['measured']:,} points"
    if figures["unmeasured"]:
        count += f"; {figures['unmeasured']:,} more have nothing to be measured against"
    if not figures["measured"]:
        return [("measured", count)]
    spread = "{min:+.3g} to {max:+.3g}{0}, mean {mean:+.2g}, RMS {rms:.3g}".format(
        length, **figures
    )
    level = f"the usual level of detection is {figures['level']:.2g}{length}"
    rows = [
        ("measured", count),
        ("deviations", spread),
        (
            "significant",
            f"{figures['significant']:.1%} at 95%, where noise alone gives 5%; {level}",
        ),
    ]
    if inspection.within is not None:
        rows.append(("within", f"±{inspection.tolerance:g}{length}: {_share(inspection.within)}"))
    return rows


def spot_texts(inspection: Inspection, unit: str | None) -> list[tuple[str, str]]:
    """Each of the worst spots' deviation, and its place."""
    return [
        (f"{size:+.3g}{symbol(unit)}", place_text(place, abs(size)))
        for place, size in inspection.spots
    ]


def outcome_text(inspection: Inspection, unit: str | None) -> str:
    """Why it passes a tolerance, or does not."""
    band, count = f"±{inspection.tolerance:g}{symbol(unit)}", inspection.beyond
    if not inspection.trusted:
        return f"The pose is not ok, so the deviations cannot be held to {band}."
    if inspection.outcome == Outcome.FAIL:
        points = "1 point lies" if count == 1 else f"{count:,} points lie"
        worst = spot_texts(inspection, unit)[0][0]
        return f"Out of tolerance: {points} beyond {band}, the worst at {worst}."
    if inspection.within is None:
        return "No point has any of the target to be measured against; check what they cover."
    if unshared := inspection.measured.unshared:
        return (
            f"No change beyond {band} is proved. Where it seems so, at {unshared:,} of the points, "
            "one scanner may have seen what the other could not; scan twice from one place."
        )
    if inspection.outcome == Outcome.UNPROVEN:
        return (
            f"Only {_share(inspection.within)} of the points lie within {band}, and the data are "
            "too noisy or rough to tell why; scan more finely, or widen the tolerance."
        )
    if inspection.within < 1:
        return f"Within tolerance: no more points lie beyond {band} than noise explains."
    return f"Within tolerance: every measured point lies within {band}."


def give_or_take(value: float, deviation: float, size: float) -> str:
    """To the deviation's second digit. One that is held, or exact, gets digits to suit `size`."""
    least = FINEST * size
    if deviation <= least:
        text = np.format_float_positional(round(value, _decimals(10 * least)), trim="-", sign=True)
        return "0" if float(text) == 0 else text
    decimals = _decimals(deviation / 10)
    return f"{round(value, decimals) + 0.0:+.{decimals}f} ± {deviation:.{decimals}f}"


def place_text(place: np.ndarray, size: float) -> str:
    """Coordinates, to a hundredth of `size`."""
    decimals = _decimals(size / 100)
    return f"({', '.join(f'{round(value, decimals) + 0.0:.{decimals}f}' for value in place)})"


def matrix_text(matrix: np.ndarray) -> str:
    """Aligned columns with every digit: at map coordinates, a rounded rotation misses by metres."""
    cells = [[repr(value) for value in row] for row in (matrix + 0.0).tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in cells)


def _decimals(step: float) -> int:
    return max(0, -math.floor(math.log10(step))) if 0 < step < math.inf else 3


def _known(deviations: np.ndarray | None) -> np.ndarray:
    return np.zeros(3) if deviations is None else deviations


def _share(share: float) -> str:
    """Rounded down, so that only all is 100%."""
    return f"{math.floor(1e4 * share) / 100:g}%"
