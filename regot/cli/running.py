"""What `batch`, `compare` and `merge` share: where the work runs, and its progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from regot.cli import options

if TYPE_CHECKING:
    from regot.workflows import BatchSummary, Comparison

Folder = Annotated[
    Path,
    Option("--output", "-o", metavar="DIR", help="Where results go. Finished work there is kept."),
]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="Start a local Dask cluster of N processes.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Join the Dask cluster at this address.")
]
Threads = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Threads for each pair; by default, its share of the cores."),
]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of both commands, named as the keywords of both functions."""

    output: Folder
    columns: options.Columns = None
    ignore_units: options.IgnoreUnits = False
    seed: options.Seed = 0
    workers: Workers = None
    scheduler: Scheduler = None
    threads: Threads = None


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[..., None] | None]:
    """On a terminal, a bar that goes when the work ends. It takes what is done, its total and,
    where the work has several stages, the name of this one."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    parts = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.description}",
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*parts, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(unit, total=None)

        def show(done: int, total: int, stage: str = unit) -> None:
            if not done:  # A stage has its own pace.
                bar.reset(task)
            bar.update(task, completed=done, total=total, description=stage)

        yield show


def conclude(summary: "BatchSummary | Comparison") -> None:
    if summary.reused:
        echo(f"reused   {summary.reused:,} from an earlier run")
    echo(f"results  {summary.results}\nreport   {summary.report}")
