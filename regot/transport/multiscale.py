"""The exact solver's method: guess the potentials, then price and pivot until they all hold.

On centred points, |x + shift − y|² = α(x) + β(y) − 2·x·y. Only the product decides a plan that
moves all the mass. Mass that stays goes to a spare node on the other side, and saves its α or β.

The nodes are the sources, the targets, the spare source and the spare target. With φ = α − u and
ψ = β − v, a pair's reduced cost is φ + ψ − 2·x·y: a source's potential is φ and a target's is −ψ.
"""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regot.transport.cells import MERGED, Measure, spatial_order
from regot.transport.collinear import line_of, monotone
from regot.transport.pricing import LANES, QUANTA, PackedPoints, Pricer, pair_costs
from regot.transport.simplex import Arcs, SpanningTree

COARSEST = 128  # Points that are solved for without a coarser level.
# How far the potentials may first stray from the guess, in the clouds' spread over their count.
# Less keeps the subtrees small and the pivots cheap, and takes more rounds of pricing.
FIRST_PENALTY = 30
PENALTY_GROWTH = 4
SMALLEST_STEP = 1 << 20  # In quanta, for clouds with no spread.
POTENTIAL_RANGE = 8  # More than any two potentials of a solution differ by, in units.
LARGEST_PENALTY = POTENTIAL_RANGE * int(QUANTA)
UNSETTLED_POINTS = 64  # The mass that is left to pivots through the spare nodes, which are slow.


class Guess(NamedTuple):
    v: np.ndarray
    u_limit: float  # The u of the mass that stays.
    rows: np.ndarray  # Pairs that can carry a good plan, even where v is poor.
    cols: np.ndarray


class TransportProblem:
    """Centred measures of equal whole masses, of which `unmoved` stays where it is on each side."""

    def __init__(self, source: Measure, target: Measure, shift: np.ndarray, unmoved: int) -> None:
        self.source, self.target, self.shift, self.unmoved = source, target, shift, unmoved
        self.alpha, self.beta = np.zeros(len(source)), np.zeros(len(target))
        if unmoved:
            self.alpha, self.beta = _own(source.points, shift), _own(target.points, -shift)

    def solve(self, near: "Solution | None" = None) -> "Solution":
        """The optimum. `near` is the solution for the same points in a pose close to this one."""
        for side in () if self.unmoved else (self.source, self.target):
            if (axis := line_of(side.points)) is not None:
                rows, cols, flows, phi, psi = monotone(self.source, self.target, axis)
                return Solution(self, rows, cols, flows, -phi, -psi)
        if near:
            return self._optimum(Guess(near.v, near.limits[0], near.rows, near.cols))
        return self._optimum(self._guess())

    def _optimum(self, guess: Guess) -> "Solution":
        n, m = len(self.source), len(self.target)
        x, y, unit = _laid_out(self.source.points, self.target.points, self.alpha, self.beta)
        forward, backward = Pricer(x, y), Pricer(y, x)
        sources, targets = (np.tile(np.arange(k, dtype=np.uint32), LANES) for k in (n, m))

        def arcs(rows: np.ndarray, cols: np.ndarray) -> Arcs:
            rows, cols = (side.astype(np.uint32, copy=False).ravel() for side in (rows, cols))
            return Arcs(rows, cols + n, pair_costs(x, y, rows, cols))

        psi = np.clip((self.beta - guess.v) / unit, -POTENTIAL_RANGE, POTENTIAL_RANGE)
        partners, lowest = forward(psi)
        phi = np.maximum(-lowest, (self.alpha - guess.u_limit) / unit)
        tree = self._tree(phi, psi, unit)
        lasting = [arcs(guess.rows, guess.cols)]
        if self.unmoved:
            lasting.append(self._spare_arcs(unit))
        spread = 2 * math.sqrt(self.source.variance) * math.sqrt(self.target.variance) / unit
        step = max(int(QUANTA * spread / max(n, m)), SMALLEST_STEP)
        penalty = FIRST_PENALTY * step
        earlier: list[Arcs] = []
        while True:
            offered, stranded = arcs(sources, partners), tree.stranded()
            if not len(stranded) and not tree.can_improve(offered):
                break
            latest = [offered, arcs(backward(phi)[0], targets)]
            candidates = Arcs(*map(np.concatenate, zip(*latest, *earlier, *lasting, strict=True)))
            tree.penalise(stranded, penalty)
            if self.unmoved and not earlier:
                self._settle_spares(tree, candidates, step)
            tree.optimise(candidates)
            potential = (tree.potential - tree.potential[0]) / QUANTA
            phi, psi = potential[:n], -potential[n : n + m]
            partners, _ = forward(psi)
            penalty, earlier = min(penalty * PENALTY_GROWTH, LARGEST_PENALTY), latest

        tails, heads, flows = tree.flows()
        real = (tails < n) & (heads < n + m)
        u, v = self.alpha - phi * unit, self.beta - psi * unit
        return Solution(self, tails[real], heads[real] - n, flows[real], u, v)

    def _guess(self) -> Guess:
        """From the solution one level coarser. A side far smaller than the other stays as it is."""
        n, m = len(self.source), len(self.target)
        if max(n, m) <= COARSEST:
            ratio = math.sqrt(self.source.variance) / (math.sqrt(self.target.variance) or 1.0)
            psi = ratio * np.einsum("ij,ij->i", self.target.points, self.target.points)
            v = np.zeros(m) if self.unmoved else -psi
            return Guess(v, math.inf, *np.zeros((2, 0), int))
        source = self.source.coarser() if 2 * n > m else self.source
        target = self.target.coarser() if 2 * m > n else self.target
        coarse = TransportProblem(source, target, self.shift, self.unmoved).solve()
        v = self.beta + _lowest(self.target.points, source.points, coarse.problem.alpha - coarse.u)
        rows, cols = _members(coarse.rows, len(source), n), _members(coarse.cols, len(target), m)
        u_limit, v_limit = coarse.limits
        return Guess(np.minimum(v, v_limit), u_limit, *np.broadcast_arrays(rows[:, None], cols))

    def _tree(self, phi: np.ndarray, psi: np.ndarray, unit: float) -> SpanningTree:
        supply = np.r_[self.source.weights, -self.target.weights, self.unmoved, -self.unmoved]
        spares = [(self.beta / unit - psi).max(), (phi - self.alpha / unit).min()]
        return SpanningTree(supply.astype(np.int64), _quanta([phi, -psi, spares]))

    def _spare_arcs(self, unit: float) -> Arcs:
        n, m = len(self.source), len(self.target)
        tails = np.arange(n + m, dtype=np.uint32)
        heads = tails.copy()
        heads[:n], tails[n:] = n + m + 1, n + m
        return Arcs(tails, heads, _quanta([self.alpha / -unit, self.beta / -unit]))

    def _settle_spares(self, tree: SpanningTree, arcs: Arcs, step: int) -> None:
        """Bisect for the price at which about the right mass stays.

        Much of the tree hangs from the spare nodes, so a pivot that moves one visits most nodes.
        Given mass that cannot run out, they stay on the root and every pivot is local.
        """
        total, spares = int(self.source.weights.sum()), np.array([tree.root - 2, tree.root - 1])
        enough = UNSETTLED_POINTS * total / max(len(self.source), len(self.target))
        tree.add_stranded_mass(spares, total)
        last_sign, bracketed = 0, False
        while 0 < step < LARGEST_PENALTY:
            tree.optimise(arcs)
            room = int(tree.flow[spares].sum()) // 2 - total
            if abs(room) <= enough:
                break
            sign = 1 if room > 0 else -1
            bracketed |= sign == -last_sign
            step, last_sign = step // 2 if bracketed else step * 2, sign
            tree.penalise(spares, sign * step)
        tree.add_stranded_mass(spares, -total)


@dataclass(frozen=True, eq=False)
class Solution:
    """A plan, and potentials with uᵢ + vⱼ ≤ αᵢ + βⱼ − 2·xᵢ·yⱼ for the α and β of its problem."""

    problem: TransportProblem
    rows: np.ndarray
    cols: np.ndarray
    flows: np.ndarray
    u: np.ndarray
    v: np.ndarray

    @property
    def limits(self) -> tuple[float, float]:
        """The potentials of the mass that stays, which no point's may exceed."""
        return (self.u.max(), self.v.max()) if self.problem.unmoved else (math.inf, math.inf)

    def potentials(
        self, x: np.ndarray, y: np.ndarray, rows: np.ndarray, cols: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Potentials for the whole cost on centred x and y, of which `rows` and `cols` had mass."""
        problem, (u_limit, v_limit) = self.problem, self.limits
        alpha, beta = _own(x, problem.shift), _own(y, -problem.shift)
        phi = _extended(problem.alpha - self.u, rows, x, y[cols], problem.beta - self.v)
        phi = np.maximum(phi, alpha - u_limit)
        psi = np.maximum(_extended(problem.beta - self.v, cols, y, x, phi), beta - v_limit)
        return alpha - phi + (problem.shift**2).sum(), beta - psi


def _own(points: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """α, less the constant |shift|²."""
    return np.einsum("ij,ij->i", points, points + 2 * shift)


def _laid_out(
    x: np.ndarray, y: np.ndarray, *costs: np.ndarray
) -> tuple[PackedPoints, PackedPoints, float]:
    """Points whose products are 2·x·y over a unit, and that unit: no product or cost exceeds it."""
    x_reach, y_reach = (math.sqrt(np.einsum("ij,ij->i", p, p).max()) for p in (x, y))
    product = 2 * x_reach * y_reach
    unit = max(product, sys.float_info.min, *(np.abs(cost).max() for cost in costs))
    return (
        PackedPoints(x * (product / unit / (x_reach or 1.0))),
        PackedPoints(y / (y_reach or 1.0)),
        unit,
    )


def _quanta(parts: list) -> np.ndarray:
    return (np.concatenate(parts) * QUANTA).astype(np.int64)


def _members(cells: np.ndarray, cell_count: int, count: int) -> np.ndarray:
    """The points that were merged into each of `cells`, as a column for each."""
    size = MERGED if cell_count < count else 1
    return np.minimum(cells * size + np.arange(size)[:, None], count - 1)


def _lowest(x: np.ndarray, y: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """minⱼ heightⱼ − 2·xᵢ·yⱼ, for x in spatial order."""
    rows, cols, unit = _laid_out(x, y, heights)
    return Pricer(rows, cols)(heights / unit)[1] * unit


def _extended(
    known: np.ndarray, rows: np.ndarray, x: np.ndarray, y: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """`known` at `rows`, and at the other points the least φ with φ + height ≥ 2·x·y."""
    phi = np.full(len(x), np.nan)
    phi[rows] = known
    if len(others := np.flatnonzero(np.isnan(phi))):
        others = others[spatial_order(x[others])]
        phi[others] = -_lowest(x[others], y, heights)
    return phi
