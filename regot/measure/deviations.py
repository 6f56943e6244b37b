"""What `regot.deviations` returns: signed deviations, and which of them are more than chance."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from regot.compute.derived import Once
from regot.compute.threads import both
from regot.engine.losses import MAD_TO_SIGMA
from regot.engine.motions import Motion
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.kdtree import build_tree, tree_of
from regot.geometry.missing import missing_rows
from regot.geometry.poses import move
from regot.geometry.sides import sides_of, signed_distances
from regot.measure.beams import proved_by_beams
from regot.measure.gauges import Noise, against_cloud, noise_among
from regot.measure.reference import ground_of, solid_of
from regot.prepare.frames import Frame, Frames
from regot.prepare.pair import ScanPair
from regot.prepare.points import MESH_SAMPLES, scan_of, usable, whole_of

LONE = 3.5  # In standard deviations: what one point needs to be significant without its neighbours.
# The most that a sensor's own error is taken to be, in times its noise. Any more is change.
WARP = 2.0
FALSE_ALARMS = 0.01  # The chance that normal noise alone puts a perfect part beyond a tolerance.
ROUNDING = 1e-6  # In the working frame.


class Deviations:
    """Each array has a value for each source point. Lengths are in the target's unit."""

    def __init__(
        self,
        places: np.ndarray,
        signed: np.ndarray,
        noise: Callable[[], Noise],
        slots: np.ndarray,
        frame: Frame,
        error: float | None,
        proofs: Callable[[], np.ndarray] | None = None,
    ) -> None:
        """`places` are in the working `frame`; `slots` has each source point's, or −1.
        `proofs` says which deviations are more than two scanners' different views."""
        self._find_proofs = proofs
        self._places, self._signed, self._measure_noise = places, signed, noise
        self._slots, self._frame, self._error = slots, frame, error
        self.signed = self._by_row(signed * frame.scale, np.nan)
        """The distance across the target's surface; NaN with nothing to measure against."""

    def _by_row(self, values: np.ndarray, blank: float | bool) -> np.ndarray:
        return np.append(values, blank)[self._slots]

    @Once
    def _noise(self) -> Noise:
        return self._measure_noise()

    @Once
    def _proved(self) -> np.ndarray:
        return self._find_proofs() if self._find_proofs else np.ones(len(self._signed), bool)

    @Once
    def error(self) -> float:
        """The standard error of the registration and the sensors: as given, or else the spread of
        the neighbourhoods that agree best, beyond what their noise explains."""
        if self._error is not None:
            return self._error
        rows = np.flatnonzero(np.isfinite(self._signed))
        if not len(rows):
            return 0.0
        rows = rows[:: len(rows) // 50_000 + 1]
        means, errors, _, scatter, known = (each[rows] for each in self._noise)
        ranked, half = np.sort(means), len(means) // 2
        widths = ranked[half:] - ranked[: len(ranked) - half]
        centre, spread = ranked[widths.argmin()] + widths.min() / 2, MAD_TO_SIGMA * widths.min() / 2
        for _ in range(3):  # Half of all the points is more than half of those that did not change.
            core = means[np.abs(means - centre) <= 2.5 * spread + ROUNDING]
            spread = np.sqrt(np.mean((core - centre) ** 2)) / 0.955  # For the tails that are cut.
        excess = max(spread**2 - np.median(errors) ** 2, 0) ** 0.5
        most = WARP * np.median(scatter) if known.mean() > 0.5 else np.inf
        return float(min(excess, most)) * self._frame.scale

    @Once
    def _levels(self) -> np.ndarray:
        errors, freedom = self._noise.errors, self._noise.freedom
        student = 1.96 + 2.37 / freedom + 3.9 / freedom**2  # Student's t at 97.5%, to within 5%.
        levels = np.hypot(student * errors, 1.96 * self.error / self._frame.scale)
        return np.where(np.isfinite(self._signed), levels.clip(ROUNDING), np.nan)

    @Once
    def level(self) -> np.ndarray:
        """The least deviation of the point's neighbourhood that is significant."""
        return self._by_row(self._levels * self._frame.scale, np.nan)

    @Once
    def _significant(self) -> np.ndarray:
        alone = LONE * np.hypot(self._noise.scatter, self.error / self._frame.scale).clip(ROUNDING)
        return (np.abs(self._noise.means) > self._levels) | (np.abs(self._signed) > alone)

    @Once
    def significant(self) -> np.ndarray:
        """Whether it is beyond what noise, roughness and `error` explain there, at 95%."""
        return self._by_row(self._significant, False)

    def beyond(self, tolerance: float) -> np.ndarray:
        """Whether it is beyond ±`tolerance`, and neither noise nor the viewpoint explains it."""
        return self._by_row(self._beyond(tolerance)[0], False)

    def _beyond(self, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """The points that are beyond it; and those that seem so, but that no beam proves.

        `error` is no excuse unless it was given: a warped part looks like a warped scan.

        Among many points some are always far out by chance, so they are tested together
        (Benjamini and Hochberg), at ranks that double.
        """
        limit, stated = tolerance / self._frame.scale, (self._error or 0) / self._frame.scale
        beyond = np.abs(self._signed) > limit
        means, errors, freedom, scatter, _ = (each[beyond] for each in self._noise)
        errors = np.maximum(errors, scatter / np.sqrt(freedom + 1))
        scores = np.maximum(
            np.abs(self._signed[beyond]) / np.hypot(scatter, stated).clip(1e-12),
            np.abs(means) * (np.abs(means) > limit) / np.hypot(errors, stated).clip(1e-12),
        )
        total, least = np.count_nonzero(np.isfinite(self._signed)), np.inf
        for rank in 2 ** np.arange(len(scores).bit_length()):
            needed = -NormalDist().inv_cdf(FALSE_ALARMS * rank / (2 * total))
            least = needed if np.count_nonzero(scores > needed) >= rank else least
        beyond[beyond] = scores > least
        proved = beyond & self._proved if beyond.any() else beyond
        return proved, beyond & ~proved

    def measurements(self, tolerance: float | None = None) -> "Measurements":
        """Every place that was measured. Of a source that is a mesh, its faces are too."""
        rows, unit = np.flatnonzero(np.isfinite(self._signed)), self._frame.scale
        beyond, unshared = (None, None) if tolerance is None else self._beyond(tolerance)
        return Measurements(
            self._places.take(rows, axis=0) * unit + self._frame.centre,
            self._signed[rows] * unit,
            self._levels[rows] * unit,
            self._significant[rows],
            None if beyond is None else beyond[rows],
            0 if unshared is None else int(np.count_nonzero(unshared)),
            self._frame.centre + unit * self._places[~np.isfinite(self._signed)],
        )

    def __getstate__(self) -> dict[str, object]:
        known = {"_noise": self._noise, "_proved": self._proved}
        return vars(self) | known | {"_measure_noise": None, "_find_proofs": None}

    def __repr__(self) -> str:
        measured = np.count_nonzero(np.isfinite(self.signed))
        return f"<Deviations of {len(self.signed):,} points, {measured:,} measured>"


class Measurements(NamedTuple):
    places: np.ndarray  # In the target's coordinates.
    signed: np.ndarray
    levels: np.ndarray
    significant: np.ndarray
    beyond: np.ndarray | None
    unshared: int  # How many more seem beyond it, on what one scanner alone may have seen.
    unmeasured: np.ndarray  # The places that had nothing to be measured against.


def deviations_of(
    source: Cloud,
    target: Cloud,
    transform: np.ndarray,
    radius: float | None = None,
    depth: float | None = None,
    error: float | None = None,
) -> Deviations:
    height = None
    if _are_outlines(source, target, transform):  # Across their one plane, nothing would deviate.
        height = whole_of(target).frame.centre[2]
        transform = np.delete(np.delete(transform, 2, axis=0), 2, axis=1)
        source, target = (
            Cloud(np.where(missing_rows(each)[:, None], np.nan, each.points[:, :2]), name=each.name)
            for each in (source, target)
        )
    frame, mesh = solid_of(target) or (whole_of(target).frame, None)
    ready = both(
        lambda: _probes(source, transform, frame, searched=mesh is None),
        lambda: sides_of(mesh) if mesh else ground_of(target),
    )
    moved, slots = ready[0]
    if mesh:
        signed = signed_distances(mesh, moved.points)
        later = partial(noise_among, moved, signed)
        return Deviations(moved.points, signed, later, slots, frame, error)
    sizes = (each and each / frame.scale for each in (radius, depth))
    signed, noise = against_cloud(moved, *ground_of(target), *sizes)
    places, proofs = (
        moved.points,
        partial(proved_by_beams, source, target, transform, moved, signed),
    )
    if height is not None:
        places = np.pad(places, [(0, 0), (0, 1)])
        frame = frame._replace(centre=np.append(frame.centre, height))
    return Deviations(places, signed, lambda: noise, slots, frame, error, proofs)


def _are_outlines(source: Cloud, target: Cloud, transform: np.ndarray) -> bool:
    """Whether `align` takes them for 2-D scans that were saved with a constant z."""
    for cloud in (source, target):  # The first points spare most clouds the rest.
        heights = cloud.points[:64, -1][~missing_rows(cloud)[:64]]
        if cloud.dim != 3 or (heights != heights[:1]).any():
            return False
    return (
        ScanPair(scan_of(source), scan_of(target), Motion("rigid", 3)).flattened(transform).dim == 2
    )


def _probes(
    source: Cloud, transform: np.ndarray, frame: Frame, searched: bool
) -> tuple[Cloud, np.ndarray]:
    """The places to measure, in the frame, neighbours together; and each source point's."""
    rows = np.flatnonzero(~missing_rows(source))
    if not len(rows):
        raise RegotError(f"{source.name}: every point is missing; give a cloud with points")
    points = source.points if len(rows) == len(source) else source.points.take(rows, axis=0)
    if source.faces is not None and len(rows) < MESH_SAMPLES:  # A dent may lie between vertices.
        points = np.vstack([points, usable(source, None)[0]])
    pose = Frames(Frame(np.zeros(source.dim), 1.0), frame).inward(transform)
    points = move(points, pose)
    order = build_tree(points).order
    ranks, slots = np.empty(len(points), np.int64), np.full(len(source), -1)
    ranks[order] = np.arange(len(points))
    slots[rows] = ranks[: len(rows)]
    probes = Cloud.adopt(points.take(order, axis=0))
    if searched:  # Now, while the other thread is busy with the target.
        tree_of(probes)
    return probes, slots
