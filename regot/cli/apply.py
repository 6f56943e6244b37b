"""`regot apply`: move a cloud or mesh by a saved transform."""

from pathlib import Path
from typing import Annotated

import typer

from regot.cli import options
from regot.cli.console import log


def apply(
    matrix: Annotated[
        Path, typer.Argument(help="A text matrix, PDAL's 16 numbers, KITTI's 12, or regot's JSON.")
    ],
    cloud: Annotated[Path, typer.Argument(help="The cloud or mesh to move.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write it, in its extension's format.")
    ],
    invert: Annotated[bool, typer.Option("--invert", help="Apply the inverse.")] = False,
    crs_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Give the output this file's CRS.")
    ] = None,
    columns: options.Columns = None,
) -> None:
    """Move a cloud or mesh by a saved transform, keeping all that it holds."""
    from regot import io
    from regot.errors import RegotError
    from regot.geometry import poses
    from regot.io.parts import write_moved
    from regot.io.transforms import read_judged_transform

    io.check_writable(output)
    pose, verdict = read_judged_transform(matrix)
    if output.exists() and output.samefile(matrix):
        raise RegotError(f"{output}: is the transform; give -o another name")
    frame = None
    if crs_from is not None:
        frame = large.first if (large := io.open_large(crs_from)) else io.read(crs_from)
    if frame is not None and frame.crs is None:
        raise RegotError(f"{crs_from}: has no CRS; give --crs-from a file that has one")
    large = io.open_large(cloud) if output.suffix.lower() in io.IN_PARTS else None
    source = large.first if large else io.read(cloud, columns)
    pose = poses.checked_pose(pose, str(matrix), source.dim)
    pose = poses.invert(pose) if invert else pose
    if large:
        write_moved(output, large, pose, frame)
    else:
        source = source.transformed(pose)  # Writing needs the room of the one that was read.
        io.write(output, source if frame is None else source.with_crs(frame))
    if verdict not in (None, "ok"):
        log.warning("%s: its verdict is %s, so %s may be wrongly placed", matrix, verdict, output)
