"""Time regot beside its peers, and make the tables in docs/benchmarks.md.

pip install '.[bench]'
python scripts/benchmark.py [AREA...] [--quick | --write]

Every row is printed. The page gets the headline rows, and any in which regot is the slower.
"""

import argparse
import platform
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import Row

from regot.compute.threads import cores

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"
# For each area, the jobs and sizes of its headline rows.
AREAS = {
    "registration": r"`icp`, (point|plane|gicp): (2|50),000|`align`, (room|street|object): .*"
    r"|`align`, [23]-D: (500|5,000,000)",
    "colour": r".*floor: 100,000",
    "commands": r"`regot align`: 5\d?,000.*|`regot apply`: 5,000,000|.*first run.*|.* -o`, .las.*",
    "deviations": r".*: 5,000,000",
    "transport": r"exact(, 3-D surface|-OT ICP.*): (3|150),000 .*|Sinkhorn.*surface: 2,000 .*",
    "papers": r"min-SWGG: 50,000 in 3-D|HD-Gaussian.*: 100 in 600-D",
    "formats": r"read \.(ply|csv|laz|e57): 2,000,000 .*",
    "workflows": r"`batch`(, the runner alone, one process)?: .*",
}
LEVEL = 0.95  # A ratio above this prints as 1.0, or more.
PEERS = "numpy", "numba", "small-gicp", "kiss-matcher", "pot", "laspy", "pye57", "py4dgeo"
HEADER = "| Job | Size | regot | Peer | Its time | Ratio | Note |\n|---|---|--:|---|--:|--:|---|"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def line(row: Row) -> str:
    ratio = f"{row.peer_seconds / row.seconds:.1f}×" if row.peer_seconds else ""
    times = duration(row.seconds), row.peer, duration(row.peer_seconds), ratio
    return f"| {' | '.join([row.job, row.size, *times, row.note])} |"


def is_published(row: Row, area: str) -> bool:
    slower = row.peer_seconds is not None and row.peer_seconds < LEVEL * row.seconds
    return slower or bool(re.fullmatch(AREAS[area], f"{row.job}: {row.size}"))


def machine() -> str:
    from regot.compute.libraries import open3d

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return (
        f"{cores()} cores of an {named[1] if named else platform.machine()}, {platform.system()}, "
        f"Python {platform.python_version()}, Open3D {open3d().__version__}, {versions}."
    )


def put(name: str, text: str) -> None:
    """Replace what stands between the page's two markers for `name`."""
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(block.sub(lambda _: text + "\n", PAGE.read_text("utf-8"), 1), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "areas", nargs="*", metavar="AREA", help=f"of {', '.join(AREAS)}; all by default"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="a few small cases")
    mode.add_argument("--write", action="store_true", help="put the tables in the docs")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"no area is called {unknown.pop()}")
    for area in options.areas or AREAS:
        print(HEADER)
        lines = [HEADER]
        for row in import_module(f"benchmarks.{area}").rows(options.quick):
            print(line(row), flush=True)
            if is_published(row, area):
                lines.append(line(row))
        if options.write:
            put(area, "\n".join(lines))
            put("machine", machine())


if __name__ == "__main__":
    main()
