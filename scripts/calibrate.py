"""Count the verdicts of `align` on pairs whose answer is known, among them pairs with no answer.

    python scripts/calibrate.py [PAIRS.csv] [--scenes N] [--seed N]

It makes simulated pairs and, from a pairs file with truths, real ones. Each is tried whole, cropped
to less overlap, cut so that none is left, mirrored, and against another scene; all from a random
pose. It exits with 1 if a wrong pose is called ok.
"""

import argparse
import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import special_ortho_group
from simulate import scan_pair

import regot
from regot.geometry.poses import compose, invert, move
from regot.io import read_transform

POINTS = {"room": 20_000, "street": 30_000, "object": 15_000, "floorplan": 360}
TOLERANCE = 0.03  # Of the source's RMS radius, where a pair states none.
FEWEST_POINTS = 60


class Pair(NamedTuple):
    scene: str  # Pairs of different scenes are unrelated.
    source: np.ndarray
    target: np.ndarray
    truth: np.ndarray | None
    tolerance: float


def radius(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(axis=0).sum()))


def simulated(scenes: int, rng: np.random.Generator) -> Iterator[Pair]:
    for kind, points in POINTS.items():
        for seed in rng.integers(10**6, size=scenes):
            source, target, truth = scan_pair(seed, kind, points, apart=rng.uniform(0.1, 0.9))
            yield Pair(f"{kind} {seed}", source, target, truth, TOLERANCE * radius(source))


def listed(file: Path) -> Iterator[Pair]:
    """A scene is the first word of a pair's `family` or, in 2-D, of its name."""
    for row in csv.DictReader(file.read_text("utf-8").splitlines()):
        source, target = (
            regot.read(file.parent / row[side]).points for side in ("source", "target")
        )
        scene = (row.get("family") if source.shape[1] == 3 else None) or row["name"]
        tolerance = float(row.get("tolerance") or TOLERANCE * radius(source))
        truth = read_transform(file.parent / row["truth"])
        yield Pair(scene.replace("_", "-").split("-")[0], source, target, truth, tolerance)


def cropped(pair: Pair, shared: float, rng: np.random.Generator) -> Pair:
    """Each side keeps its end of the scene, and `shared` of the middle; below 0, a gap."""
    assert pair.truth is not None
    along = rng.normal(size=pair.source.shape[1]) * pair.target.std(axis=0)
    x, y = move(pair.source, pair.truth) @ along, pair.target @ along
    low, high = np.quantile(y, [0.5 - shared / 2, 0.5 + shared / 2])
    return pair._replace(source=pair.source[x > low], target=pair.target[y < high])


def cases(pairs: list[Pair], rng: np.random.Generator) -> Iterator[tuple[str, Pair]]:
    for index, pair in enumerate(pairs):
        dim = pair.source.shape[1]
        yield "whole", pair
        yield "cropped", cropped(pair, rng.uniform(0.2, 0.6), rng)
        yield "disjoint", cropped(pair, -0.1, rng)
        yield "mirrored", pair._replace(source=pair.source * [-1, 1, 1][:dim], truth=None)
        others = [p for p in pairs if p.scene != pair.scene and p.target.shape[1] == dim]
        if others:  # Brought to one size, which makes them hardest to tell apart.
            other = others[index * len(others) // len(pairs) - rng.integers(min(3, len(others)))]
            target = other.target * (radius(pair.source) / radius(other.target) if dim == 3 else 1)
            yield "unrelated", pair._replace(target=target, truth=None)


def outcome(pair: Pair, seed: int) -> tuple[bool, bool]:
    """Whether the pose is right, and whether it is called ok."""
    rng, dim = np.random.default_rng(seed), pair.source.shape[1]
    pose = compose(
        special_ortho_group.rvs(dim, random_state=rng), rng.normal(0, radius(pair.source), dim)
    )
    source = move(pair.source, pose)
    result = regot.align(source, pair.target, seed=seed)
    if pair.truth is None:
        return False, result.verdict == "ok"
    gaps = move(source, result.transform) - move(source, pair.truth @ invert(pose))
    return bool((gaps**2).sum(axis=1).mean() <= pair.tolerance**2), result.verdict == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="?", type=Path)
    parser.add_argument("--scenes", type=int, default=10, help="of each simulated kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    origins = {"simulated": list(simulated(options.scenes, rng))}
    origins["real"] = list(listed(options.pairs)) if options.pairs else []
    jobs = [
        (f"{origin}, {pair.source.shape[1]}-D", kind, pair)
        for origin, pairs in origins.items()
        for kind, pair in cases(pairs, rng)
        if min(len(pair.source), len(pair.target)) >= FEWEST_POINTS
    ]
    counts: dict[tuple[str, str], Counter] = defaultdict(Counter)
    with ProcessPoolExecutor(initializer=regot.set_threads, initargs=(1,)) as pool:
        results = pool.map(outcome, [job[2] for job in jobs], rng.integers(10**6, size=len(jobs)))
        for (data, kind, _), result in zip(jobs, results, strict=True):
            counts[data, kind if kind in ("whole", "cropped") else "with no answer"][result] += 1
    print("| Data | Pairs | Count | Right | Of those, `ok` | Wrong and `ok` |")
    print("|---|---|--:|--:|--:|--:|")
    for group, count in counts.items():
        right = count[True, True] + count[True, False]
        cells = *group, count.total(), right, count[True, True], count[False, True]
        print(f"| {' | '.join(map(str, cells))} |")
    return any(count[False, True] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
