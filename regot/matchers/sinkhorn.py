"""Matches from an entropic plan that may leave mass unmatched, at an ε that falls."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from regot.compute.threads import thread_count
from regot.geometry.cloud import Cloud
from regot.geometry.poses import move
from regot.matchers.base import Match, Matches
from regot.matchers.shared import Narrowing
from regot.transport.cells import Measure, arranged

PARTNERS = 24  # The plan's entries in a row. Wider blurs are served by merging target points.
STEPS = 10  # Of Sinkhorn's, at each iteration. The slack makes them converge quickly.
SPREAD = 2.0  # In blurs: how far a row's partners must extend.
BLURS = 3.0  # In the reach, at least.
GAPS = 10.0  # The widest blur, in median gaps: so that a copy ends exactly in its place.
SLACK = 0.01  # The kernel's value at which a point would as soon stay unmatched.


@dataclass(frozen=True)
class Sinkhorn:
    """Sends each point to the mean of its partners, weighted by the mass that it moves."""

    on_shared_part: ClassVar[bool] = True

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        from scipy.spatial import KDTree

        narrowing, rows = Narrowing(source, target), np.arange(len(source))
        finest, _, mean = arranged(target.points, np.ones(len(target)))
        levels = [finest]
        while len(levels[-1]) > 4 * PARTNERS:
            levels.append(levels[-1].coarser())
        trees = [KDTree(level.points) for level in levels]
        spans = [_span(level, tree) for level, tree in zip(levels, trees, strict=True)]

        def match(pose: np.ndarray) -> Matches:
            shared = narrowing(pose)
            blur = max(min(shared.reach / BLURS, GAPS * shared.gap), 1e-9)
            index = next((i for i, span in enumerate(spans) if span >= SPREAD * blur), -1)
            level, count = levels[index], min(PARTNERS, len(levels[index]))
            moved = move(source.points, pose) - mean
            gaps, cols = trees[index].query(moved, range(1, count + 1), workers=thread_count())
            # The two shared parts get equal mass, whatever the densities.
            masses = level.weights * (len(shared.source) / len(shared.target))
            plan = slack_plan(np.exp(-0.5 * (gaps / blur) ** 2), cols, masses)
            sent = plan.sum(axis=1)
            places = np.einsum("ik,ikd->id", plan, level.points[cols]) / sent.clip(1e-300)[:, None]
            return Matches(rows, places + mean, sent)

        return match


def slack_plan(kernel: np.ndarray, cols: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """The plan on the entries `cols` of each row, from unit masses to `masses`.

    Sinkhorn's scaling, with one more row and column that take any mass at a fixed price.
    """
    kernel, v = kernel * masses[cols], np.ones(len(masses))
    for _ in range(STEPS):
        u = 1 / (np.einsum("ik,ik->i", kernel, v[cols]) + SLACK**0.5)
        received = np.bincount(cols.ravel(), (kernel * u[:, None]).ravel(), len(masses))
        v = 1 / (received / masses + SLACK**0.5)
    return kernel * u[:, None] * v[cols]


def _span(level: Measure, tree: Any) -> float:
    """How far a point's last partner usually is."""
    some = level.points[:: -(-len(level) // 200)]
    return float(np.median(tree.query(some, [min(PARTNERS, len(level))])[0]))
