"""`regot compare`: score the matchers on the same trials."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from regot.cli import options, running
from regot.cli.console import log

SHOWN_REASONS = 3


@options.grouped
def compare(
    data: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="A pairs file with truths, or a folder of shapes."),
    ],
    shared: running.RunOptions,
    matchers: Annotated[
        str | None,
        Option(metavar="A,B", help="Some of nn, ot, swgg, gaussian, sinkhorn, auto; or else all."),
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, metavar="N", help="Of each shape (5 by default) or pair (1).")
    ] = None,
    points: Annotated[
        str, Option(metavar="N,...", help="On each side of a shape, and in a pair's bare runs.")
    ] = "2000",
    rotation: Annotated[
        str | None,
        Option(
            metavar="DEGREES,...",
            help="The start's angle from the truth: by default any, but as given for pairs.",
        ),
    ] = None,
    noise: Annotated[
        str, Option(metavar="SHARE,...", help="Its standard deviation, over the shape's radius.")
    ] = "0",
    overlap: Annotated[
        str, Option(metavar="SHARE,...", help="How much of each side of a shape the other covers.")
    ] = "1",
    outliers: Annotated[
        str, Option(metavar="SHARE,...", help="How much of each side of a shape is stray points.")
    ] = "0",
) -> None:
    """Score the matchers on the same trials. A list of values, as --noise 0,0.02, is a sweep."""
    from regot import workflows
    from regot.workflows.scores import Score

    with running.progress_bar("runs") as progress:
        comparison = workflows.compare(
            data,
            matchers=matchers,
            trials=trials,
            points=points,
            rotation=rotation,
            noise=noise,
            overlap=overlap,
            outliers=outliers,
            progress=progress,
            **vars(shared),
        )
    for reason in comparison.reasons[:SHOWN_REASONS]:
        log.warning("%s", reason)
    if comparison.scores:
        _print_table([list(Score.HEADINGS), *(score.cells() for score in comparison.scores)])
        typer.echo(f"{Score.NOTE}\n")
    if comparison.errors:
        typer.echo(f"errors   {comparison.errors:,} runs gave no pose; the report says why")
    running.conclude(comparison)


def _print_table(rows: list[list[str]]) -> None:
    """Whole at any width: Rich would cut figures short to fit a pipe's 80 columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            f"{cell:{'<' if i < 2 else '>'}{widths[i]}}"  # Two columns of names, then figures.
            for i, cell in enumerate(row)
        )
        typer.echo("  ".join(cells))
