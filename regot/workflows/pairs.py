"""The pairs file: a table of sources and targets, as a spreadsheet or a script saves it."""

import csv
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TextIO

from regot.errors import RegotError
from regot.io.files import FilePath, FormatError, reading
from regot.io.text import open_text
from regot.running.folder import as_text

FILES = ("source", "target", "init", "truth", "picks")
PAIR_COLUMNS = ("name", *FILES, "tolerance")
DELIMITERS = ",;\t| "
HEADER_LINES = 100  # How far down the header may be; a cloud given by mistake stays unread.


@dataclass(frozen=True, slots=True)
class Pair:
    """One row. Paths are as written, and "" where the row gives none."""

    folder: str
    name: str = ""
    source: str = ""
    target: str = ""
    init: str = ""
    truth: str = ""
    picks: str = ""
    tolerance: float | None = None
    fault: str = ""  # Why this row cannot run. It costs no other row.

    def path(self, column: str) -> str:
        """The absolute path in `column`, or ""."""
        cell = getattr(self, column)
        return cell and os.path.join(self.folder, os.path.expanduser(cell.replace("\\", "/")))

    def paths(self) -> list[str]:
        return [path for column in FILES if (path := self.path(column))]

    def settings(self) -> list:
        return [[bool(getattr(self, column)) for column in FILES], self.tolerance, self.fault]

    def check(self) -> None:
        if self.fault:
            raise RegotError(self.fault)


def read_pairs(path: FilePath, needs: tuple[str, ...] = ("source", "target")) -> list[Pair]:
    """The rows of a pairs file, each with a name of its own."""
    with reading(path) as file, open_text(file) as stream:
        folder = str(file.absolute().parent)
        above, delimiter, header = _header(stream)
        if missing := [column for column in needs if column not in header]:
            raise FormatError(f"has no {missing[0]} column", "add one, with a file for each pair")
        pairs: list[Pair] = []
        lines: dict[str, int] = {}  # Of each name.
        for line, cells in _rows(stream, delimiter, above):
            if _labels(cells) == header:  # Files joined end to end repeat it.
                continue
            pair = _pair(folder, header, cells, delimiter, needs)
            if pair.fault:
                pair = replace(pair, fault=f"{file}: line {line} {pair.fault}")
            if pair.name and lines.setdefault(pair.name, line) != line:
                raise FormatError(
                    f"lines {lines[pair.name]} and {line} are both named {pair.name!r}",
                    "give each pair a name of its own",
                )
            pairs.append(pair)
        if not pairs:
            raise FormatError("lists no pairs", "add a row for each under the header")
    _name_the_rest(pairs, set(lines))
    return pairs


def _labels(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("#\ufeff ").lower() for cell in cells]


def _header(stream: TextIO) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter that makes it one, and its labels."""
    for line, text in zip(range(1, HEADER_LINES + 1), stream, strict=False):
        for delimiter in DELIMITERS:
            cells = [cell.strip().strip('"') for cell in text.split(delimiter)]
            header = _labels([cell for cell in cells if cell or delimiter != " "])
            if delimiter == " " and not set(header) <= set(PAIR_COLUMNS):
                continue  # A title may speak of a source and a target.
            if {"source", "target"} <= set(header):
                if twice := [column for column in PAIR_COLUMNS if header.count(column) > 1]:
                    raise FormatError(f"has two {twice[0]} columns", "keep one")
                return line, delimiter, header
    raise FormatError(
        "has no header that names a source and a target column",
        "save it as UTF-8 CSV that begins: name,source,target",
    )


def _rows(stream: TextIO, delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[1:]) or (any(cells) and not cells[0].startswith("#")):
                yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise FormatError(f"line {line} is not CSV ({error})", "check its quotes") from None


def _pair(
    folder: str, header: list[str], cells: list[str], delimiter: str, needs: tuple[str, ...]
) -> Pair:
    row = dict(zip(header, cells, strict=False))
    # Thousands of rows may name one target.
    files = {column: sys.intern(row.get(column, "")) for column in FILES}
    if files["init"].lower() == "auto":
        files["init"] = ""
    tolerance, fault = None, ""
    if any(cells[len(header) :]):
        fault = f"has more cells than the header; put quotes round any that holds {delimiter!r}"
    elif missing := [column for column in needs if not files[column]]:
        fault = f"has no {missing[0]}; give the path of a file"
    elif any("\0" in path for path in files.values()):
        fault, files = "has a damaged path; type it again", {}
    elif text := row.get("tolerance"):
        tolerance = _length(text, delimiter)
        if tolerance is None:
            fault = f"has the tolerance {text!r}; give a length in the scans' unit, such as 0.05"
    name = as_text(row.get("name", ""))
    return Pair(folder, name, **files, tolerance=tolerance, fault=fault)


def _length(text: str, delimiter: str) -> float | None:
    if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        return None  # About one, or about a thousand.
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if 0 < value < math.inf else None


def _name_the_rest(pairs: list[Pair], taken: set[str]) -> None:
    uses: Counter[str] = Counter()
    for index, pair in enumerate(pairs):
        if pair.name:
            continue
        stems = (PurePath(pair.path(column)).stem for column in ("source", "target"))
        name = base = as_text("_to_".join(stems))
        while name in taken:
            uses[base] += 1
            name = f"{base}_{uses[base] + 1}"
        taken.add(name)
        pairs[index] = replace(pair, name=name)
