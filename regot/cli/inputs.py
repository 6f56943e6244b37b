"""Reading what `align`, `evaluate` and `view` are given."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regot
from regot.cli import options
from regot.cli.console import log

if TYPE_CHECKING:
    from regot.geometry.cloud import Cloud


@dataclass(frozen=True, kw_only=True)
class Inputs:
    source: options.Source
    target: options.Target
    motion: options.Motion = "rigid"
    weights: options.Weights = None
    columns: options.Columns = None
    target_columns: options.TargetColumns = None
    ignore_units: options.IgnoreUnits = False
    seed: options.Seed = 0
    threads: options.Threads = None

    @property
    def files(self) -> list[Path | str | None]:
        return [self.source, self.target, self.weights]

    def load(
        self, whole: tuple[bool, bool] = (True, True)
    ) -> tuple["Cloud", "Cloud", dict[str, Any]]:
        """The source, the target, and the keywords that `align` and `evaluate` share.

        Of a large file that is not needed `whole`, only the search's sample is read.
        """
        from regot import io
        from regot.compute.threads import both
        from regot.measure.sample import sample_of

        regot.set_threads(self.threads)
        log.info("Reading %s, %s", self.source, self.target)
        columns: Sequence[Any] = self.columns, self.target_columns
        if self.target_columns is None:
            columns = io.columns_for([self.source, self.target], self.columns)
        source, target = both(
            lambda: (io.read if whole[0] or self.weights else sample_of)(self.source, columns[0]),
            lambda: (io.read if whole[1] else sample_of)(self.target, columns[1]),
        )
        keywords = {"motion": self.motion, "ignore_units": self.ignore_units, "seed": self.seed}
        return source, target, keywords | {"weights": _weights(self.weights, source)}


def read_clouds(paths: Sequence[Path], columns: str | None) -> list["Cloud"]:
    from regot.io import read_all

    log.info("Reading %s", ", ".join(map(str, paths)))
    return read_all(paths, columns)


def _weights(choice: str | None, source: "Cloud") -> Any:
    """What `--weights` stands for, as `align` takes it: a field's name, or a file's numbers."""
    if choice is None or choice in source.fields or not os.path.exists(choice):
        return choice
    import numpy as np

    from regot.io.files import FormatError, reading
    from regot.io.text import open_text

    remedy = f"give one number a line for each of the {len(source):,} points of {source.name}"
    with reading(choice) as file:
        if file.suffix.lower() == ".npy":
            weights = np.load(file, mmap_mode="r")
        else:
            with open_text(file) as stream:
                weights = np.fromiter(_numbers(stream, remedy), float)
        if weights.size != len(source):
            raise FormatError(f"holds {weights.size:,} numbers", remedy)
    return np.array(weights).ravel()


def _numbers(lines: Iterable[str], remedy: str) -> Iterator[float]:
    """One number a line, under any header, with a decimal point or comma."""
    from regot.io.files import FormatError

    started = False
    for number, line in enumerate(lines, 1):
        cell = line.strip().strip('"').lower().replace(",", ".")
        try:
            yield float({"true": "1", "false": "0"}.get(cell, cell))
            started = True
        except ValueError:
            if started and cell:
                raise FormatError(f"line {number} is not one number", remedy) from None
