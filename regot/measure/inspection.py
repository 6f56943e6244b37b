"""What an inspector reads off the deviations: a few figures, the worst spots, and pass or fail."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from regot.measure.deviations import Deviations, Measurements
from regot.prepare.frames import Frame

SPOTS = 5
APART = 0.25  # Of the source's radius: nearer spots are one defect.
MINOR = (
    0.3  # Of the worst deviation: a spot that is less, and within tolerance, is not worth a mark.
)
LEAST_WITHIN = 0.95  # With fewer points inside a tolerance, noise may be hiding what lies outside.


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNPROVEN = "unproven"  # The data cannot show that it passes.


class Spot(NamedTuple):
    place: np.ndarray  # In the target's coordinates.
    deviation: float


@dataclass(frozen=True)
class Inspection:
    deviations: Deviations
    measured: Measurements
    tolerance: float | None
    trusted: bool  # Whether the pose is.
    spots: tuple[Spot, ...]  # The worst first.

    @classmethod
    def of(cls, deviations: Deviations, tolerance: float | None, trusted: bool) -> "Inspection":
        measured = deviations.measurements(tolerance)
        return cls(deviations, measured, tolerance, trusted, _worst_spots(measured))

    @property
    def within(self) -> float | None:
        """The share of the measured points that is within the tolerance."""
        if self.tolerance is None or not len(self.measured.signed):
            return None
        return float(np.mean(np.abs(self.measured.signed) <= self.tolerance))

    @property
    def beyond(self) -> int:
        """How many lie beyond it, with no noise to explain that."""
        return 0 if self.measured.beyond is None else int(np.count_nonzero(self.measured.beyond))

    @property
    def outcome(self) -> Outcome | None:
        if self.tolerance is None:
            return None
        if self.trusted and self.beyond:
            return Outcome.FAIL
        passes = self.trusted and (self.within or 0) >= LEAST_WITHIN and not self.measured.unshared
        return Outcome.PASS if passes else Outcome.UNPROVEN

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. A figure of no points is `None`."""
        signed, levels = self.measured.signed, self.measured.levels
        rules: dict[str, Callable[[], Any]] = {
            "min": signed.min,
            "max": signed.max,
            "mean": signed.mean,
            "rms": lambda: np.sqrt(np.mean(signed**2)),
            "significant": self.measured.significant.mean,
            "level": lambda: np.median(levels),
        }
        figures: dict[str, Any] = {
            name: float(rule()) if len(signed) else None for name, rule in rules.items()
        }
        figures |= {"measured": len(signed), "unmeasured": len(self.measured.unmeasured)}
        figures["worst"] = [{"at": at.tolist(), "deviation": size} for at, size in self.spots]
        if self.tolerance is not None:
            figures |= {"tolerance": self.tolerance, "within": self.within, "beyond": self.beyond}
            figures |= {"unshared": self.measured.unshared, "outcome": str(self.outcome)}
        return figures


def _worst_spots(measured: Measurements) -> tuple[Spot, ...]:
    sizes = np.abs(measured.signed)
    if not len(sizes):
        return ()
    marked = measured.significant & (sizes >= MINOR * sizes.max())
    if measured.beyond is not None and measured.beyond.any():
        marked = measured.beyond
    rows, spots = np.flatnonzero(marked), list[Spot]()
    apart = APART * Frame.around(measured.places).scale
    while len(rows) and len(spots) < SPOTS:
        worst = rows[sizes[rows].argmax()]
        spots.append(Spot(measured.places[worst], float(measured.signed[worst])))
        gaps = measured.places.take(rows, axis=0) - measured.places[worst]
        rows = rows[np.einsum("ij,ij->i", gaps, gaps) > apart * apart]
    return tuple(spots)
