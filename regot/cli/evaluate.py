"""`regot evaluate`: judge a pose that came from anywhere."""

from typing import Annotated

import typer

import regot
from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import Inputs
from regot.cli.outputs import Outputs


@options.grouped
def evaluate(
    transform: Annotated[
        str, typer.Option(metavar="FILE", help="The pose to judge: a transform file, or identity.")
    ],
    outputs: Outputs,
    inputs: Inputs,
) -> None:
    """Judge a pose that came from anywhere, without moving it."""
    outputs.check([*inputs.files, transform])
    with progress():
        source, target, keywords = inputs.load()
        result = regot.evaluate(source, target, options.pose_of(transform, source.dim), **keywords)
        outputs.write(source, target, result)
    outputs.conclude(source, target, result)
