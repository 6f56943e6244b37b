"""The calls that users make: `align`, `icp`, `evaluate` and `distances`."""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from regot import arguments, pipeline
from regot.compute.threads import both
from regot.engine import residuals
from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.losses import KERNELS
from regot.engine.motions import Motion
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.poses import RIGIDITY_TOLERANCE, move, scale_of
from regot.matchers import Matcher, Nearest, as_matcher
from regot.matchers.nearest import nearest_within
from regot.measure.figures import distances_to
from regot.prepare.frames import Frames
from regot.prepare.pair import ScanPair
from regot.prepare.points import MAX_POINTS, prepare, scan_of, usable, whole, whole_of
from regot.result import Assessment, Registration
from regot.verdict import Judgement, Verdict

NUDGE = 1e-2  # Of the source's size: how far the seed shifts its voxel grid.
UNMATCHED = Judgement(
    Verdict.FAILED,
    "The loop found no matches; raise max_distance, give a closer init, or use align.",
)


def align(
    source: Any,
    target: Any,
    *,
    matcher: str | Matcher = "auto",
    init: Any = "auto",
    motion: str = "rigid",
    refine: bool = True,
    seed: int = 0,
    picks: Any = None,
    weights: Any = None,
    ignore_units: bool = False,
) -> Registration:
    """Find the pose that takes `source` onto `target`, refine it and judge it, in 2-D or 3-D.

    Args:
        source, target: A path, an (n, d) array, a `Cloud` or an Open3D geometry. A mesh is its
            surface. Pass the same `Cloud` as the target again to reuse the work done on it.
        matcher: "auto", for any start and partial overlap; or "nn", "ot", "swgg", "gaussian" or a
            `Matcher`, for the ICP loop with that matcher from several starts.
        init: "auto" searches, and the pose as given wins a tie. From a matrix, or a file that
            holds one, it stays local.
        motion: "rigid", "yaw", "translation" or "similarity".
        refine: End with robust ICP on the surfaces. `False` returns the matcher's own pose.
        seed: For every sample drawn.
        picks: In place of `init`: (source points, target points), three or more pairs.
        weights: A weight or a flag for each source point, or the name of a field that holds them.
        ignore_units: Go on although the files' headers declare degrees or differing units.
    """
    finder = None if isinstance(matcher, str) and matcher == "auto" else as_matcher(matcher)
    seed = arguments.whole(seed, "seed", 0)
    source, target = arguments.clouds(source, target, motion == "similarity", ignore_units)
    arguments.require_surface(source, "align")
    family = Motion(motion, source.dim)
    given = None if isinstance(init, str) and init == "auto" else init
    if picks is not None:
        if given is not None:
            raise RegotError("picks: and init both say where to start; give one of them")
        given = arguments.picked_pose(picks, family)
    pair = _problem(source, target, family, arguments.point_weights(weights, source), seed)
    if given is not None:
        given = arguments.start(given, family, pair.source.frame.centre)
    transform, history, assessment = pipeline.register(pair, finder, given, refine, seed)
    frames = Frames(assessment.source.frame, assessment.target.frame)
    initial = np.eye(source.dim + 1) if given is None else given
    return Registration(
        transform, initial, partial(_outward, history, frames), lambda: assessment, seed
    )


def icp(
    source: Any,
    target: Any,
    *,
    matcher: str | Matcher = "nn",
    residual: str = "point",
    init: Any = None,
    motion: str = "rigid",
    max_distance: float = inf,
    max_iterations: int = 100,
    tolerance: float = 1e-6,
    neighbours: int = 10,
    kernel: str | None = None,
    kernel_scale: float | None = None,
    trim: float = 0.0,
    weights: Any = None,
    seed: int = 0,
    ignore_units: bool = False,
) -> Registration:
    """The bare loop: every point, one start. Arguments not listed here are as for `align`.

    Args:
        residual: "point" (any dimension), "plane" or "gicp".
        max_distance: Longer matches are dropped.
        tolerance: Stop once a step moves the points by less than this share of the target's
            radius. 0 runs all of `max_iterations`.
        neighbours: How many points a normal is fitted to.
        kernel: "huber", "cauchy", "geman-mcclure" or "tukey".
        kernel_scale: The kernel's width, in the data's unit; by default, from the median residual.
        trim: The share of matches, the worst, to drop at each iteration.
    """
    finder, seed = as_matcher(matcher), arguments.whole(seed, "seed", 0)
    source, target = arguments.clouds(source, target, motion == "similarity", ignore_units)
    family, weights = Motion(motion, source.dim), arguments.point_weights(weights, source)
    if arguments.choice(residual, "residual", residuals.NAMES) != "point":
        arguments.require_surface(source, f"residual={residual!r}")
    neighbours = arguments.whole(neighbours, "neighbours", min(source.dim, 3))
    if kernel is None and kernel_scale is not None:
        raise RegotError(f"kernel_scale: needs a kernel; choose from {', '.join(KERNELS)}")
    fixed = whole_of(target)
    unit = fixed.frame.scale
    moving = whole(source, weights, unit)
    stage = Stage(
        "icp",
        arguments.whole(max_iterations, "max_iterations", 0),
        arguments.number(tolerance, "tolerance", zero=True),
        arguments.number(max_distance, "max_distance") / unit,
        None if kernel is None else arguments.choice(kernel, "kernel", KERNELS),
        None if kernel_scale is None else arguments.number(kernel_scale, "kernel_scale") / unit,
        arguments.number(trim, "trim", zero=True, below=1),
    )
    frames = Frames(moving.frame, fixed.frame)
    initial = (
        np.eye(source.dim + 1)
        if init is None
        else arguments.start(init, family, moving.frame.centre)
    )
    if type(finder) is Nearest:
        surface = fixed.surface
        match = nearest_within(moving.cloud, surface, stage.max_distance)
    else:
        surface = fixed.cloud
        match = finder.bind(moving.cloud, surface, np.random.default_rng(seed))
    cost = residuals.residual_for(residual, moving.cloud, surface, family, neighbours)
    history = iterate(moving.cloud, match, cost, stage, frames.inward(initial), moving.weights)
    transform = frames.outward(history[-1].transform) if history else initial.copy()
    source, weights = _bounded(source, weights)
    target, pose = _bounded(target, None)[0], transform.copy()
    unmatched = stage.max_iterations > 0 and not history

    def assess() -> Assessment:
        pair = _problem(source, target, family, weights, seed)
        assessment = pipeline.assess(pair, pose, seed)
        if max_distance < inf:
            assessment = replace(assessment, reach=max_distance / assessment.target.frame.scale)
        return replace(assessment, judgement=UNMATCHED) if unmatched else assessment

    return Registration(transform, initial, partial(_outward, history, frames), assess, seed)


def evaluate(
    source: Any,
    target: Any,
    transform: Any,
    *,
    motion: str = "rigid",
    weights: Any = None,
    seed: int = 0,
    ignore_units: bool = False,
) -> Registration:
    """Judge a pose that came from anywhere, without moving it. Arguments are as for `align`."""
    seed = arguments.whole(seed, "seed", 0)
    source, target = arguments.clouds(source, target, True, ignore_units)
    pose = arguments.pose(transform, "transform", source.dim)
    family = Motion(motion, source.dim)
    if abs(scale_of(pose) - 1) > RIGIDITY_TOLERANCE:
        family = Motion("similarity", source.dim)
    arguments.clouds(source, target, family.scales, ignore_units)
    pair = _problem(source, target, family, arguments.point_weights(weights, source), seed)
    assessment = pipeline.assess(pair, pose, seed)
    return Registration(pose, np.eye(len(pose)), list, lambda: assessment, seed)


def distances(source: Any, target: Any, transform: Any) -> np.ndarray:
    """Each source point's distance to the target (its surface, for a mesh) under `transform`.

    A point that is not finite gets NaN.
    """
    source, target = arguments.clouds(source, target, True, True)
    pose, fixed = arguments.pose(transform, "transform", source.dim), whole_of(target)
    finite, result = np.isfinite(source.points).all(axis=1), np.full(len(source), np.nan)
    if finite.any():
        points = fixed.frame.inward(move(source.points[finite], pose))
        result[finite] = distances_to(fixed.surface, points) * fixed.frame.scale
    return result


def _problem(
    source: Cloud, target: Cloud, motion: Motion, weights: np.ndarray | None, seed: int
) -> ScanPair:
    nudge = np.random.default_rng(seed).uniform(-NUDGE, NUDGE, source.dim)
    return ScanPair(*both(lambda: prepare(source, weights, nudge), lambda: scan_of(target)), motion)


def _bounded(cloud: Cloud, weights: np.ndarray | None) -> tuple[Cloud, np.ndarray | None]:
    """The cloud if a result can afford to keep it, or else a sample."""
    if len(cloud) <= MAX_POINTS:
        return cloud, weights
    points, weights, _ = usable(cloud, weights, MAX_POINTS)
    return Cloud.adopt(points, name=cloud.name), weights


def _outward(history: list[Iteration], frames: Frames) -> list[Iteration]:
    unit = frames.target.scale
    return [
        Iteration(stage, frames.outward(pose), rmse * unit, n) for stage, pose, rmse, n in history
    ]
