"""What both experiments share: their options, tables and figures."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from regot.compute.libraries import extra

Record = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    as_written = argparse.RawDescriptionHelpFormatter
    options = argparse.ArgumentParser(description=description, formatter_class=as_written)
    options.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    options.add_argument("--quick", action="store_true", help="fewer trials and sizes")
    options.add_argument("--seed", type=int, default=0)
    return options


def write_table(path: Path, records: list[Record]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)


def grouped(records: Iterable[Record], *keys: str) -> dict[tuple[Any, ...], list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[tuple(record[key] for key in keys)].append(record)
    return groups


def column(records: Iterable[Record], key: str) -> np.ndarray:
    return np.array([record[key] for record in records])


def panels(rows: int, columns: int, size: tuple[float, float]) -> tuple[Any, np.ndarray]:
    """A figure that needs no display, and its grid of axes, each of `size` inches."""
    figures = extra("matplotlib.figure", "figures", "drawing the figures")
    figure = figures.Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
