"""Count the poses that each matcher gets right, bare and through `align`, as the overlap falls.

    python scripts/compare_matchers.py SHAPES PAIRS.csv [--trials N] [--workers N]

The trials are those of `regot compare`. This adds two baselines that have no name on the command
line, and leaves out the verdicts and the times.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import ot

import regot
from regot.matchers import Exact, Solver
from regot.workflows.accuracy import against_truth
from regot.workflows.pairs import read_pairs
from regot.workflows.trials import ANY, GIVEN, Setting, Trial, find_shapes

POINTS, ITERATIONS = 800, 60
UNBALANCED = Solver(ot.unbalanced.sinkhorn_unbalanced, reg=0.005, reg_m=0.01, numItermax=10)
NAMED = {f"`{name}`": {"matcher": name} for name in regot.matchers.NAMES}
OTHERS = {
    '`Exact(mass="auto")`': {"matcher": Exact(mass="auto")},
    "POT's unbalanced Sinkhorn": {"matcher": UNBALANCED},
}
BARE = NAMED | OTHERS | {"`nn`, `trim=0.3`": {"trim": 0.3}}
ALIGNED = NAMED | {"`auto`": {}}


def rights(trial: Trial, bare: bool) -> list[bool]:
    posed = trial.problem()
    if bare:
        sides = trial.thinned(posed)
        results = [regot.icp(*sides, max_iterations=ITERATIONS, **each) for each in BARE.values()]
    else:
        results = [regot.align(*posed[:2], **each) for each in ALIGNED.values()]
    return [
        against_truth(posed.source.points, each.transform, posed.truth, posed.tolerance)["right"]
        for each in results
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", type=Path)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--trials", type=int, default=2, help="of each shape")
    parser.add_argument("--workers", type=int, help="processes; by default, one for each core")
    options = parser.parse_args()

    def of_shapes(rotation: float | str, overlap: float) -> list[Trial]:
        setting = Setting(POINTS, rotation, 0.0, overlap, 0.0)
        cases = product(find_shapes(options.shapes), range(options.trials))
        return [Trial(shape, number, setting, 0, None, False) for shape, number in cases]

    def of_pairs(rotation: float | str) -> list[Trial]:
        setting, pairs = Setting(POINTS, rotation, 0.0, 1.0, 0.0), read_pairs(options.pairs)
        return [Trial(pair, 0, setting, 0, None, False) for pair in pairs]

    whole = {"Whole shapes, any turn": of_shapes(ANY, 1.0)}
    near = {"70% overlap, 30° off": of_shapes(30, 0.7), "Real scans, 10° off": of_pairs(10)}
    far = {"70% overlap, any turn": of_shapes(ANY, 0.7), "Real scans, as recorded": of_pairs(GIVEN)}
    tables = ("`icp`", True, BARE, whole | near), ("`align`", False, ALIGNED, whole | far)
    with ProcessPoolExecutor(options.workers, None, regot.set_threads, (1,)) as pool:
        for title, bare, entrants, columns in tables:
            found = [list(pool.map(rights, each, [bare] * len(each))) for each in columns.values()]
            headings = (f"{name}, of {len(trials)}" for name, trials in columns.items())
            print(f"| {title} | {' | '.join(headings)} |\n|---|" + "--:|" * len(columns))
            for index, label in enumerate(entrants):
                counts = (str(sum(row[index] for row in column)) for column in found)
                print(f"| {label} | {' | '.join(counts)} |")
            print(flush=True)


if __name__ == "__main__":
    main()
