"""`batch` and `compare`: the runner's own cost and memory, and each beside a plain loop.

For its own cost, a whole `batch` runs in a fresh process with `align` swapped for a job that
returns at once. The pairs file, the journal, the transform files, results.csv and the report are
all real. `python -m benchmarks.workflows PAIRS [WORKERS]`, from scripts/, runs one such batch.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from benchmarks.measure import Row, timed
from simulate import scan_pair

import regot
from regot.running import recent
from regot.running.jobs import Record
from regot.workflows import batching
from regot.workflows.trials import Setting, Shape, Trial

SHAPE = Path(__file__).resolve().parents[2] / "data/shapes/horn.obj"


class Idle(batching._Align):
    def perform(self) -> Record:
        return dict.fromkeys((*batching.FIGURES, "seconds"), 0.5) | {
            "verdict": "ok",
            "reason": "Nothing was done.",
            "transform": np.random.default_rng(0).random((4, 4)).tolist(),
            "transform_file": self._file("transforms", ".txt"),
        }


def idle_batch(count: int, workers: int | None) -> dict[str, float]:
    """Seconds for `count` idle pairs, seconds to find them all done, and the peak in MB."""
    batching._Align = Idle
    process, peak = psutil.Process(), 0

    def watch(done: int, total: int) -> None:
        nonlocal peak
        if done % 100 == 0:
            peak = max(peak, process.memory_info().rss)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index in range(count + 1):
            (folder / f"{index}.ply").touch()
        rows = "".join(f"{index + 1}.ply,{index}.ply\n" for index in range(count))
        (pairs := folder / "pairs.csv").write_text(f"source,target\n{rows}")
        seconds = []
        for reused in (0, count):
            start = time.perf_counter()
            summary = regot.batch(pairs, folder / "out", workers=workers, progress=watch)
            seconds.append(time.perf_counter() - start)
            assert summary.all_ok and summary.reused == reused
    return {"first": seconds[0], "again": seconds[1], "megabytes": peak / 1e6}


def in_a_fresh_process(*arguments: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.workflows", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


def own_cost(count: int, *workers: int) -> Iterator[Row]:
    few, many = (in_a_fresh_process(pairs, *workers) for pairs in (count // 10, count))
    where = f"{workers[0]} local workers" if workers else "one process"
    note = (
        f"{1e3 * many['first'] / count:.2f} ms a pair; {many['megabytes']:.0f} MB, "
        f"against {few['megabytes']:.0f} MB at {count // 10:,} pairs"
    )
    yield Row(f"`batch`, the runner alone, {where}", f"{count:,} pairs", many["first"], note=note)
    if not workers:
        yield Row("`batch` again, with nothing left to do", f"{count:,} pairs", many["again"])


def batch_beside_a_loop(folder: Path, count: int, points: int) -> Iterator[Row]:
    source, target, _ = scan_pair(0, "room", points)
    regot.write(folder / "map.ply", target)
    sources = [folder / f"{index}.ply" for index in range(count)]
    for index, path in enumerate(sources):
        regot.write(path, source + 0.01 * index)
    rows = "".join(f"{path.name},map.ply\n" for path in sources)
    (pairs := folder / "pairs.csv").write_text(f"source,target\n{rows}")
    outputs = (folder / f"batch{index}" for index in itertools.count())

    def loop(paths: list[Path]) -> None:
        for path in paths:
            result = regot.align(path, folder / "map.ply")
            np.savetxt(path.with_suffix(".txt"), result.transform)
            _ = [getattr(result, name) for name in batching.FIGURES], batching._pose_record(result)

    loop(sources[:1])
    plain, size = timed(lambda: loop(sources))[1], f"{count} pairs of {points:,} points, one target"
    for job, workers in (("`batch`", None), ("`batch --workers 2`", 2)):
        summary, seconds = timed(lambda n=workers: regot.batch(pairs, next(outputs), workers=n))
        note = f"{summary.verdicts['ok']} ok" + "; with the cluster's start" * bool(workers)
        yield Row(job, size, seconds, "a loop over `align`", plain, note)


def compare_beside_a_loop(folder: Path, trials: int, points: int) -> Row:
    matchers, setting = regot.matchers.NAMES, Setting(points, "any", 0, 1, 0)
    runs = [*itertools.product((regot.icp, regot.align), matchers), (regot.align, "auto")]
    outputs = (folder / f"compare{index}" for index in itertools.count())

    def loop(count: int) -> None:
        for number in range(count):
            problem = Trial(
                Shape(SHAPE.name, str(SHAPE)), number, setting, 0, None, False
            ).problem()
            for register, matcher in runs:
                source, target = problem.source.points, problem.target.points
                result = register(source, target, matcher=matcher, seed=number)
                _ = result.verdict, result.sinkhorn_divergence
        recent.forget()

    regot.compare(SHAPE, next(outputs), trials=1, points=points)
    seconds = timed(lambda: regot.compare(SHAPE, next(outputs), trials=trials, points=points))[1]
    size, plain = f"{trials * len(runs)} runs of {points:,} points", timed(lambda: loop(trials))[1]
    note = "with its report"
    return Row("`compare`", size, seconds, "a loop over `icp` and `align`", plain, note)


def rows(quick: bool) -> Iterator[Row]:
    yield from own_cost(1000 if quick else 10_000)
    if not quick:
        yield from own_cost(10_000, 2)
    with tempfile.TemporaryDirectory() as name:
        yield from batch_beside_a_loop(Path(name), *((4, 5000) if quick else (100, 50_000)))
        yield compare_beside_a_loop(Path(name), *((1, 200) if quick else (4, 2000)))


if __name__ == "__main__":
    print(json.dumps(idle_batch(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)))
