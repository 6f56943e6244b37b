"""`regot batch`: align every pair of a pairs file."""

from pathlib import Path
from typing import Annotated

import typer

from regot.cli import options, running
from regot.cli.survey import Survey


@options.grouped
def batch(
    pairs: Annotated[
        Path,
        typer.Argument(
            metavar="PAIRS.csv",
            help="Columns source and target, and optionally name, init, picks, truth, tolerance.",
        ),
    ],
    shared: running.RunOptions,
    survey: Survey,
    clouds: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="Also write the moved sources: same, or a format such as laz."
        ),
    ] = None,
    init: options.Init = "auto",
    motion: options.Motion = "rigid",
    weights: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Weigh each source's points by this field.")
    ] = None,
    matcher: options.Matcher = "auto",
    mass: options.Mass = None,
    refine: options.Refine = True,
    colour: options.Colour = "auto",
) -> None:
    """Align every pair in a file. Run again, it does only what is left."""
    from regot import workflows

    with running.progress_bar("pairs") as progress:
        summary = workflows.batch(
            pairs,
            clouds=clouds,
            init=init,
            motion=motion,
            weights=weights,
            matcher=options.matcher_of(matcher, mass),
            refine=refine,
            colour=colour,
            progress=progress,
            **vars(shared),
            **vars(survey),
        )
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in summary.verdicts.most_common())
    typer.echo(f"pairs    {counts}")
    if summary.outcomes:
        counts = ", ".join(f"{count:,} {word}" for word, count in summary.outcomes.most_common())
        typer.echo(f"±{survey.tolerance:<7g} {counts}")
    running.conclude(summary)
    if not summary.all_ok:
        raise typer.Exit(options.UNTRUSTED)
    if not summary.all_pass:
        raise typer.Exit(options.OUT_OF_TOLERANCE)
