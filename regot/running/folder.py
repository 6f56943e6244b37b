"""The files of an output folder, in which a user's names stay text."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from regot.errors import RegotError
from regot.io.sheets import write_sheet
from regot.running.jobs import Record

RESULTS = "results.csv"
REPORT = "report.html"
TRANSFORMS = "transforms"
CLOUDS = "clouds"

# Lower case only, since many disks ignore case; and none of Windows's device names.
_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,99}")


def file_stem(name: str) -> str:
    """A file name for `name` and no other. Stored folders rely on it, so it never changes."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")[:60] or "pair"
    return f"{readable}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def as_text(name: str) -> str:
    """`name`, with the bytes that were not UTF-8 spelled out, so that it can be written."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def write_results(folder: Path, columns: Sequence[str], rows: Iterable[Record]) -> None:
    write_sheet(folder / RESULTS, columns, ([row.get(key) for key in columns] for row in rows))


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RegotError(
            f"{path}: cannot be made a folder ({error.strerror}); write somewhere else"
        ) from None


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise RegotError(
            f"{path}: cannot be replaced ({error.strerror}); write somewhere else"
        ) from None


def protect(folder: Path, inputs: Iterable[str], names: Iterable[str] = ()) -> None:
    """Refuse an input that stands where a run in `folder` writes, for the pairs `names`."""
    root = os.path.realpath(folder)
    tables = {os.path.join(root, name) for name in (RESULTS, REPORT)}
    shelves = {os.path.realpath(folder / name) for name in (TRANSFORMS, CLOUDS)}
    at_risk, clash = {}, None
    for path in inputs:
        real = os.path.realpath(path)
        parent, file = os.path.split(real)
        if real in tables:
            clash = path
        elif parent in shelves:
            at_risk[os.path.splitext(file)[0].lower()] = path
    for name in names if at_risk else ():
        clash = at_risk.get(file_stem(name).lower(), clash)
    if clash:
        raise RegotError(f"{clash}: is an input, and would be overwritten; give another folder")
