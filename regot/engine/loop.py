"""Iterative closest point: match, weigh, solve, check."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from regot.engine.correspondences import Correspondences, measure
from regot.engine.losses import robust_weights, trimmed
from regot.engine.residuals import Residual
from regot.geometry.cloud import Cloud
from regot.geometry.poses import scale_of
from regot.matchers.base import Match

SHRINK_LIMIT = 0.5  # Nearest neighbours reward a source that shrinks to a point; one run cannot.


@dataclass(frozen=True)
class Stage:
    """The settings of one run of the loop. Lengths are in the working frame."""

    name: str
    max_iterations: int
    tolerance: float  # Stop once a step moves the matched points less than this.
    max_distance: float = inf
    loss: str | None = None
    loss_scale: float | None = None
    trim: float = 0.0


class Iteration(NamedTuple):
    stage: str
    transform: np.ndarray  # The pose after this iteration.
    rmse: float  # The weighted RMS distance of its matches, before it moved.
    matches: int


def iterate(
    source: Cloud,
    match: Match,
    residual: Residual,
    stage: Stage,
    pose: np.ndarray,
    weights: np.ndarray | None = None,
    target_weights: np.ndarray | None = None,
) -> list[Iteration]:
    """Run the loop from `pose`. It stops early, perhaps at once, when no match is left."""
    history, pairs = [], None
    least_scale = SHRINK_LIMIT * scale_of(pose)
    for _ in range(stage.max_iterations):
        pairs = measure(match(pose), source, pose, stage.max_distance, pairs)
        if target_weights is not None:
            pairs.weights *= target_weights[pairs.target]
        _weigh(pairs, residual, stage, weights)
        rmse, count = pairs.summary()
        if not count:
            break
        step = residual.solve(pairs, least_scale / scale_of(pose))
        pose = step.transform @ pose
        history.append(Iteration(stage.name, pose, rmse, count))
        if step.size < stage.tolerance:
            break
    return history


def _weigh(
    pairs: Correspondences, residual: Residual, stage: Stage, weights: np.ndarray | None
) -> None:
    """Multiply the pairs' weights by the source's and the robust ones."""
    if weights is not None:
        pairs.weights *= weights[pairs.source]
    if stage.loss or stage.trim:
        squares, live = residual.squares(pairs), pairs.weights > 0
        if stage.trim:
            pairs.weights *= trimmed(squares, live, stage.trim)
        if stage.loss:
            pairs.weights *= robust_weights(squares, live, stage.loss, stage.loss_scale)
