"""Count the verdicts of `align` on pairs whose answer is known, among them pairs with no answer.

    python scripts/calibrate.py [PAIRS.csv] [--scenes N] [--seed N]

It makes simulated pairs and, from a pairs file with truths, real ones. Each is tried whole, cropped
to less overlap, cut so that none is left, mirrored, against another scene, and under each other
motion, both where that is enough and where it is not. Scenes that invite a wrong pose are tried as
recorded, with both scans moved, from the truth, and cropped. It exits with 1 if a wrong pose is ok.
"""

import argparse
import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from deceptive import DECEPTIVE, HELD_OUT, deceptive_pair
from scipy.stats import special_ortho_group
from simulate import rotation, scan_pair

import regot
from regot.geometry.poses import compose, invert, move
from regot.io import read_transform

POINTS = {"room": 20_000, "street": 30_000, "object": 15_000, "floorplan": 360}
TOLERANCE = 0.03  # Of the source's RMS radius, where a pair states none.
LOOSE_TRUTH = 1.5  # In tolerances. Some published poses lie 0.8 from the best fit of their scans.
FEWEST_POINTS = 60


class Pair(NamedTuple):
    scene: str  # Pairs of different scenes are unrelated.
    source: np.ndarray
    target: np.ndarray
    truth: np.ndarray | None
    tolerance: float
    options: Mapping[str, object] = {}  # For `align`.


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


def moved(pair: Pair, transform: np.ndarray, **options: object) -> Pair:
    truth = None if pair.truth is None else pair.truth @ invert(transform)
    return pair._replace(source=move(pair.source, transform), truth=truth, options=options)


def anywhere(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    turn = special_ortho_group.rvs(points.shape[1], random_state=rng)
    return compose(turn, rng.normal(0, radius(points), points.shape[1]))


def motions(pair: Pair, rng: np.random.Generator) -> Iterator[tuple[str, Pair]]:
    """Each motion where it can reach the truth; then a tilt, a turn or a scale that it cannot."""
    placed, dim = moved(pair, pair.truth), pair.source.shape[1]
    centre, shift = placed.source.mean(axis=0), rng.normal(0, radius(pair.source), dim)
    heading, slight = rotation(rng.uniform(0, 2 * np.pi), dim=dim), np.radians(rng.uniform(3, 6))
    fault = rotation(0, slight) if dim == 3 else rotation(slight, dim=2)
    for kind, motion, linear in (
        ("another motion", "yaw", heading),
        ("another motion", "translation", np.eye(dim)),
        ("another motion", "similarity", heading * rng.uniform(0.3, 3)),
        ("a false assumption", "yaw" if dim == 3 else "translation", fault),
        ("a false assumption", "rigid", heading * rng.uniform(1.06, 1.12)),
    ):
        yield kind, moved(placed, compose(linear, centre - linear @ centre + shift), motion=motion)


def deceptive(scenes: int, rng: np.random.Generator) -> Iterator[tuple[str, str, Pair]]:
    for kind in DECEPTIVE:
        data = "held-out deceptive" if kind in HELD_OUT else "deceptive"
        for seed in rng.integers(10**6, size=scenes):
            source, target, truth = deceptive_pair(seed, kind)
            pair = Pair(f"{kind} {seed}", source, target, truth, TOLERANCE * radius(source))
            yield data, "as recorded", pair
            there = anywhere(target, rng)
            truth_there = None if truth is None else there @ truth
            both = pair._replace(target=move(target, there), truth=truth_there)
            yield data, "both moved", moved(both, anywhere(source, rng))
            if truth is not None:
                yield data, "from the truth", pair._replace(options={"init": truth})
                part = cropped(pair, rng.uniform(0.3, 0.7), rng)
                if min(len(part.source), len(part.target)) >= FEWEST_POINTS:
                    yield data, "cropped", part


def trials(pairs: list[Pair], rng: np.random.Generator) -> Iterator[tuple[str, Pair]]:
    for kind, pair in cases(pairs, rng):
        if min(len(pair.source), len(pair.target)) < FEWEST_POINTS:
            continue
        if kind == "whole":
            yield "as recorded", pair
            yield from motions(pair, rng)
        label = {"whole": "from a random pose", "cropped": "cropped"}.get(kind, "with no answer")
        yield label, moved(pair, anywhere(pair.source, rng))


def outcome(pair: Pair, seed: int) -> tuple[float, bool]:
    """The pose's error, in tolerances, and whether it is called ok."""
    result = regot.align(pair.source, pair.target, seed=seed, **pair.options)
    if pair.truth is None:
        return np.inf, result.verdict == "ok"
    gaps = move(pair.source, result.transform) - move(pair.source, pair.truth)
    return float(np.sqrt((gaps**2).sum(axis=1).mean()) / pair.tolerance), result.verdict == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="?", type=Path)
    parser.add_argument("--scenes", type=int, default=10, help="of each simulated kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    origins = {"simulated": list(simulated(options.scenes, rng))}
    origins["real"] = list(listed(options.pairs)) if options.pairs else []
    jobs = [(data, *each) for data, pairs in origins.items() for each in trials(pairs, rng)]
    jobs += deceptive(options.scenes, rng)
    counts: dict[tuple[str, str], Counter] = defaultdict(Counter)
    with ProcessPoolExecutor(initializer=regot.set_threads, initargs=(1,)) as pool:
        results = pool.map(outcome, [job[2] for job in jobs], rng.integers(10**6, size=len(jobs)))
        for (data, kind, pair), (error, ok) in zip(jobs, results, strict=True):
            wrong = error > (LOOSE_TRUTH if data == "real" else 1)
            right = error <= 1
            counts[data, kind].update(count=1, right=right, ok=right and ok, wrong=wrong and ok)
            if ok and not right:
                print(f"ok at {error:.1f} tolerances: {pair.scene}, {kind}", file=sys.stderr)
    print("| Data | Pairs | Count | Right | Of those, `ok` | Wrong and `ok` |")
    print("|---|---|--:|--:|--:|--:|")
    for group, count in counts.items():
        cells = *group, *(int(count[key]) for key in ("count", "right", "ok", "wrong"))
        print(f"| {' | '.join(map(str, cells))} |")
    return any(count["wrong"] for count in counts.values())


if __name__ == "__main__":
    sys.exit(main())
