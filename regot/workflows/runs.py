"""One matcher's go at one trial, timed and scored."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_recorder

from regot.api import align, icp
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.result import Registration
from regot.running.jobs import Job, Record, failure
from regot.workflows.accuracy import against_truth, degrees_between
from regot.workflows.pairs import Pair
from regot.workflows.trials import PosedPair, Trial

BARE, ALIGN = "bare", "align"

_warm: set[tuple[str, str]] = set()  # The matchers and modes that have run in this process.


class Entrant(NamedTuple):
    label: str
    matcher: Any
    key: str
    mode: str


@dataclass(frozen=True)
class Run(Job):
    trial: Trial
    entrant: Entrant

    @property
    def id(self) -> str:
        trial, entrant = self.trial, self.entrant
        place = trial.subject.name, trial.number, *trial.setting, entrant.label, entrant.mode
        return json.dumps(place)

    def inputs(self) -> list[str]:
        return self.trial.subject.paths()

    def settings(self) -> Any:
        trial = self.trial
        row = trial.subject.settings() if isinstance(trial.subject, Pair) else None
        return [row, trial.seed, trial.columns, trial.ignore_units, self.entrant.key]

    def perform(self) -> Record:
        try:
            problem = self.trial.problem()
            sides = self.trial.thinned(problem) if self.entrant.mode == BARE else problem[:2]
        except RegotError as error:
            return failure(error) | {"skipped": True}  # No fault of the matcher's.
        start = np.eye(len(problem.truth)) if problem.init is None else problem.init
        record = {"start_angle": degrees_between(start, problem.truth)}
        try:
            return record | self._scored(problem, *sides)
        except Exception as error:  # A miss, which keeps its place on the curves.
            return record | failure(error)

    def _scored(self, problem: PosedPair, source: Cloud, target: Cloud) -> Record:
        entrant, trial = self.entrant, self.trial
        options: dict[str, Any] = {"matcher": entrant.matcher, "seed": trial.seed + trial.number}
        if problem.init is not None:
            options["init"] = problem.init
        register: Callable[..., Registration] = icp if entrant.mode == BARE else align

        def timed() -> tuple[Registration, float]:
            # New objects, or the first matcher would build the trees that the others then find.
            sides = _anew(source), _anew(target)
            start = time.perf_counter()
            result = register(*sides, **options)
            if entrant.mode == ALIGN:
                _ = result.verdict  # Part of the job, though worked out when first read.
            return result, time.perf_counter() - start

        result, seconds = _once_compiled(timed, (entrant.key, entrant.mode))
        errors = against_truth(
            problem.source.points, result.transform, problem.truth, problem.tolerance
        )
        return errors | {
            "verdict": str(result.verdict),
            "reason": result.reason,
            "sinkhorn_divergence": result.sinkhorn_divergence,
            "seconds": round(seconds, 6),
            "transform": result.transform.tolist(),
        }


def _anew(cloud: Cloud) -> Cloud:
    return Cloud.adopt(cloud.points, normals=cloud.normals, faces=cloud.faces, name=cloud.name)


def _once_compiled(
    timed: Callable[[], tuple[Registration, float]], entrant: tuple[str, str]
) -> tuple[Registration, float]:
    """`timed()`, done again if it was the entrant's first, or imported or compiled anything.

    A warm-up alone would not do: a hard pair reaches kernels that an easy one does not.
    """
    modules, first = len(sys.modules), entrant not in _warm
    with install_recorder("numba:compiler_lock") as compiler:  # Taken to load from the cache too.
        outcome = timed()
    _warm.add(entrant)
    return timed() if first or compiler.buffer or len(sys.modules) != modules else outcome
