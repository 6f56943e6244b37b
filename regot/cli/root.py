"""`regot` itself, before any command."""

from typing import Annotated

import typer

from regot import __version__


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"regot {__version__}")
        raise typer.Exit


def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Register point clouds: two scans in, the pose and a verdict out.

    Exit status: 0 when all is well, 3 when a pose is not to be trusted, 2 for bad input.
    """
