"""Exact transport, exact-OT ICP and the Sinkhorn divergence, beside POT."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import ot
from benchmarks.measure import Row, timed
from scipy.spatial.transform import Rotation

import regot
from regot.geometry.poses import compose, move
from regot.matchers import Exact
from regot.transport import exact, sinkhorn_divergence

Sampler = Callable[[int, np.random.Generator], np.ndarray]
ICP_ITERATIONS = 12
TIMED_STOP, REFERENCE_STOP = 2e-4, 5e-6  # POT's thresholds: a loose one, in its favour, is timed.


def surface(count: int, rng: np.random.Generator) -> np.ndarray:
    """A lumpy closed surface with no symmetry."""
    points = rng.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    x, y, z = points.T
    radius = 1 + 0.25 * np.sin(3 * x + 1) * np.cos(4 * y) + 0.2 * np.sin(5 * z + 2 * x)
    return points * radius[:, None] * [1.5, 1.0, 0.7]


def lidar(count: int, rng: np.random.Generator) -> np.ndarray:
    reach, angle = rng.lognormal(size=count), rng.uniform(0, 2 * np.pi, count)
    return np.c_[reach * np.cos(angle), reach * np.sin(angle), rng.normal(0, 0.05, count)]


def clusters(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.eye(3)[rng.integers(3, size=count)] + rng.normal(0, 0.02, (count, 3))


KINDS: dict[str, Sampler] = {
    "3-D surface": surface,
    "2-D": lambda count, rng: rng.random((count, 2)),
    "50-D": lambda count, rng: rng.normal(size=(count, 50)),
    "very uneven": lidar,
    "clustered": clusters,
    "duplicated": lambda count, rng: rng.integers(5, size=(count, 3)).astype(float),
    "nearly collinear": lambda count, rng: rng.normal(size=(count, 3)) * [1, 1e-4, 1e-4],
}


def turn(degrees: float) -> np.ndarray:
    return compose(Rotation.from_euler("y", degrees, degrees=True).as_matrix())


def pair(kind: str, n: int, m: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x, y = KINDS[kind](n, rng), KINDS[kind](m, rng)
    return move(x, turn(30)) if kind == "3-D surface" else x, y


def pot_plan(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    plan, log = ot.emd([], [], ot.dist(x, y), numItermax=10**9, log=True)
    return plan, log["cost"]


def pot_icp(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    pose, x_mean, y_mean = np.eye(4), x.mean(axis=0), y.mean(axis=0)
    for _ in range(ICP_ITERATIONS):
        partners = y[pot_plan(move(x, pose), y)[0].argmax(axis=1)]
        rotation = Rotation.align_vectors(partners - y_mean, x - x_mean)[0].as_matrix()
        pose = compose(rotation, y_mean - rotation @ x_mean)
    return pose


def pot_divergence(x: np.ndarray, y: np.ndarray, blur: float, stop: float) -> float:
    epsilon = 2 * blur**2

    def entropic(p: np.ndarray, q: np.ndarray) -> float:
        a, b = ot.unif(len(p)), ot.unif(len(q))
        _, log = ot.sinkhorn(a, b, ot.dist(p, q), epsilon, numItermax=10**5, stopThr=stop, log=True)
        return epsilon * (a @ np.log(log["u"] / a) + b @ np.log(log["v"] / b))

    return entropic(x, y) - (entropic(x, x) + entropic(y, y)) / 2


def exact_row(kind: str, n: int, m: int) -> Row:
    x, y = pair(kind, n, m)
    plan, seconds = timed(partial(exact, x, y))
    (_, cost), peer = timed(partial(pot_plan, x, y), 2)
    note = f"costs differ by {abs(plan.cost / cost - 1):.0e}"
    return Row(f"exact, {kind}", f"{n:,} × {m:,}", seconds, "POT", peer, note)


def partial_row(n: int, mass: float) -> Row:
    x, y = pair("3-D surface", n, n)
    plan, seconds = timed(partial(exact, x, y, mass=mass))

    def with_pot() -> float:
        weights = ot.unif(n)
        return ot.partial.partial_wasserstein2(
            weights, weights, ot.dist(x, y), m=mass, numItermax=10**9
        )

    cost, peer = timed(with_pot, 2)
    note = f"costs differ by {abs(plan.cost / cost - 1):.0e}"
    return Row(f"exact, {mass:.0%} of the mass", f"{n:,} × {n:,}", seconds, "POT", peer, note)


def icp_row(n: int) -> Row:
    x, y = pair("3-D surface", n, n)
    run = partial(regot.icp, x, y, matcher="ot", max_iterations=ICP_ITERATIONS, tolerance=0)
    result, seconds = timed(run)
    pose, peer = timed(partial(pot_icp, x, y), 1)
    ratio = exact(move(x, result.transform), y).cost / exact(move(x, pose), y).cost
    job, note = f"exact-OT ICP, {ICP_ITERATIONS} iterations", f"{ratio:.3f}× its final cost"
    return Row(job, f"{n:,} × {n:,}", seconds, "a POT loop", peer, note)


def sinkhorn_row(kind: str, n: int, m: int) -> Row:
    x, y = pair(kind, n, m)
    result, seconds = timed(partial(sinkhorn_divergence, x, y))
    value, peer = timed(partial(pot_divergence, x, y, result.blur, TIMED_STOP), 2)
    truth = pot_divergence(x, y, result.blur, REFERENCE_STOP)
    note = f"error {abs(result.value / truth - 1):.0e}, against {abs(value / truth - 1):.0e}"
    return Row(f"Sinkhorn divergence, {kind}", f"{n:,} × {m:,}", seconds, "POT", peer, note)


def large_row(job: str, solve: Callable[..., object], n: int) -> Row:
    """A size at which POT's matrices do not fit in memory."""
    x, y = pair("3-D surface", n, n)
    _, seconds = timed(partial(solve, x, y), 1)
    tracemalloc.start()
    solve(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"{peak / 1e6:,.0f} MB; one n×m matrix would be {8 * n * n / 1e9:,.0f} GB"
    return Row(f"{job}, 3-D surface", f"{n:,} × {n:,}", seconds, note=note)


def overlap_row(overlap: float, trials: int, n: int = 1000) -> Row:
    """The bare loop from 10° off, on independent samples that share `overlap` of their area."""
    rng, total = np.random.default_rng(0), round(n * (2 - overlap))
    errors, seconds = np.empty((2, trials, 2))
    for trial in range(trials):
        cut, axis = Rotation.random(rng=rng).as_matrix()[:2]
        x, y = (p[np.argsort(p @ cut)] for p in (surface(total, rng), surface(total, rng)))
        x, y = x[:n], y[-n:]
        start = compose(Rotation.from_rotvec(10 * axis, degrees=True).as_matrix())
        for k, mass in enumerate((overlap, 1.0)):
            run = partial(regot.icp, x, y, matcher=Exact(mass), init=start)
            result, seconds[trial, k] = timed(run, 1)
            gaps = move(x, result.transform) - x
            errors[trial, k] = np.linalg.norm(gaps) / np.linalg.norm(x - x.mean(axis=0))
    (part, whole), (own, full) = np.median(errors, axis=0), np.median(seconds, axis=0)
    note = f"median pose error {part:.1%} of the radius in {trials} trials; "
    note += f"moving all the mass, {whole:.1%} in {1000 * full:.0f} ms"
    return Row(f"partial-OT ICP, {overlap:.0%} overlap", f"{n:,} × {n:,}", own, note=note)


def rows(quick: bool) -> Iterator[Row]:
    for kind in ("3-D surface", "50-D"):  # Compile.
        x, y = pair(kind, 200, 200)
        exact(x, y), sinkhorn_divergence(x, y)
    regot.icp(*pair("3-D surface", 200, 200), matcher="ot")

    n = 1000 if quick else 3000
    for size in (500, n) if quick else (100, 500, n, 6000):
        yield exact_row("3-D surface", size, size)
    for kind in ("2-D", "50-D") if quick else list(KINDS)[1:]:
        yield exact_row(kind, n, n * 3 // 4 + 1)
    yield partial_row(n, 0.7)
    for size in (500,) if quick else (500, n):
        yield icp_row(size)
    for size in (500, min(n, 2000)):
        yield sinkhorn_row("3-D surface", size, size)
    for kind in () if quick else ("2-D", "50-D", "clustered", "duplicated"):
        yield sinkhorn_row(kind, 2000, 1500)
    for size in (20_000,) if quick else (50_000, 150_000):
        yield large_row("exact", exact, size)
    for size in (20_000,) if quick else (50_000, 1_000_000):
        yield large_row("Sinkhorn divergence", sinkhorn_divergence, size)
    for overlap in (0.7,) if quick else (0.5, 0.6, 0.7, 0.8, 0.9):
        yield overlap_row(overlap, 3 if quick else 10)
