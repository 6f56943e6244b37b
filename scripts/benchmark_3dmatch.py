"""Registration recall of `align`, with no options, on 3DMatch and 3DLoMatch.

    python scripts/benchmark_3dmatch.py FRAGMENTS [TRUTHS ...] [--every N] [--workers N]

FRAGMENTS holds SCENE/cloud_bin_N.ply. Each of TRUTHS is one benchmark, and holds gt.log and gt.info
in SCENE/ or SCENE-evaluation/; by default they are looked for in FRAGMENTS.

The rule is the benchmark's own: consecutive fragments are left out, and a pair is registered if its
RMSE over the shared surface, as estimated from gt.info, is at most 0.2 m.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import regot

MOST_RMSE = 0.2


class Case(NamedTuple):
    source: Path
    target: Path
    truth: np.ndarray
    information: np.ndarray


def read_blocks(file: Path, side: int) -> dict[tuple[int, int], np.ndarray]:
    """Each block is two fragments' numbers, the count of fragments, and a square matrix."""
    try:
        blocks = np.array(file.read_text("utf-8-sig").split(), float).reshape(-1, 3 + side**2)
    except ValueError:
        raise regot.RegotError(
            f"{file}: is not made of three numbers and a {side}×{side} matrix for each pair"
        ) from None
    return {(int(block[0]), int(block[1])): block[3:].reshape(side, side) for block in blocks}


def read_scenes(fragments: Path, truths: Path) -> dict[str, list[Case]]:
    scenes = {}
    for log in sorted(truths.glob("*/gt.log")):
        scene, info = log.parent.name.removesuffix("-evaluation"), log.with_suffix(".info")
        information, cases = read_blocks(info, 6), []
        for (i, j), truth in read_blocks(log, 4).items():
            if j - i <= 1:
                continue
            if (i, j) not in information:
                raise regot.RegotError(f"{info}: lacks the pair {i} {j}, which gt.log has")
            # A truth takes the second fragment to the first.
            files = [fragments / scene / f"cloud_bin_{number}.ply" for number in (j, i)]
            if missing := [file for file in files if not file.is_file()]:
                raise regot.RegotError(f"{missing[0]}: no such file, though {log} names it")
            cases.append(Case(*files, truth, information[i, j]))
        if cases:
            scenes[scene] = cases
    if not scenes:
        raise regot.RegotError(f"{truths}: no SCENE/gt.log in it has a pair that counts")
    return scenes


def rmse(case: Case, transform: np.ndarray) -> float:
    """Choi, Zhou and Koltun's estimate, from the shift and the vector part of the quaternion."""
    off = np.linalg.solve(case.truth, transform)
    motion = np.append(off[:3, 3], Rotation.from_matrix(off[:3, :3]).as_quat(canonical=True)[:3])
    return max(motion @ case.information @ motion / case.information[0, 0], 0) ** 0.5


def outcome(case: Case) -> tuple[bool, bool]:
    """Whether the pair is registered, and whether it is called ok."""
    result = regot.align(case.source, case.target)
    return rmse(case, result.transform) <= MOST_RMSE, result.verdict == "ok"


def print_table(name: str, outcomes: dict[str, list[tuple[bool, bool]]]) -> None:
    print(f"| {name} | Pairs | Registered | Of those, `ok` | Not registered, and `ok` |")
    print("|---|--:|--:|--:|--:|")
    everything = [each for scene in outcomes.values() for each in scene]
    for label, rows in [*outcomes.items(), ("All pairs", everything)]:
        right, ok = np.array(rows).T
        trusted = f"{ok[right].mean():.1%}" if right.any() else ""
        print(f"| {label} | {len(rows)} | {right.mean():.1%} | {trusted} | {ok[~right].sum()} |")
    mean = np.mean([np.mean(rows, axis=0)[0] for rows in outcomes.values()])
    print(f"| Mean over scenes | | {mean:.1%} | | |\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("fragments", type=Path)
    parser.add_argument("truths", type=Path, nargs="*")
    parser.add_argument("--every", type=int, default=1, help="take every nth pair of each scene")
    parser.add_argument("--workers", type=int, help="processes; by default, one for each core")
    options = parser.parse_args()
    if options.every < 1 or (options.workers is not None and options.workers < 1):
        parser.error("--every and --workers take a count of 1 or more")
    try:
        folders = options.truths or [options.fragments]
        benchmarks = [(folder, read_scenes(options.fragments, folder)) for folder in folders]
        with ProcessPoolExecutor(options.workers, None, regot.set_threads, (1,)) as pool:
            for folder, scenes in benchmarks:
                outcomes = {
                    scene: list(pool.map(outcome, cases[:: options.every]))
                    for scene, cases in scenes.items()
                }
                print_table(folder.resolve().name, outcomes)
    except (regot.RegotError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
