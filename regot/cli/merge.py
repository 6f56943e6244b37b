"""`regot merge`: many scans into one frame."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from regot.cli import options, running
from regot.errors import RegotError

WORTH_KEEPING = 10.0  # Seconds. A run that fails sooner leaves no work behind.


def merge(
    scans: Annotated[
        list[Path],
        Argument(metavar="SCAN...", help="Files, a folder, or one E57 or PTX of many scans."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="CLOUD", help="Write the placed scans as one cloud."),
    ] = None,
    voxel: Annotated[
        float | None, Option(metavar="SIZE", help="Thin -o to one point in each voxel.")
    ] = None,
    save_poses: Annotated[
        Path | None, Option(metavar="FILE", help="Write each scan's pose.")
    ] = None,
    pose_format: Annotated[
        Literal["csv", "kitti", "tum"],
        Option(metavar="FORM", help="Of --save-poses: csv, kitti or tum."),
    ] = "csv",
    report: options.Report = None,
    as_json: options.Json = False,
    sequence: Annotated[
        bool, Option("--sequence", help="Each scan follows the last closely: track them.")
    ] = False,
    init: Annotated[
        str | None,
        Option(metavar="START", help="A file of rough poses, or identity if the scans lie so."),
    ] = None,
    motion: Annotated[
        Literal["rigid", "yaw", "translation"],
        Option(metavar="KIND", help="rigid, yaw (turns about z alone) or translation."),
    ] = "rigid",
    colour: options.Colour = "auto",
    columns: options.Columns = None,
    ignore_units: options.IgnoreUnits = False,
    seed: options.Seed = 0,
    work: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Keep finished work here. By default it lies beside the output until the end.",
        ),
    ] = None,
    workers: running.Workers = None,
    scheduler: running.Scheduler = None,
    threads: options.Threads = None,
) -> None:
    """Put many scans into one frame, in any order and from any poses. A stopped run resumes."""
    import regot
    from regot import arguments, io
    from regot.multiway.inputs import files_in

    files = files_in(scans)
    if output is not None:
        io.check_writable(output)
    if voxel is not None:
        arguments.number(voxel, "--voxel", below=float("inf"))
        if output is None:
            raise RegotError("--voxel: thins the merged cloud; name that with -o")
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise RegotError(f"{report}: --report writes .html; end its name so")
    inputs = files if init in (None, "identity") else [*files, Path(init or "")]
    _check_apart(inputs, {"-o": output, "--save-poses": save_poses, "--report": report})
    regot.set_threads(threads)
    beside = output or save_poses or report
    with _work_folder(work, beside) as folder, running.progress_bar("starting") as progress:
        result = regot.merge(
            files,
            sequence=sequence,
            init=init,
            motion=motion,
            colour=colour,
            seed=seed,
            columns=columns,
            ignore_units=ignore_units,
            work=folder,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
        # The small files first, and no failure costs another output: the poses took the time.
        errors = []
        outputs: list[tuple[Path | None, Callable[..., None], list[Any]]] = [
            (save_poses, result.write_poses, [pose_format]),
            (report, _write_report, [result]),
            (output, result.write, [voxel]),
        ]
        for done, (path, write, more) in enumerate(outputs):
            if progress:
                progress(done, len(outputs), "writing")
            try:
                if path is not None:
                    write(path, *more)
            except RegotError as error:
                errors.append(error)
        if errors:
            raise errors[0]
    if as_json:
        typer.echo(json.dumps(result.to_dict()))
    else:
        names, used = result.names, [link for link in result.links if link.used]
        typer.echo(f"placed    {result.placed.sum()} of {len(names)} scans")
        typer.echo(f"frame     {names[result.reference]}")
        worst = f"; the worst is {used[0].disagreement:.3g} from the poses" if used else ""
        typer.echo(f"links     {len(used)} used, {len(result.links) - len(used)} not{worst}")
        if result.reused:
            typer.echo(f"reused    {result.reused:,} readings and searches of an earlier run")
        for name, reason in zip(names, result.reasons, strict=True):
            if reason:
                typer.echo(f"left out  {name}: {reason}")
        for path in filter(None, (output, save_poses, report)):
            typer.echo(f"wrote     {typer.format_filename(path)}")
    if not result.placed.all():
        raise typer.Exit(options.UNTRUSTED)


@contextmanager
def _work_folder(named: Path | None, beside: Path | None) -> Iterator[Path | None]:
    """The one that was named; or else one that outlives only a run that did not finish."""
    from regot.multiway.resuming import clear

    if named is not None or beside is None:
        yield named
        return
    folder, started = beside.with_name(f"{beside.name}.work"), time.monotonic()
    fresh = not folder.exists()
    try:
        yield folder
    except RegotError:
        if fresh and time.monotonic() - started < WORTH_KEEPING:
            clear(folder)
        raise
    clear(folder)


def _write_report(path: Path, result: Any) -> None:
    from regot.visual.merge_report import write_merge_report

    write_merge_report(path, result)


def _check_apart(inputs: list[Path], outputs: dict[str, Path | None]) -> None:
    """Refuse an output that would replace an input or another output, or could not be written."""
    from regot.cli.outputs import same_file
    from regot.io import check_destination

    taken = [(path, "is an input") for path in inputs if os.path.exists(path)]
    for option, path in outputs.items():
        if path is None:
            continue
        for other, role in taken:
            if same_file(path, other):
                raise RegotError(f"{path}: {role}; give {option} a file of its own")
        check_destination(path)
        taken.append((path, f"is named by {option}"))
