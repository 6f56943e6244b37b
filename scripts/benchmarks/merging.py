"""`regot merge` on simulated sites: how its time and memory grow, and what it places wrongly.

From scripts/: python -m benchmarks.merging 30 100 300
               python -m benchmarks.merging 12 --site "car park" --shuffle --seed 1
               python -m benchmarks.merging 4 12 --points 5000000 --write
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from benchmarks.commands import REGOT, run
from sites import SITES

import regot

TOLERANCE = 0.2  # Metres, between two linked scans.


def wrong_links(result: dict, truths: np.ndarray) -> int:
    """Of those that were used, in any group."""
    count, poses = 0, np.array(result["poses"])
    for link in (each for each in result["links"] if each["used"]):
        found, true = (
            np.linalg.solve(each[link["target"]], each[link["source"]]) for each in (poses, truths)
        )
        count += np.abs(found - true).max() > TOLERANCE
    return count


def measured(args: argparse.Namespace, count: int, folder: Path) -> list[object]:
    clouds, truths = SITES[args.site](count, args.seed, *[args.points] * bool(args.points))
    order = np.random.default_rng(args.seed).permutation(count) if args.shuffle else range(count)
    files = [folder / f"{place}.{'ply' if len(truths[0]) == 4 else 'npy'}" for place in order]
    for file, index in zip(files, order, strict=True):
        regot.write(file, clouds[index])
    del clouds
    options = ["--sequence"] * ("walk" in args.site) + ["-o", folder / "all.ply"] * args.write
    done = run(*REGOT, "merge", *files, "--json", *options, repeats=1)
    result = json.loads(done.printed)
    used = sum(link["used"] for link in result["links"])
    links = used, wrong_links(result, np.array(truths)[order])
    costs = f"{done.seconds:.1f}", f"{done.megabytes:.0f}"
    return [count, sum(result["placed"]), max(result["groups"]) + 1, *links, *costs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+", help="of scans")
    parser.add_argument("--site", choices=SITES, default="warehouse")
    parser.add_argument("--points", type=int, help="of each scan")
    parser.add_argument("--shuffle", action="store_true", help="give them in a random order")
    parser.add_argument("--write", action="store_true", help="also write the merged cloud")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("| Scans | Placed | Groups | Links used | Wrong | Seconds | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            print("|", " | ".join(map(str, measured(args, count, Path(folder)))), "|", flush=True)


if __name__ == "__main__":
    main()
