"""The Sinkhorn divergence, solved from coarse to fine and from a wide blur to the one asked for."""

import math
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.transport.ascent import ROUNDING, ascent
from regot.transport.cells import MERGED, Measure, arranged
from regot.transport.exact_solver import exact, is_within_limits
from regot.transport.plan import checked_measures
from regot.transport.softmin import STORED_PAIRS, SoftMin

DEFAULT_BLUR = 0.1  # Of the target's RMS radius. Less sees finer detail, and takes more steps.
TOLERANCE = 1e-3  # Of the value.
MOST_STEPS = 1000

# From here on, lengths are in a unit that makes the clouds' variances sum to 1. Their "spread" is
# the product of their RMS radii: the potentials' range, and so the work, goes as spread / ε.
NARROWEST, WIDEST = 1e-24, 1e3  # Beyond these, ε changes nothing, or divides the value.
NEARLY_EXACT = 2e-4  # ε over the spread, below which the exact plan may settle the value.
SMALL_VALUE = 1e-6  # Rounding of this size does not count against convergence.
LOOSEST, TIGHTEST = 1e-3, 2e-5  # The mass that may stay misplaced, for large and small values.
WARM_UP, WARM_UP_STEPS = 2e-2, 100  # The same, and the steps, for a stage that starts another.
COOLING = 4  # The ratio of one stage's ε to the next's.
POINTS_PER_BLUR = 4  # A stage has this many points for each ε in the spread,
FEWEST_POINTS = 32  # and at least this many.
FINE_CELLS = 0.2  # In ε: the variance that merging points may hide, in a level that is trusted.

Stage = tuple[Measure, Measure, float]


@dataclass(frozen=True)
class Divergence:
    """`converged` says that `value` is good to about 0.1%. If not, it is the best found."""

    value: float
    converged: bool
    blur: float


def sinkhorn_divergence(
    x: Any, y: Any, a: Any = None, b: Any = None, blur: float | None = None
) -> Divergence:
    """OTε(x, y) − ½OTε(x, x) − ½OTε(y, y), with ε = 2·blur² and the entropy included.

    The default blur is a tenth of y's RMS radius, so values against one target can be compared.
    """
    x, y, a, b = checked_measures(x, y, a, b)
    if blur is not None and not (isinstance(blur, Real) and 0 < float(blur) < math.inf):
        raise RegotError(f"blur: {blur!r} is not a length; give a number above 0, or None")
    (source, _, source_mean), (target, _, target_mean) = arranged(x, a), arranged(y, b)
    blur = DEFAULT_BLUR * math.sqrt(target.variance) if blur is None else float(blur)
    unit = math.sqrt(source.variance + target.variance)
    shift = float(((source_mean - target_mean) ** 2).sum())  # It adds to the divergence exactly.
    if not unit:
        return Divergence(shift, True, blur)

    source, target = (Measure(side.points / unit, side.weights) for side in (source, target))
    wanted = max(2 * (blur / unit) * (blur / unit), NARROWEST)
    epsilon = min(wanted, WIDEST)
    centred, converged = _divergence(source, target, epsilon)
    scale = unit**2 * epsilon / wanted
    value = shift + scale * max(centred, 0.0)
    resolved = scale * ROUNDING * epsilon <= max(TOLERANCE * value, SMALL_VALUE * unit**2)
    return Divergence(value, converged and resolved, blur)


def _divergence(x: Measure, y: Measure, epsilon: float) -> tuple[float, bool]:
    spread, variance, whole = math.sqrt(x.variance * y.variance), x.variance + y.variance, True
    while not is_within_limits(most := max(len(x), len(y)), most, x.points.shape[1]):
        (x, y), whole = _coarser(x, y, most / 2), False
    if epsilon < NEARLY_EXACT * max(spread, SMALL_VALUE):
        value, settled = _from_exact_plan(x, y, epsilon)
        if settled:
            return value, whole

    stages, large = _stages(x, y, epsilon, spread), most**2 > STORED_PAIRS
    last, f, previous = stages[0][0], np.zeros(len(stages[0][0])), None
    for stage in stages:
        p, q, stage_epsilon = stage
        g, _ = SoftMin(q, last, stage_epsilon)(f)
        last, hidden = p, max(variance - p.variance - q.variance, 0.0)
        telling = large and stage_epsilon == epsilon and hidden < MERGED * FINE_CELLS * epsilon
        if not (telling or stage is stages[-1]):
            f = _warmed_up(SoftMin(*stage), g)
            continue
        f, value, converged = _solved(stage, g, spread)
        # Merging points errs in proportion to the variance that it hides: two levels tell how much.
        if previous and hidden < FINE_CELLS * epsilon and hidden <= previous[1] / 2:
            error = (previous[0] - value) * hidden / ((previous[1] - hidden) or 1.0)
            if abs(error) <= max(TOLERANCE * value / 3, SMALL_VALUE):  # The estimate is rough.
                return value - error, converged
        previous = value, hidden
    return value, converged and whole


def _coarser(x: Measure, y: Measure, least: float) -> tuple[Measure, Measure]:
    return x.coarser() if len(x) >= least else x, y.coarser() if len(y) >= least else y


def _stages(x: Measure, y: Measure, epsilon: float, spread: float) -> list[Stage]:
    """Problems that lead up to this one, each a level coarser or at a wider blur than the next."""
    stages = [(x, y, epsilon)]
    while True:
        plenty = MERGED * max(POINTS_PER_BLUR * spread / epsilon, FEWEST_POINTS)
        if max(len(x), len(y)) >= plenty:
            x, y = _coarser(x, y, plenty)
        elif COOLING * epsilon < spread:
            epsilon *= COOLING
        else:
            return stages[::-1]
        stages.append((x, y, epsilon))


def _warmed_up(soft_min: SoftMin, g: np.ndarray) -> np.ndarray:
    for best in islice(ascent(soft_min, g), WARM_UP_STEPS):
        if best.misplaced <= WARM_UP:
            break
    return best.f


def _solved(stage: Stage, g: np.ndarray, spread: float) -> tuple[np.ndarray, float, bool]:
    """The potential of x, the divergence, and whether it converged."""
    bias = _bias(*stage)
    for best in islice(ascent(SoftMin(*stage), g), MOST_STEPS):
        # The value is short by the misplaced mass times the error of g, a twentieth of the spread.
        allowed = TOLERANCE * (best.value - bias) / (spread / 20 or 1.0)
        if converged := best.misplaced <= min(max(allowed, TIGHTEST), LOOSEST):
            break
    return best.f, best.value - bias, converged


def _from_exact_plan(x: Measure, y: Measure, epsilon: float) -> tuple[float, bool]:
    """The divergence as the exact plan has it, and whether its potentials bound that tightly."""
    plan = exact(x.points, y.points, x.weights, y.weights)
    density = plan.mass / (x.weights[plan.rows] * y.weights[plan.cols])
    upper = plan.cost + epsilon * float((plan.mass * np.log(density)).sum())
    lower = next(ascent(SoftMin(x, y, epsilon), plan.v)).value
    value = upper - _bias(x, y, epsilon)
    return value, upper - lower <= TOLERANCE * value


def _bias(x: Measure, y: Measure, epsilon: float) -> float:
    return (_self_cost(x, epsilon) + _self_cost(y, epsilon)) / 2


def _self_cost(x: Measure, epsilon: float) -> float:
    """OTε(x, x). Averaging with the last potential at least halves the error at each step."""
    soft_min, f = SoftMin(x, x, epsilon), np.zeros(len(x))
    for _ in range(MOST_STEPS):
        g, _ = soft_min(f)
        if (x.weights * ((g - f) / epsilon) ** 2).sum() < ROUNDING:
            break
        f = (f + g) / 2
    return float((x.weights * (f + g)).sum())
