"""Results as a CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any

from regot.io.files import FilePath, atomic

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r']")


def write_sheet(path: FilePath, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
