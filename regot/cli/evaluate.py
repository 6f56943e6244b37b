"""`regot evaluate`: judge a pose that came from anywhere."""

from typing import Annotated

import typer

import regot
from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import Inputs
from regot.cli.outputs import Outputs
from regot.cli.survey import Survey


@options.grouped
def evaluate(
    transform: Annotated[
        str, typer.Option(metavar="FILE", help="The pose to judge: a transform file, or identity.")
    ],
    outputs: Outputs,
    inputs: Inputs,
    survey: Survey,
    colour: options.Colour = "auto",
) -> None:
    """Judge a pose that came from anywhere, without moving it."""
    outputs.check([*inputs.files, transform])
    survey.check()
    with progress():
        source, target, keywords = inputs.load(survey.needs_whole(outputs.need_whole))
        keywords = survey.added_to(keywords, source, target) | {"colour": colour}
        result = regot.evaluate(source, target, options.pose_of(transform, source.dim), **keywords)
        inspection = survey.inspect(source, target, result)
        settings = vars(inputs) | {"transform": transform, "colour": colour} | vars(survey)
        outputs.write(source, target, result, inspection, settings)
    outputs.conclude(source, target, result, inspection)
