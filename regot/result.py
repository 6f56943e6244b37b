"""What `align`, `icp` and `evaluate` return."""

from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np

from regot.compute.derived import Once
from regot.engine.loop import Iteration
from regot.judge.verdict import Judgement, Verdict
from regot.measure import figures as metrics
from regot.pairwise.assess import Assessment
from regot.prepare.frames import Frames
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
)


class Registration:
    """A pose, whether to trust it, and its figures. Costly ones are worked out when first read."""

    def __init__(
        self,
        transform: np.ndarray,
        initial: np.ndarray,
        history: Callable[[], list[Iteration]],
        assess: Callable[[], Assessment],
        seed: int,
    ) -> None:
        self.transform = transform
        """The (d+1)×(d+1) matrix that takes source points to the target's frame."""
        self._transforms = transform.copy(), initial
        self._history, self._assess, self._seed = history, assess, seed

    @Once
    def _assessment(self) -> Assessment:
        return self._assess()

    @Once
    def _judgement(self) -> Judgement:
        return self._assessment.judgement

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
        return self._history()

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

    @property
    def fitness(self) -> float:
        """The share of source points within `inlier_distance` of the target."""
        return self._figures.overlap[0]

    @property
    def overlap(self) -> tuple[float, float]:
        """`fitness`, and the same share of the target's points."""
        return self._figures.overlap

    @property
    def inlier_distance(self) -> float:
        return self._figures.inlier_distance

    @property
    def inlier_rmse(self) -> float | None:
        return self._figures.inlier_rmse

    @property
    def residual_percentiles(self) -> tuple[float, ...] | None:
        """The 16th, 50th and 84th percentiles of the inliers' distances."""
        return self._figures.residual_percentiles

    @property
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
    def covariance(self) -> np.ndarray | None:
        """Rotation then translation, in the target's axes, about the inliers' centroid."""
        overlap, frame = self._assessment.overlap, self._assessment.target.frame
        if overlap is None:
            return None
        return metrics.covariance(overlap, len(self.free_motions), frame)

    @property
    def standard_deviations(self) -> np.ndarray | None:
        return None if self.covariance is None else np.sqrt(np.diag(self.covariance))

    def to_dict(self) -> dict[str, Any]:
        """Every attribute but `history`, ready for JSON."""
        values = {name: getattr(self, name) for name in ATTRIBUTES}
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    def __getstate__(self) -> dict[str, Any]:
        """Work every figure out, so that the samples can stay behind."""
        _ = self.to_dict(), self.history
        samples = "_assess", "_assessment", "_history"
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
