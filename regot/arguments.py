"""Checks of what callers pass in. Each refusal names the argument, the cause and the remedy."""

from collections.abc import Collection
from functools import partial
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from regot.compute.threads import both
from regot.engine.motions import AXES, Motion
from regot.engine.residuals import fit_points
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.geometry.colour import brightness_of, shared_brightness
from regot.geometry.conditions import rows_where
from regot.geometry.missing import missing_rows
from regot.geometry.poses import RIGIDITY_TOLERANCE, checked_pose, compose, scale_of
from regot.io import as_cloud, check_units, read_transform
from regot.io.crs import declared
from regot.measure.sample import sample_of


def clouds(
    source: Any,
    target: Any,
    scaled: bool,
    ignore_units: bool,
    sampled: tuple[bool, bool] = (False, False),
) -> tuple[Cloud, Cloud]:
    """`sampled` says of each whether the search's sample will do, should it be a large file."""

    def load(value: Any, name: str, some: bool) -> Cloud:
        return (
            sample_of(value)
            if some and isinstance(value, str | PathLike)
            else as_cloud(value, name)
        )

    jobs = partial(load, source, "source", sampled[0]), partial(load, target, "target", sampled[1])
    files = isinstance(source, str | PathLike) and isinstance(target, str | PathLike)
    source, target = both(*jobs) if files else (job() for job in jobs)
    for cloud in (source, target):
        if cloud.dim < 2 or len(cloud) < min(cloud.dim, 3) or len(cloud) <= 3 < cloud.dim:
            raise RegotError(
                f"{cloud.name}: has {len(cloud)} points in {cloud.dim}-D; "
                "give at least 3 points, one a row, with 2 or 3 coordinates each"
            )
    if source.dim != target.dim:
        raise RegotError(
            f"{source.name}: is {source.dim}-D but {target.name} is {target.dim}-D; "
            "give both the same coordinates"
        )
    if not ignore_units:
        check_units(source, target, scaled=scaled)
    return source, target


def unit_of(target: Cloud, ignore_units: bool) -> str | None:
    """That of every length in a result. A header that is overruled says nothing."""
    unit = None if ignore_units else declared(target).horizontal
    return unit.name if unit else None


def require_surface(cloud: Cloud, what: str) -> None:
    if cloud.dim > 3:
        raise RegotError(
            f"{cloud.name}: has {cloud.dim} coordinates, and {what} needs 2 or 3; pass the x, y, z "
            "columns alone, or use icp with residual='point'"
        )


def choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise RegotError(f"{name}: {value!r} is unknown; choose from {', '.join(choices)}")
    return value


def whole(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise RegotError(f"{name}: {value!r} will not do; give a whole number of {least} or more")
    return int(value)


def number(value: Any, name: str, *, zero: bool = False, below: float | None = None) -> float:
    """A number above 0, or 0 too if `zero`."""
    real = float(value) if isinstance(value, Real) else np.nan
    if not (real >= 0 if zero else real > 0) or (below is not None and real >= below):
        wanted = ("0 or more" if zero else "above 0") + _limit(below)
        raise RegotError(f"{name}: {value!r} will not do; give a number {wanted}")
    return real


def _limit(below: float | None) -> str:
    return "" if below is None else " and finite" if below == np.inf else f" and below {below:g}"


def pose(value: Any, name: str, dim: int) -> np.ndarray:
    if isinstance(value, PathLike) or (isinstance(value, str) and "." in value):
        return read_transform(value, dim)
    return checked_pose(value, name, dim)


def start(value: Any, motion: Motion, centre: np.ndarray) -> np.ndarray:
    """`init`, its rounding mended so that the source's `centre` stays where it put it."""
    given = pose(value, "init", motion.dim)
    if not motion.scales and abs(scale_of(given) - 1) > RIGIDITY_TOLERANCE:
        raise RegotError(
            f"init: scales by {scale_of(given):.4g}; give a rigid motion, or motion='similarity'"
        )
    u, stretches, vt = np.linalg.svd(given[:-1, :-1])
    scale = stretches.mean() if motion.scales else 1
    if np.abs(stretches / scale - 1).max() < 1e-14:
        return given
    linear = scale * u @ vt
    return compose(linear, given[:-1, -1] + (given[:-1, :-1] - linear) @ centre)


def picked_pose(picks: Any, motion: Motion) -> np.ndarray:
    """The pose that best takes the picked source points to the picked target points."""
    try:
        x, y = np.array(picks, float)
    except (TypeError, ValueError):
        x = y = np.empty(0)
    if x.ndim != 2 or x.shape[1] != motion.dim or not np.isfinite([x, y]).all():
        raise RegotError(
            f"picks: are not pairs of finite points; give two (k, {motion.dim}) arrays"
        )
    means = x.mean(axis=0), y.mean(axis=0)
    x, y = x - means[0], y - means[1]
    needed = max(motion.turning - 1, motion.scales)
    for points in (x, y):
        spread = np.linalg.svd(points[:, : motion.turning or None], compute_uv=False)
        if (spread > 1e-3 * spread.max()).sum() < needed:
            raise RegotError("picks: are too few, or lie on a line; pick 3 or more, well apart")
    linear = fit_points(x, y, np.ones(len(x)), motion).transform[:-1, :-1]
    return compose(linear, means[1] - linear @ means[0])


def motion_of(name: Any, dim: int, lock: Any = None) -> Motion:
    """`lock` is names joined by commas, or a collection of them."""
    names = lock.replace(",", " ").lower().split() if isinstance(lock, str) else lock or ()
    if not isinstance(names, Collection):
        raise RegotError(f"lock: {lock!r} will not do; give names such as 'z,roll,pitch'")
    names = [choice(each, "lock", AXES) for each in names]
    motion = Motion(name, dim, tuple(dict.fromkeys(names)))
    if not motion.allowed:
        raise RegotError("lock: leaves nothing to move; to judge a pose as it is, use evaluate")
    return motion


def colour_of(value: Any, *clouds: Cloud) -> str | None:
    """ "auto", the name of what each of `clouds` has to register by, or `None` for shape alone."""
    if isinstance(value, bool | np.bool_) or value is None:
        return "auto" if value else None
    if not isinstance(value, str):
        raise RegotError(f"colour: {value!r} will not do; give 'auto', False or a field's name")
    if value in ("auto", "none"):
        return None if value == "none" else value
    for cloud in clouds:
        if cloud.faces is not None:
            raise RegotError(f"colour: {cloud.name} is a mesh; only a cloud's fields can be used")
        if brightness_of(cloud, value) is None:
            fields = ", ".join(cloud.fields) or "none"
            raise RegotError(
                f"colour: {cloud.name} has no field of numbers {value!r}; its fields: {fields}"
            )
    return value


def brightness(source: Cloud, target: Cloud, colour: str | None) -> tuple[np.ndarray, np.ndarray]:
    """What `residual="colour"` compares."""
    for _, own, theirs in shared_brightness(source, target, colour) if colour else ():
        return own, theirs
    raise RegotError(
        "residual: 'colour' needs a colour or an intensity that varies in both clouds; "
        "name another field with colour, or choose another residual"
    )


def chosen(weights: Any, condition: str | None, cloud: Cloud, side: str) -> Any:
    """The weights of the "source" or the "target", with 0 wherever `condition` does not hold."""
    if condition is None:
        return weights
    rows = rows_where(cloud, condition, f"--{side}-where")
    weights = point_weights(weights, cloud, "weights" if side == "source" else "target_weights")
    return rows if weights is None else rows * weights


def point_weights(value: Any, cloud: Cloud, name: str = "weights") -> np.ndarray | None:
    """One weight for each point, the greatest being 1."""
    if value is None:
        return None
    if isinstance(value, str):
        if value not in cloud.fields:
            fields = ", ".join(cloud.fields) or "none"
            raise RegotError(f"{name}: {cloud.name} has no field {value!r}; its fields: {fields}")
        value = cloud.fields[value]
    weights, side = np.asarray(value), "source" if name == "weights" else "target"
    if weights.shape != (len(cloud),) or weights.dtype.kind not in "buif":
        raise RegotError(
            f"{name}: have shape {weights.shape} and type {weights.dtype}; "
            f"give a number or a flag for each of the {side}'s {len(cloud)} points"
        )
    weights = np.where(missing_rows(cloud), 0.0, weights).astype(float)
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise RegotError(f"{name}: some are negative or not finite; give 0 or more for each point")
    if not weights.any():
        raise RegotError(f"{name}: all are 0, so no point takes part; give some a weight above 0")
    return weights / weights.max()
