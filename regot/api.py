"""The calls that users make: `align`, `icp`, `evaluate`, `distances` and `deviations`."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from regot import arguments
from regot.engine.coloured import ColouredLoop
from regot.engine.loop import Iteration, Stage, iterate
from regot.engine.losses import LOSSES
from regot.engine.motions import Motion
from regot.engine.named import COLOUR, RESIDUALS, residual_for
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.distances import distances_to, spacings
from regot.geometry.missing import missing_rows
from regot.geometry.poses import RIGIDITY_TOLERANCE, move, scale_of
from regot.judge.contact import NEAR
from regot.judge.verdict import Judgement
from regot.matchers import Matcher, as_matcher
from regot.matchers.base import limited
from regot.measure.centre import centre_of
from regot.measure.deviations import Deviations, deviations_of
from regot.measure.inspection import Inspection
from regot.measure.matched import matched_precision
from regot.measure.precision import Precision
from regot.measure.sample import Sample
from regot.pairwise import register
from regot.pairwise.assess import Assessment
from regot.prepare.frames import Frames
from regot.prepare.pair import ScanPair
from regot.prepare.points import MAX_POINTS, bounded, whole_of, whole_scan
from regot.prepare.scan import Scan
from regot.result import Basis, Registration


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
    target_weights: Any = None,
    lock: str | Collection[str] | None = None,
    colour: str | bool = "auto",
    ignore_units: bool = False,
) -> Registration:
    """Find the pose that takes `source` onto `target`, refine it and judge it, in 2-D or 3-D.

    Args:
        source, target: A path, an (n, d) array, a `Cloud` or an Open3D geometry. A mesh is its
            surface. Pass the same `Cloud` as the target again to reuse the work done on it.
            Of a large LAS, LAZ, PLY or PCD file with no weights, only a sample is held in memory.
        matcher: "auto", for any start and partial overlap; or "nn", "ot", "swgg", "gaussian",
            "sinkhorn" or a `Matcher`, for the ICP loop with that matcher from several starts.
        init: "auto" searches, and the pose as given wins a tie. From a matrix, or a file that
            holds one, it stays local.
        motion: "rigid", "yaw", "translation" or "similarity".
        refine: End with robust ICP on the surfaces. `False` returns the matcher's own pose.
        seed: For every sample drawn.
        picks: In place of `init`: (source points, target points), three or more pairs.
        weights: A weight or a flag for each source point, or the name of a field that holds them.
        target_weights: The same for the target.
        lock: Any of "x", "y", "z", "roll", "pitch" and "yaw", as in "z,roll,pitch": shifts of the
            source's centroid, and turns about it, that stay as given.
        colour: "auto" uses colour or intensity, if both clouds have it and shape alone is not `ok`.
            Or the name of a field to use so, or `False`.
        ignore_units: Go on although the files' headers declare degrees or differing units.
    """
    finder = None if isinstance(matcher, str) and matcher == "auto" else as_matcher(matcher)
    seed = arguments.whole(seed, "seed", 0)
    sampled = weights is None, target_weights is None
    source, target = arguments.clouds(source, target, motion == "similarity", ignore_units, sampled)
    arguments.require_surface(source, "align")
    family = arguments.motion_of(motion, source.dim, lock)
    field = arguments.colour_of(colour, source, target)
    given = None if isinstance(init, str) and init == "auto" else init
    if picks is not None:
        if given is not None:
            raise RegotError("picks: and init both say where to start; give one of them")
        given = arguments.picked_pose(picks, family)
    pair, centre = _pair(source, target, family, weights, target_weights, seed)
    if picks is not None and given is not None and family.lock:  # The files say what is locked.
        about = Frames(pair.source.frame, pair.source.frame)
        given = about.outward(family.nearest(about.inward(given), np.eye(source.dim + 1)))
    if given is not None:
        given = arguments.start(given, family, pair.source.frame.centre)
    transform, history, assessment = register.register(pair, finder, given, refine, seed, field)
    frames = Frames(assessment.source.frame, assessment.target.frame)
    initial = np.eye(source.dim + 1) if given is None else given
    steps, unit = partial(_outward, history, frames), arguments.unit_of(target, ignore_units)
    return _assessed(transform, initial, steps, assessment, family, centre, unit, seed)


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
    colour: str | bool = "auto",
    seed: int = 0,
    ignore_units: bool = False,
) -> Registration:
    """The bare loop: every point, one start. Arguments not listed here are as for `align`.

    Args:
        residual: "point" (any dimension), "plane", "gicp", or "colour", which adds to "plane"
            the contrast in the field that `colour` stands for, from coarse to fine.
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
    if arguments.choice(residual, "residual", [*RESIDUALS, COLOUR]) != "point":
        arguments.require_surface(source, f"residual={residual!r}")
    neighbours = arguments.whole(neighbours, "neighbours", min(source.dim, 3))
    if kernel is None and kernel_scale is not None:
        raise RegotError(f"kernel_scale: needs a kernel; choose from {', '.join(LOSSES)}")
    field = arguments.colour_of(colour, source, target)
    fixed = whole_of(target)
    unit = fixed.frame.scale
    moving = whole_scan(source, weights, unit)
    stage = Stage(
        "icp",
        arguments.whole(max_iterations, "max_iterations", 0),
        arguments.number(tolerance, "tolerance", zero=True),
        arguments.number(max_distance, "max_distance") / unit,
        None if kernel is None else arguments.choice(kernel, "kernel", LOSSES),
        None if kernel_scale is None else arguments.number(kernel_scale, "kernel_scale") / unit,
        arguments.number(trim, "trim", zero=True, below=1),
    )
    frames = Frames(moving.frame, fixed.frame)
    initial = (
        np.eye(source.dim + 1)
        if init is None
        else arguments.start(init, family, moving.frame.centre)
    )
    surface = fixed.surface if getattr(finder, "takes_meshes", False) else fixed.cloud
    finder = limited(finder, stage.max_distance)
    match = finder.bind(moving.cloud, surface, np.random.default_rng(seed))
    history, pose = list[Iteration](), frames.inward(initial)
    if residual == COLOUR:
        clouds = moving.cloud, fixed.cloud
        shades = arguments.brightness(*clouds, field)
        loop = ColouredLoop(clouds, shades, family, neighbours, moving.weights)
        history = loop.lead_in(stage, pose)
        pose = history[-1].transform if history else pose
    cost = (
        loop.residual
        if residual == COLOUR
        else residual_for(residual, moving.cloud, surface, family, neighbours)
    )
    rest = replace(stage, max_iterations=stage.max_iterations - len(history))
    history += iterate(moving.cloud, match, cost, rest, pose, moving.weights)
    transform = frames.outward(history[-1].transform) if history else initial.copy()
    centre: Callable[[], np.ndarray] = partial(centre_of, source, weights)
    if len(source) > MAX_POINTS:  # Too many to keep until it is asked for.
        centre = centre().copy
    length = arguments.unit_of(target, ignore_units)
    # The loop's own scans have their trees and normals, but a result keeps nothing unbounded.
    looped = (
        ScanPair(moving, fixed, family) if max(len(source), len(target)) <= MAX_POINTS else None
    )
    source, weights = bounded(source, weights)
    target, reached = bounded(target, None)[0], transform.copy()
    matched = bool(history) or not stage.max_iterations

    def basis() -> Basis:
        pair = looped or ScanPair.of(source, target, family, weights, seed)
        pair = pair.flattened(reached) if pair.dim == 3 else pair
        if family.scales or looped is None:
            pair = pair.at_scale(scale_of(reached))
        if max_distance < inf:
            reach = max_distance / pair.target.frame.scale
        else:
            reach = NEAR * (pair.voxel if pair.dim <= 3 else spacings(pair.target.cloud)[1])
        scans = pair.source.bare(), pair.target.bare()
        return Basis(*scans, family, reach, partial(precision, *scans, pair.motion, reach))

    @cache
    def assessed() -> Assessment:  # It takes a search.
        pair = ScanPair.of(source, target, family, weights, seed)
        return register.assess(pair, reached, matched, field)

    def precision(source: Scan, target: Scan, motion: Motion, reach: float) -> Precision | None:
        if residual == COLOUR:
            return assessed().precision
        if motion.dim > 3:
            return None
        pose = Frames(source.frame, target.frame).inward(reached)
        return matched_precision(source, target, motion, pose, reach, neighbours)

    def judge() -> Judgement:
        return assessed().judgement

    steps = partial(_outward, history, frames)
    return Registration(
        transform, initial, steps, basis, judge, centre=centre, unit=length, seed=seed
    )


def evaluate(
    source: Any,
    target: Any,
    transform: Any,
    *,
    motion: str = "rigid",
    weights: Any = None,
    target_weights: Any = None,
    lock: str | Collection[str] | None = None,
    colour: str | bool = "auto",
    seed: int = 0,
    ignore_units: bool = False,
) -> Registration:
    """Judge a pose that came from anywhere, without moving it. Arguments are as for `align`."""
    seed = arguments.whole(seed, "seed", 0)
    sampled = weights is None, target_weights is None
    source, target = arguments.clouds(source, target, True, ignore_units, sampled)
    transform = arguments.pose(transform, "transform", source.dim)
    family = arguments.motion_of(motion, source.dim, lock)
    if abs(scale_of(transform) - 1) > RIGIDITY_TOLERANCE:
        family = replace(family, name="similarity")
    arguments.clouds(source, target, family.scales, ignore_units)
    pair, centre = _pair(source, target, family, weights, target_weights, seed)
    field = arguments.colour_of(colour, source, target)
    assessment = register.assess(pair, transform, colour=field)
    initial, unit = np.eye(len(transform)), arguments.unit_of(target, ignore_units)
    return _assessed(transform, initial, list, assessment, family, centre, unit, seed)


def distances(source: Any, target: Any, transform: Any) -> np.ndarray:
    """Each source point's distance to the target (its surface, for a mesh) under `transform`.

    A point that is missing gets NaN.
    """
    source, target = arguments.clouds(source, target, True, True)
    transform, fixed = arguments.pose(transform, "transform", source.dim), whole_of(target)
    finite, result = ~missing_rows(source), np.full(len(source), np.nan)
    if finite.any():
        points = fixed.frame.inward(move(source.points[finite], transform))
        result[finite] = distances_to(fixed.surface, points) * fixed.frame.scale
    return result


def deviations(
    source: Any,
    target: Any,
    transform: Any,
    *,
    radius: float | None = None,
    depth: float | None = None,
    error: float | None = None,
) -> Deviations:
    """Each source point's signed distance across the target's surface, under `transform`.

    Positive is outside a mesh; for a cloud, along its normals, else towards its sensor, else up.

    Args:
        radius: Against a cloud, average both over cylinders of this radius, as M3C2 does. By
            default each holds about twenty of the target's points.
        depth: Against a cloud, look no further than this from a point.
        error: The standard error of the registration and the sensors; by default, from the data.
    """
    source, target = arguments.clouds(source, target, True, True)
    arguments.require_surface(source, "deviations")
    transform = arguments.pose(transform, "transform", source.dim)
    lengths = {"radius": radius, "depth": depth, "error": error}
    for name, value in lengths.items():
        if value is not None:
            lengths[name] = arguments.number(value, name, zero=name == "error", below=inf)
    return deviations_of(source, target, transform, **lengths)


def inspect(source: Any, target: Any, result: Registration, tolerance: float | None) -> Inspection:
    """The deviations under a result's pose, as the commands and the report give them."""
    if tolerance is not None:
        tolerance = arguments.number(tolerance, "tolerance", below=inf)
    found = deviations(source, target, result.transform)
    return Inspection.of(found, tolerance, result.verdict == "ok")


def _pair(
    source: Cloud, target: Cloud, motion: Motion, weights: Any, target_weights: Any, seed: int
) -> tuple[ScanPair, np.ndarray]:
    """The two scans, and the source's centroid."""
    weights = arguments.point_weights(weights, source)
    target_weights = arguments.point_weights(target_weights, target, "target_weights")
    centre = source.centre if isinstance(source, Sample) else centre_of(source, weights)
    held = centre if motion.lock else None
    return ScanPair.of(source, target, motion, weights, seed, target_weights, held), centre


def _assessed(
    transform: np.ndarray,
    initial: np.ndarray,
    history: Callable[[], list[Iteration]],
    assessment: Assessment,
    motion: Motion,
    centre: np.ndarray,
    unit: str | None,
    seed: int,
) -> Registration:
    judgement, precision = assessment.judgement, assessment.precision
    basis = Basis(assessment.source, assessment.target, motion, assessment.reach, lambda: precision)
    known = history, lambda: basis, lambda: judgement
    return Registration(transform, initial, *known, centre=centre.copy, unit=unit, seed=seed)


def _outward(history: list[Iteration], frames: Frames) -> list[Iteration]:
    unit = frames.target.scale
    return [
        Iteration(stage, frames.outward(pose), rmse * unit, n) for stage, pose, rmse, n in history
    ]
