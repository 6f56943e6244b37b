"""What the rows of a comparison add up to."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist

import numpy as np

from regot.running.jobs import ERROR, Record
from regot.workflows.runs import ALIGN, Run
from regot.workflows.trials import Setting

Z = NormalDist().inv_cdf(0.975)
ANGLE_STEP = 30  # Degrees: the bins of success against the starting angle.
LISTED_ERRORS = 50

Who = tuple[str, str]  # A matcher's label, and the mode.


@dataclass
class Share:
    right: int = 0
    trials: int = 0

    @property
    def share(self) -> float:
        return self.right / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays sound at 0% and 100%."""
        n, p = self.trials, self.share
        centre, half = p + Z**2 / (2 * n), Z * sqrt(p * (1 - p) / n + (Z / (2 * n)) ** 2)
        low, high = ((centre + sign * half) / (1 + Z**2 / n) for sign in (-1, 1))
        return (low if self.right else 0.0), (high if self.right < n else 1.0)


@dataclass(frozen=True)
class Score:
    """One matcher in one mode. Errors, divergence and time are medians over the runs that ended.

    Lengths are in radii of the source, so that shapes in different units can be pooled.
    """

    matcher: str
    mode: str
    right: int
    trials: int
    interval: tuple[float, float]  # 95%, of the share right.
    wrong_but_ok: int  # Wrong poses whose verdict was `ok`.
    rotation_error: float | None  # Degrees.
    translation_error: float | None
    sinkhorn_divergence: float | None
    seconds: float | None

    HEADINGS = (
        "matcher",
        "mode",
        "right",
        "95% interval",
        "wrong ok",
        "rotation °",
        "shift",
        "Sinkhorn",
        "seconds",
    )
    NOTE = "Medians. Shift is in radii of the source, and the Sinkhorn divergence in radii squared."

    @property
    def share(self) -> float:
        return self.right / self.trials

    def cells(self) -> list[str]:
        """The score as text, under `HEADINGS`."""
        medians = self.rotation_error, self.translation_error, self.sinkhorn_divergence
        return [
            self.matcher,
            self.mode,
            f"{self.right}/{self.trials} {self.share:4.0%}",
            f"{100 * self.interval[0]:.0f}–{self.interval[1]:.0%}",
            str(self.wrong_but_ok),
            *("–" if value is None else f"{value:.3g}" for value in (*medians, self.seconds)),
        ]


class Tally:
    """Takes the rows one by one, and keeps four numbers of each."""

    def __init__(self) -> None:
        self.totals: dict[Who, Share] = defaultdict(Share)
        # For "start_angle" and for each field of a setting: who, then the value there.
        self.curves: dict[str, dict[Who, dict[float | str, Share]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(Share))
        )
        self.worst: dict[str, tuple[float, Run, Record]] = {}  # Of each matcher, in `align`.
        self.errors = 0
        self.reasons: dict[str, str] = {}  # The first few distinct ones, and where each arose.
        self._wrong_but_ok: dict[Who, int] = defaultdict(int)
        self._figures: dict[Who, array] = defaultdict(lambda: array("d"))

    def add(self, run: Run, record: Record) -> None:
        who, right = (run.entrant.label, run.entrant.mode), record.get("right", False)
        if record["verdict"] == ERROR:
            self.errors += 1
            if len(self.reasons) < LISTED_ERRORS:
                by = "" if record.get("skipped") else f", {' '.join(who)}"
                self.reasons.setdefault(record["reason"], run.trial.subject.name + by)
        else:
            self._add_figures(who, run, record)
        if record.get("skipped"):
            return
        places = dict(zip(Setting._fields, run.trial.setting, strict=True))
        if "start_angle" in record:
            step = min(round(record["start_angle"], 3), 179) // ANGLE_STEP
            places["start_angle"] = (step + 0.5) * ANGLE_STEP
        for share in (self.totals[who], *(self.curves[a][who][at] for a, at in places.items())):
            share.right += right
            share.trials += 1

    def _add_figures(self, who: Who, run: Run, record: Record) -> None:
        radius = record["radius"] or inf
        shift, divergence = record["translation_error"], record["sinkhorn_divergence"]
        self._figures[who].extend(
            (record["rotation_error"], shift / radius, divergence / radius**2, record["seconds"])
        )
        self._wrong_but_ok[who] += record["verdict"] == "ok" and not record["right"]
        badness = record["pose_error"] / (record["tolerance"] or inf)
        if who[1] == ALIGN and badness > self.worst.get(who[0], (-1,))[0]:
            self.worst[who[0]] = badness, run, record

    def scores(self) -> list[Score]:
        scores = []
        for who, total in self.totals.items():
            figures = np.reshape(self._figures[who], (-1, 4))
            turn, shift, divergence, seconds = (
                float(np.median(column)) if len(column) else None for column in figures.T
            )
            counts = total.right, total.trials, total.interval, self._wrong_but_ok[who]
            scores.append(Score(who[0], who[1], *counts, turn, shift, divergence, seconds))
        return scores
