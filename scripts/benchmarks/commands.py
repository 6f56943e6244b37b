"""Whole processes, from start to exit, beside the scripts that an Open3D user would write."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks.measure import Row
from simulate import scan_pair

import regot
from regot.geometry.poses import move
from regot.io.parts import write_parts

REGOT = sys.executable, "-m", "regot"
OPEN3D = sys.executable, "-P", Path(__file__).with_name("open3d_script.py")
SIZES = {500: 0.3, 50_000: 0.15, 5_000_000: 0.15}  # Points, and the voxel that Open3D is given.
CAP, COPIES = 10**9, 10  # Bytes of memory; and how many times the largest pair makes a larger file.

# A child's peak memory starts from its parent's, so a small process stands between.
WATCH = """
import os, resource, subprocess, sys, time
if cap := int(os.environ.get("MEMORY_CAP", 0)):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status not in (0, 3))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def run(*command: object, repeats: int, **env: str) -> Run:
    """The quickest of `repeats` runs. One that takes over five seconds is not repeated."""
    runs: list[Run] = []
    while len(runs) < repeats and not (runs and runs[-1].seconds > 5):
        watched = [sys.executable, "-c", WATCH, *map(str, command)]
        output = subprocess.check_output(watched, env=os.environ | env, text=True)
        printed, seconds, peak = f"- {output}".rsplit(maxsplit=2)
        per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
        runs.append(Run(float(seconds), int(peak) / per_megabyte, printed[2:]))
    return min(runs)


def rows(quick: bool) -> Iterator[Row]:
    repeats = 1 if quick else 3
    compileall.compile_dir(Path(regot.__file__).parent, quiet=1)  # As pip has done for the peer.
    yield Row("`regot --help`", "", run(*REGOT, "--help", repeats=repeats).seconds)
    yield Row(
        "`import regot`", "", run(sys.executable, "-c", "import regot", repeats=repeats).seconds
    )
    with tempfile.TemporaryDirectory() as name:
        for points in [50_000] if quick else SIZES:
            yield from _commands(Path(name), points, repeats, cold=points == 50_000 and not quick)
        if not quick:
            yield from _capped(Path(name))


def _commands(folder: Path, points: int, repeats: int, cold: bool) -> Iterator[Row]:
    source, target, truth = scan_pair(0, "room", points, apart=0.3)
    pair, matrix, moved = (folder / "a.ply", folder / "b.ply"), folder / "t.txt", folder / "out.ply"
    regot.write(pair[0], source)
    regot.write(pair[1], target)
    np.savetxt(matrix, truth)
    size, voxel = f"{points:,}", SIZES[points]
    regot.align(
        source[:: points // 50_000 or 1], target[:: points // 50_000 or 1]
    ).to_dict()  # Compiles.

    jobs = {
        "align": ([*pair, "--json"], [*pair, voxel], "FPFH, RANSAC, ICP"),
        "evaluate": ([*pair, "--transform", matrix], [*pair, matrix, voxel / 2], "no verdict"),
        "apply": ([matrix, pair[0], "-o", moved], [matrix, pair[0], moved], "read, move, write"),
        "info": ([pair[0]], [pair[0]], "no spacing"),
    }
    for job, (ours, theirs, work) in jobs.items():
        own, peer = (
            run(*REGOT, job, *ours, repeats=repeats),
            run(*OPEN3D, job, *theirs, repeats=repeats),
        )
        note = f"{own.megabytes:.0f} MB against {peer.megabytes:.0f}"
        if job == "align":
            errors = (_millimetres(done, source, truth) for done in (own, peer))
            note += "; error {:.1f} mm against {:.1f}".format(*errors)
        yield Row(
            f"`regot {job}`", size, own.seconds, f"Open3D script ({work})", peer.seconds, note
        )

    for option, file in (("--report", folder / "page.html"), ("--screenshot", folder / "shot.png")):
        done = run(*REGOT, "align", *pair, option, file, repeats=repeats)
        note = f"{done.megabytes:.0f} MB; a file of {file.stat().st_size / 1e6:.1f} MB"
        yield Row(f"`regot align {option}`", size, done.seconds, note=note)
    if cold:
        done = run(*REGOT, "align", *pair, repeats=1, NUMBA_CACHE_DIR=str(folder / "cache"))
        yield Row("`regot align`, the first run", size, done.seconds, note="compiles the kernels")


def _capped(folder: Path) -> Iterator[Row]:
    """The last pair, its source copied until the file is larger than the memory allowed."""
    source, matrix = regot.read(folder / "a.ply").points, folder / "t.txt"

    def copies() -> Iterator[regot.Cloud]:
        for seed in range(COPIES):
            noise = np.random.default_rng(seed).uniform(-0.002, 0.002, source.shape)
            yield regot.Cloud((source + noise).round(4))

    for suffix in (".ply", ".las"):
        large, moved = folder / f"large{suffix}", folder / f"moved{suffix}"
        write_parts(large, copies)
        jobs = {"apply": [matrix, large], "align": [large, folder / "b.ply", "--json"]}
        for job, arguments in jobs.items():
            done = run(*REGOT, job, *arguments, "-o", moved, repeats=1, MEMORY_CAP=str(CAP))
            note = f"{done.megabytes:.0f} MB, under a cap of {CAP / 1e9:g} GB"
            note += f"; a file of {large.stat().st_size / 1e9:.1f} GB"
            if job == "align":
                note += f"; error {_millimetres(done, source, np.loadtxt(matrix)):.1f} mm"
            size = f"{COPIES * len(source):,}"
            yield Row(f"`regot {job} -o`, {suffix}", size, done.seconds, note=note)
            moved.unlink()
        large.unlink()


def _millimetres(done: Run, source: np.ndarray, truth: np.ndarray) -> float:
    gaps = move(source, np.array(json.loads(done.printed)["transform"])) - move(source, truth)
    return 1000 * float(np.sqrt((gaps**2).sum(axis=1).mean()))
