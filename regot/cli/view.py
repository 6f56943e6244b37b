"""`regot view`: look at clouds."""

from pathlib import Path
from typing import Annotated

import typer

from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import read_clouds
from regot.cli.outputs import Outputs
from regot.errors import RegotError


def view(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Clouds or meshes. Two are a source and a target."),
    ],
    transform: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The pose that takes the source to the target."),
    ] = None,
    screenshot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Write a picture instead. It needs no display."),
    ] = None,
    columns: options.Columns = None,
) -> None:
    """Open clouds or meshes in Open3D's viewer."""
    if transform is not None and len(files) != 2:
        raise RegotError("--transform: takes a source to a target; give exactly two files")
    Outputs(screenshot=screenshot, view=screenshot is None).check([*files, transform])
    with progress():
        clouds = read_clouds(files, columns)
        pose = options.pose_of(transform or "identity", clouds[0].dim)
        if screenshot is None:
            from regot.visual import viewer

            if len(clouds) == 2:
                viewer.view(clouds[0], clouds[1], pose)
            else:
                viewer.view_clouds(clouds)
        else:
            from regot.visual.screenshot import write_clouds, write_screenshot

            if transform is None:
                write_clouds(screenshot, clouds)
            else:
                write_screenshot(screenshot, clouds[0], clouds[1], pose)
