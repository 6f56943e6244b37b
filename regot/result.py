"""What `align`, `icp` and `evaluate` return."""

from collections.abc import Callable
from dataclasses import replace
from html import escape
from typing import Any, NamedTuple

import numpy as np

from regot.compute.derived import Once
from regot.engine.loop import Iteration
from regot.engine.motions import Motion
from regot.geometry.angles import angles_of
from regot.geometry.poses import scale_of
from regot.judge.verdict import Judgement, Verdict
from regot.measure import figures as metrics
from regot.measure.precision import Precision
from regot.pairwise.refine import precision_at
from regot.prepare.frames import Frames
from regot.prepare.pair import ScanPair
from regot.prepare.scan import Scan

ATTRIBUTES = (
    "transform",
    "verdict",
    "reason",
    "fitness",
    "inlier_rmse",
    "inlier_distance",
    "overlap",
    "residual_percentiles",
    "sample_size",
    "sinkhorn_divergence",
    "sinkhorn_divergence_initial",
    "alternative",
    "free_motions",
    "covariance",
    "standard_deviations",
    "centre",
    "shift",
    "shift_sd",
    "angles",
    "angles_sd",
    "scale",
    "scale_sd",
    "unit",
    "left_out",
)


class Basis(NamedTuple):
    """What a result's figures are worked out from. It owns all of it, and that is bounded."""

    source: Scan
    target: Scan
    motion: Motion
    reach: float  # Of inliers, in the working frame.
    # Where it rests on more than the bare scans.
    precision: Callable[[], Precision | None] = lambda: None


class Registration:
    """A pose, whether to trust it, and its figures. Costly ones are worked out when first read."""

    def __init__(
        self,
        transform: np.ndarray,
        initial: np.ndarray,
        history: Callable[[], list[Iteration]],
        basis: Callable[[], Basis],
        judge: Callable[[], Judgement],
        *,
        centre: Callable[[], np.ndarray],
        unit: str | None,
        seed: int,
    ) -> None:
        self.transform = transform
        """The (d+1)×(d+1) matrix that takes source points to the target's frame."""
        self._transforms = transform.copy(), initial
        self._later: dict[str, Callable[[], Any]] = {
            "history": history,
            "basis": basis,
            "judge": judge,
        }
        self._later["centre"] = centre
        self.unit = unit
        """The target's unit, where its file declares one."""
        self._seed = seed

    @Once
    def _assessment(self) -> Basis:
        return self._later["basis"]()

    @Once
    def _judgement(self) -> Judgement:
        return self._later["judge"]()

    def _placed(self, transform: np.ndarray) -> tuple[Scan, Scan, np.ndarray]:
        source, target = self._assessment.source, self._assessment.target
        return source, target, Frames(source.frame, target.frame).inward(transform)

    @Once
    def _figures(self) -> metrics.Figures:
        return metrics.figures(
            *self._placed(self._transforms[0]), self._assessment.reach, self._seed
        )

    @Once
    def history(self) -> list[Iteration]:
        """Each iteration that led to the pose, in the files' coordinates."""
        return self._later["history"]()

    @property
    def verdict(self) -> Verdict:
        return self._judgement.verdict

    @property
    def reason(self) -> str:
        return self._judgement.reason

    @property
    def alternative(self) -> np.ndarray | None:
        """For `ambiguous`, the rival pose."""
        return self._judgement.alternative

    @property
    def free_motions(self) -> tuple[str, ...]:
        """For `degenerate`, the motions that the geometry does not fix."""
        return self._judgement.free_motions

    @Once
    def fitness(self) -> float:
        """The share of source points within `inlier_distance` of the target."""
        return self._figures.fitness

    @Once
    def overlap(self) -> tuple[float, float]:
        """`fitness`, and the same share of the target's points."""
        placed = self._placed(self._transforms[0])
        return self.fitness, metrics.covered(*placed, self._assessment.reach, self._seed)

    @Once
    def inlier_distance(self) -> float:
        return self._figures.inlier_distance

    @Once
    def inlier_rmse(self) -> float | None:
        return self._figures.inlier_rmse

    @Once
    def residual_percentiles(self) -> tuple[float, ...] | None:
        """The 16th, 50th and 84th percentiles of the inliers' distances."""
        return self._figures.residual_percentiles

    @Once
    def sample_size(self) -> int:
        """How many source points `fitness` and the residual figures come from."""
        return self._figures.sample_size

    @Once
    def sinkhorn_divergence(self) -> float:
        return metrics.divergence(*self._placed(self._transforms[0]), self._seed)

    @Once
    def sinkhorn_divergence_initial(self) -> float:
        return metrics.divergence(*self._placed(self._transforms[1]), self._seed)

    @Once
    def _shared(self) -> metrics.SharedSurface:
        placed = self._placed(self._transforms[0])
        return metrics.SharedSurface(*placed, self._assessment.reach, self._seed)

    def _shared_at(self, steps: slice) -> tuple[float, ...] | None:
        final, initial = self._transforms
        poses = [initial, *(step.transform for step in self.history)] if self.history else [final]
        return tuple(map(self._shared.divergence, poses[steps])) if len(self._shared) else None

    @Once
    def shared_divergences(self) -> tuple[float, ...] | None:
        """The Sinkhorn divergence over the surface that the final pose shares: at the start, then
        after each iteration. `None` if it shares none."""
        return self._shared_at(slice(None))

    @Once
    def shared_divergence_ends(self) -> tuple[float, float] | None:
        """The first and last of `shared_divergences`, without the cost of the rest."""
        ends = self._shared_at(slice(None, None, max(len(self.history), 1)))
        return None if ends is None else (ends[0], ends[-1])

    @Once
    def left_out(self) -> float | None:
        """Of the source where it lies over the target, the share that is off by more than noise."""
        return metrics.left_out(
            *self._placed(self._transforms[0]), self._assessment.reach, self._seed
        )

    @Once
    def _precision(self) -> Precision | None:
        source, target, motion, _, precision = self._assessment
        if (known := precision()) or source.cloud.dim > 3:
            return known
        # Copies, so that their levels go when this is done.
        pair = ScanPair(source.bare(), target.bare(), replace(motion, dim=source.cloud.dim))
        return precision_at(pair, pair.frames.inward(self._transforms[0]))

    @Once
    def covariance(self) -> np.ndarray | None:
        """Rotation then translation, in the target's axes, about the inliers' centroid."""
        return self._precision.covariance() if self._precision else None

    @property
    def standard_deviations(self) -> np.ndarray | None:
        return None if self.covariance is None else np.sqrt(np.diag(self.covariance))

    @Once
    def centre(self) -> np.ndarray:
        """The centroid of the source's points that took part, in its file's coordinates."""
        return self._later["centre"]()

    @property
    def shift(self) -> np.ndarray:
        """How far the pose moves `centre` along each axis."""
        pose = self._transforms[0]
        return (pose[:-1, :-1] - np.eye(len(pose) - 1)) @ self.centre + pose[:-1, -1]

    @property
    def shift_sd(self) -> np.ndarray | None:
        return self._precision.of_shift(self.centre + self.shift) if self._precision else None

    @property
    def angles(self) -> np.ndarray | None:
        """Roll, pitch and yaw in degrees, about the fixed x, y and z in turn; one angle in 2-D."""
        linear = self._transforms[0][:-1, :-1]
        if len(linear) == 2:
            return np.degrees(np.arctan2(linear[1, :1], linear[0, :1]))
        return np.degrees(angles_of(linear)) + 0.0 if len(linear) == 3 else None

    @property
    def angles_sd(self) -> np.ndarray | None:
        return self._precision.of_angles(self._transforms[0]) if self._precision else None

    @property
    def scale(self) -> float:
        return round(scale_of(self._transforms[0]), 14)  # So that a rigid pose reads 1.

    @property
    def scale_sd(self) -> float | None:
        return self._precision.of_scale(self._transforms[0]) if self._precision else None

    def to_dict(self) -> dict[str, Any]:
        """Every attribute but `history`, ready for JSON; of `shared_divergences`, the two ends."""
        values = {name: getattr(self, name) for name in ATTRIBUTES}
        values["shared_divergences"] = self.shared_divergence_ends
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    def __getstate__(self) -> dict[str, Any]:
        """Work every figure out, so that the samples can stay behind."""
        _ = self.to_dict(), self.history, self.shared_divergences
        samples = "_later", "_assessment", "_figures", "_shared"
        return {key: value for key, value in vars(self).items() if key not in samples}

    def __repr__(self) -> str:
        return f"<Registration {self.verdict}, fitness {self.fitness:.3f}: {self.reason}>"

    def _repr_html_(self) -> str:
        def cell(name: str) -> str:
            value = getattr(self, name)
            if isinstance(value, np.ndarray):
                return f"<pre>{np.array2string(value, precision=6, suppress_small=True)}</pre>"
            parts = value if isinstance(value, tuple) else (value,)
            return escape(", ".join(f"{p:.4g}" if isinstance(p, float) else str(p) for p in parts))

        shown = ("verdict", "reason", "transform", *ATTRIBUTES[3:])
        rows = (
            f"<tr><th>{name}</th><td style='text-align:left'>{cell(name)}</td></tr>"
            for name in shown
            if name != "covariance" and np.size(value := getattr(self, name)) and value is not None
        )
        return f"<table>{''.join(rows)}</table>"
