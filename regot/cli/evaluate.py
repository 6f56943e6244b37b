"""`regot evaluate`: judge a pose that came from anywhere."""

from typing import Annotated

import typer

import regot
from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import read_clouds, weights_of
from regot.cli.outputs import Outputs


def evaluate(
    source: options.Source,
    target: options.Target,
    transform: Annotated[
        str, typer.Option(metavar="FILE", help="The pose to judge: a transform file, or identity.")
    ],
    output: options.Output = None,
    save_transform: options.SaveTransform = None,
    as_json: options.Json = False,
    report: options.Report = None,
    screenshot: options.Screenshot = None,
    view: options.View = False,
    residuals: options.Residuals = False,
    motion: options.Motion = "rigid",
    weights: options.Weights = None,
    columns: options.Columns = None,
    ignore_units: options.IgnoreUnits = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Judge a pose that came from anywhere, without moving it."""
    outputs = Outputs(
        cloud=output,
        residuals=residuals,
        transform=save_transform,
        as_json=as_json,
        report=report,
        screenshot=screenshot,
        view=view,
    )
    outputs.check([source, target, transform, weights])
    regot.set_threads(threads)
    with progress():
        moving, fixed = read_clouds([source, target], columns)
        result = regot.evaluate(
            moving,
            fixed,
            options.pose_of(transform, moving.dim),
            motion=motion,
            weights=weights_of(weights, moving),
            seed=seed,
            ignore_units=ignore_units,
        )
        outputs.write(moving, fixed, result)
    outputs.conclude(moving, fixed, result)
