"""`merge` on simulated stations along a car park: how its time grows, and what it places wrongly.

From scripts/: python -m benchmarks.merging 30 100 300
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from simulate import BOX, KINDS, Scene, Solid, pose, rotation, scan

import regot

BAY, WIDTH, HEIGHT = 5.0, 16.0, 3.0
SCANNER = replace(KINDS["room"], azimuth=179.9, reach=15)
TOLERANCE = 0.2  # Metres, between neighbouring stations.


def car_park(count: int, taken: float, seed: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A station in each bay, and its pose. Only the cars, in a share `taken`, tell bays apart."""
    rng, length = np.random.default_rng(seed), BAY * (count + 1)
    hall = Solid(BOX, [length / 2, 0, HEIGHT / 2], [length / 2, WIDTH / 2, HEIGHT / 2])
    things = []
    for x in np.arange(BAY / 2, length, BAY):
        for side in (-1, 1):
            things.append(Solid(BOX, [x, 3 * side, HEIGHT / 2], [0.3, 0.3, HEIGHT / 2]))
            if rng.random() < taken:
                half = rng.uniform([0.8, 1.7, 0.6], [1.0, 2.2, 1.0])
                place = [x + rng.uniform(1.5, 3.5), 5.4 * side, half[2]]
                things.append(Solid(BOX, place, half, rng.normal(0, 0.1)))
    clouds, poses = [], []
    for index in range(count):
        place = np.array([BAY * (index + 1), 0, 1.5]) + rng.uniform(-1, 1, 3) * [1.5, 1.5, 0.1]
        near = [each for each in things if abs(each.centre[0] - place[0]) < SCANNER.reach + BAY]
        poses.append(pose(rotation(rng.uniform(0, 2 * np.pi)), place))
        clouds.append(scan(Scene("room", [hall, *near]), poses[-1], 30_000, 0.004, rng, SCANNER))
    return clouds, poses


def wrong_links(result: regot.Merged, truths: np.ndarray) -> int:
    """Of those that were used, in any group."""
    count = 0
    for link in (each for each in result.links if each.used):
        found, true = (
            np.linalg.solve(each[link.target], each[link.source]) for each in (result.poses, truths)
        )
        count += np.abs(found - true).max() > TOLERANCE
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+", help="of stations")
    parser.add_argument("--taken", type=float, default=0.8, help="the share of bays with a car")
    parser.add_argument("--shuffle", action="store_true", help="give them in a random order")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    regot.merge(car_park(2, 1, 0)[0])  # Loads the kernels.
    print("| Stations | Placed | Groups | Links used | Wrong | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for count in args.counts:
        clouds, truths = map(np.array, car_park(count, args.taken, args.seed))
        order = np.random.default_rng(args.seed).permutation(count) if args.shuffle else slice(None)
        wall, cpu = time.perf_counter(), time.process_time()
        result = regot.merge(clouds[order])
        times = f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"
        links = sum(link.used for link in result.links), wrong_links(result, truths[order])
        cells = count, result.placed.sum(), result.groups.max() + 1, *links, *times
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
