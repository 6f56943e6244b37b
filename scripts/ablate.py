"""What each proposer of the search is worth: `align` with it, and without it.

    python scripts/ablate.py [PAIRS.csv ...] [--every N] [--scenes N] [--shapes FOLDER] [--seed N]

It tries the pairs of each file, which need truths; simulated scans; and sparse or noisy samples of
shapes, whole and in part. Each is tried as given and from a random pose. Shapes are given 20° off.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from calibrate import Pair, listed, radius, simulated
from scipy.stats import special_ortho_group

import regot
from regot.geometry.poses import compose, invert, move
from regot.pairwise.rounds import ROUNDS
from regot.propose.base import Brief, Proposal, Proposer
from regot.workflows.trials import Setting, Trial, find_shapes

SHAPES = Path(__file__).resolve().parent.parent / "data/shapes"
SAMPLINGS = (200, 0.0), (2000, 0.03)  # Points, and noise in radii.
OVERLAPS = 1.0, 0.7
COLUMNS = (
    "Ran on",
    "Right only with it",
    "Right only without it",
    "`ok` only with it",
    "Wrong and `ok` only without it",
)

Place = tuple[int, int, str]  # Dimension, round, and the proposer's class.


@dataclass
class Switch:
    """Stands in for a proposer, to note that it was asked, or to silence it."""

    proposer: Proposer
    on: bool
    asked: bool = False

    def propose(self, pair: object, brief: Brief) -> list[Proposal]:
        self.asked = True
        return self.proposer.propose(pair, brief) if self.on else []


def outcome(pair: Pair, without: Place | None = None) -> tuple[bool, bool, list[Place]]:
    """Whether the pose is right, whether it is called ok, and which proposers were asked."""
    switches: list[tuple[Place, Switch]] = []

    def switched(dim: int, number: int, proposer: Proposer) -> Switch:
        place = dim, number, type(proposer).__name__
        switches.append((place, Switch(proposer, place != without)))
        return switches[-1][1]

    table = {
        dim: tuple(
            tuple(switched(dim, number, each) for each in plan)
            for number, plan in enumerate(plans, 1)
        )
        for dim, plans in ROUNDS.items()
    }
    with patch.dict(ROUNDS, table):
        result = regot.align(pair.source, pair.target)
    gaps = move(pair.source, result.transform) - move(pair.source, pair.truth)
    right = bool(np.nanmean((gaps**2).sum(axis=1)) <= pair.tolerance**2)
    return right, result.verdict == "ok", sorted({place for place, each in switches if each.asked})


def effects(pair: Pair) -> tuple[bool, dict[Place, Counter]]:
    """Whether the whole search is right, and what changes without each proposer that it asked."""
    right, ok, asked = outcome(pair)
    found = {}
    for place in asked:
        still_right, still_ok, _ = outcome(pair, place)
        changes = (
            True,
            right and not still_right,
            still_right and not right,
            right and ok and not (still_right and still_ok),
            still_ok and not still_right and not (ok and not right),
        )
        found[place] = Counter(dict(zip(COLUMNS, map(int, changes), strict=True)))
    return right, found


def shapes(folder: Path, seed: int) -> Iterator[Pair]:
    for shape, (points, noise), overlap in product(find_shapes(folder), SAMPLINGS, OVERLAPS):
        setting = Setting(points=points, rotation=20, noise=noise, overlap=overlap, outliers=0.0)
        posed = Trial(shape, 0, setting, seed, None, False).problem()
        source, target = posed.source.points, posed.target.points
        yield Pair(shape.name, source, target, posed.truth, 0.1 * radius(source))


def displaced(pair: Pair, rng: np.random.Generator) -> Pair:
    dim = pair.source.shape[1]
    turn = special_ortho_group.rvs(dim, random_state=rng)
    pose = compose(turn, rng.normal(0, radius(pair.source), dim))
    return pair._replace(source=move(pair.source, pose), truth=pair.truth @ invert(pose))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", nargs="*", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every nth pair of each file")
    parser.add_argument("--scenes", type=int, default=3, help="of each simulated kind")
    parser.add_argument("--shapes", type=Path, default=SHAPES, help="a folder of meshes or clouds")
    parser.add_argument("--workers", type=int, help="processes; by default, one for each core")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    pairs = [pair for file in options.pairs for pair in list(listed(file))[:: options.every]]
    pairs += [*simulated(options.scenes, rng), *shapes(options.shapes, options.seed)]
    pairs += [displaced(pair, rng) for pair in pairs]
    totals: dict[Place, Counter] = defaultdict(Counter)
    found = 0
    with ProcessPoolExecutor(options.workers, None, regot.set_threads, (1,)) as pool:
        for right, changes in pool.map(effects, pairs):
            found += right
            for place, change in changes.items():
                totals[place].update(change)
    print(f"The whole search is right in {found} of {len(pairs)} trials.\n")
    print(f"| Data | Round | Proposer | {' | '.join(COLUMNS)} |")
    print("|---|--:|---|" + "--:|" * len(COLUMNS))
    for (dim, number, name), counts in sorted(totals.items()):
        cells = " | ".join(str(counts[column]) for column in COLUMNS)
        print(f"| {dim}-D | {number} | `{name}` | {cells} |")


if __name__ == "__main__":
    main()
