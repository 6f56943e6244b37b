"""What `merge` is given, as scans that can be read again one at a time."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from regot import io
from regot.errors import RegotError
from regot.geometry.cloud import Cloud
from regot.measure.sample import sample_of

Columns = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Source:
    """A scan's name, and the file that holds it or else the scan itself."""

    name: str
    held: Cloud | Path
    columns: Columns = None

    def read(self) -> Cloud:
        return self.held if isinstance(self.held, Cloud) else io.read(self.held, self.columns)

    def sample(self) -> Cloud:
        """Enough to register it by: a large file is not loaded whole."""
        return self.held if isinstance(self.held, Cloud) else sample_of(self.held, self.columns)


def files_in(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The paths, with each folder replaced by its clouds, in the order that a person counts."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        found = [p for p in path.iterdir() if p.suffix.lower() in io.EXTENSIONS and p.is_file()]
        if not (found := [each for each in found if not each.name.startswith(".")]):
            raise RegotError(f"{path}: holds no cloud that regot reads; give a folder of scans")
        files += sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(30), p.name))
    return files


def sources_of(scans: Any, columns: Columns) -> list[Source]:
    if isinstance(scans, str | os.PathLike | Cloud):
        scans = [scans]
    if not isinstance(scans, Iterable) or (isinstance(scans, np.ndarray) and scans.ndim < 3):
        raise RegotError("scans: are not a list of clouds; give two or more, or a folder")
    given = [
        each
        for scan in scans
        for each in (files_in([scan]) if isinstance(scan, str | os.PathLike) else [scan])
    ]
    paths = [each for each in given if isinstance(each, Path)]
    named = dict(zip(paths, io.columns_for(paths, columns), strict=True))
    sources = []
    for index, each in enumerate(given):
        if isinstance(each, Path):
            sources.append(Source(str(each), each, named[each]))
        else:
            cloud = io.as_cloud(each, f"scan {index}")
            sources.append(Source(f"scan {index}" if cloud.name == "cloud" else cloud.name, cloud))
    if len(sources) == 1:
        sources = _stations_of(sources[0])
    if len(sources) < 2:
        raise RegotError(
            "scans: there are fewer than two; give more, a folder, or an E57 or PTX of many"
        )
    return sources


def _stations_of(source: Source) -> list[Source]:
    whole, start, sources = source.read(), 0, []
    for number, station in enumerate(whole.stations, 1):
        name, part = f"{source.name} #{number}", whole[start : start + station.count]
        sources.append(Source(name, replace(part, name=name, stations=(station,))))
        start += station.count
    return sources
