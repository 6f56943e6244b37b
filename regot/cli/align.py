"""`regot align`: find the pose, refine it, judge it."""

from pathlib import Path
from typing import Annotated

import typer

import regot
from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import read_clouds, weights_of
from regot.cli.outputs import Outputs


def align(
    source: options.Source,
    target: options.Target,
    output: options.Output = None,
    save_transform: options.SaveTransform = None,
    as_json: options.Json = False,
    report: options.Report = None,
    screenshot: options.Screenshot = None,
    view: options.View = False,
    residuals: options.Residuals = False,
    init: options.Init = "auto",
    picks: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Start from three or more pairs: a source point, then its target point, a line.",
        ),
    ] = None,
    motion: options.Motion = "rigid",
    weights: options.Weights = None,
    matcher: options.Matcher = "auto",
    mass: options.Mass = None,
    refine: options.Refine = True,
    columns: options.Columns = None,
    ignore_units: options.IgnoreUnits = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Find the pose that takes SOURCE to TARGET, and judge it."""
    from regot.io import read_picks

    outputs = Outputs(
        cloud=output,
        residuals=residuals,
        transform=save_transform,
        as_json=as_json,
        report=report,
        screenshot=screenshot,
        view=view,
    )
    outputs.check([source, target, init, picks, weights])
    regot.set_threads(threads)
    with progress():
        moving, fixed = read_clouds([source, target], columns)
        result = regot.align(
            moving,
            fixed,
            matcher=options.matcher_of(matcher, mass),
            init=options.init_of(init, moving.dim),
            motion=motion,
            refine=refine,
            seed=seed,
            picks=picks and read_picks(picks),
            weights=weights_of(weights, moving),
            ignore_units=ignore_units,
        )
        outputs.write(moving, fixed, result)
    outputs.conclude(moving, fixed, result)
