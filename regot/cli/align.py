"""`regot align`: find the pose, refine it, judge it."""

from pathlib import Path
from typing import Annotated

import typer

import regot
from regot.cli import options
from regot.cli.console import progress
from regot.cli.inputs import Inputs
from regot.cli.outputs import Outputs
from regot.cli.survey import Survey


@options.grouped
def align(
    outputs: Outputs,
    inputs: Inputs,
    survey: Survey,
    init: options.Init = "auto",
    picks: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Start from three or more pairs: on each line, a source point and a target point.",
        ),
    ] = None,
    matcher: options.Matcher = "auto",
    mass: options.Mass = None,
    refine: options.Refine = True,
    colour: options.Colour = "auto",
) -> None:
    """Find the pose that takes SOURCE to TARGET, and judge it."""
    from regot.io import read_picks

    outputs.check([*inputs.files, init, picks])
    survey.check()
    with progress():
        source, target, keywords = inputs.load(survey.needs_whole(outputs.need_whole))
        result = regot.align(
            source,
            target,
            matcher=options.matcher_of(matcher, mass),
            init=options.init_of(init, source.dim),
            picks=picks and read_picks(picks),
            refine=refine,
            colour=colour,
            **survey.added_to(keywords, source, target),
        )
        inspection = survey.inspect(source, target, result)
        settings = {"matcher": matcher, "init": picks or init, "refine": refine, "colour": colour}
        outputs.write(source, target, result, inspection, vars(inputs) | settings | vars(survey))
    outputs.conclude(source, target, result, inspection)
