"""Sinkhorn's iteration, accelerated: L-BFGS on the semi-dual, preconditioned by Sinkhorn's step."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regot.compute.jit import kernel
from regot.transport.softmin import SoftMin

MEMORY = 12  # Steps remembered: more converge sooner, and cost more each.
LONGEST_STEP = 20.0  # In ε.
BOLDEST = 4.0  # Sinkhorn's step is stretched where the value curves little, by this at most.
STRAIGHT = 0.02  # A step that loses less than this share of its slope is repeated, longer.
FLAT = 1e-14  # A step that met less curvature teaches nothing.
LIGHT = 1e-3  # Of the mean mass. Lighter points would take huge steps, and so shorten all others'.
ROUNDING = 1e-7  # In ε: a value that falls by less has not fallen.


class Iterate(NamedTuple):
    f: np.ndarray
    value: float  # a·f + b·g, a lower bound of OTε.
    misplaced: float  # The L1 distance of the plan's marginal from b.


def ascent(soft_min: SoftMin, g: np.ndarray) -> Iterator[Iterate]:
    """The best potentials so far, starting from `g`, after each evaluation of `soft_min`."""
    a, b, epsilon = soft_min.x.weights, soft_min.y.weights, soft_min.epsilon

    def evaluated(g: np.ndarray) -> tuple[Iterate, np.ndarray]:
        f, received = soft_min(g)
        value = float((a * f).sum() + (b * g).sum())
        return Iterate(f, value, float(np.abs(b - received).sum())), received

    moves, changes = np.zeros((2, MEMORY, len(b)))
    step, scratch, known = np.empty(len(b)), np.empty((2, MEMORY)), 0
    best, received = evaluated(g)
    _direction(b, received, moves, changes, known, scratch, step)
    while True:
        yield best
        trial, trial_received = evaluated(trial_g := g + epsilon * step)
        if trial.value < best.value - ROUNDING * epsilon - 8 * math.ulp(1.0):
            step /= 4
            continue
        change = trial_received - received
        straight = (change * step).sum() < STRAIGHT * ((b - received) * step).sum()
        best, received, g = trial, trial_received, trial_g
        if straight:  # Mass must cross a gap of many ε, and nothing changes until it does.
            step *= 4
        else:
            moves[known % MEMORY], changes[known % MEMORY], known = step, change, known + 1
            _direction(b, received, moves, changes, known, scratch, step)


@kernel
def _direction(
    b: np.ndarray,
    received: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    known: int,
    scratch: np.ndarray,
    step: np.ndarray,
) -> None:
    """The two-loop recursion. The gradient is b − received; Sinkhorn steps by log(b / received)."""
    count, oldest, scale = len(b), known - MEMORY if known > MEMORY else 0, 1.0
    light = LIGHT / count
    for j in range(count):
        step[j] = b[j] - received[j]
    for age in range(known - 1, oldest - 1, -1):
        k = age % MEMORY
        curvature = along = size = 0.0
        for j in range(count):
            curvature += moves[k, j] * changes[k, j]
            along += moves[k, j] * step[j]
            size += changes[k, j] ** 2 / (b[j] + light)
        scratch[0, k] = inverse = 1 / curvature if curvature > FLAT else 0.0
        scratch[1, k] = along = along * inverse
        if age == known - 1 and curvature > size:
            scale = curvature / size if curvature < BOLDEST * size else BOLDEST
        for j in range(count):
            step[j] -= along * changes[k, j]
    for j in range(count):
        ratio = (received[j] + light) / (b[j] + light)
        step[j] *= scale / (b[j] + light) * (math.log(ratio) / (ratio - 1) if ratio != 1 else 1.0)
    for age in range(oldest, known):
        k = age % MEMORY
        along = 0.0
        for j in range(count):
            along += changes[k, j] * step[j]
        along = scratch[1, k] - along * scratch[0, k]
        for j in range(count):
            step[j] += along * moves[k, j]
    longest = LONGEST_STEP
    for j in range(count):
        longest = abs(step[j]) if abs(step[j]) > longest else longest
    for j in range(count):
        step[j] *= LONGEST_STEP / longest
