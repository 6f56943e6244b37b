"""`regot icp`: the bare loop, with every point and one start."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

import regot
from regot.cli import options
from regot.cli.console import log, progress
from regot.cli.inputs import Inputs
from regot.cli.outputs import Outputs
from regot.cli.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Loop:
    """Named as the keywords of `regot.icp`, whose defaults stand for those that are not given."""

    residual: Annotated[
        Literal["point", "plane", "gicp", "colour"],
        Option(metavar="KIND", help="What is minimised: point, plane, gicp or colour."),
    ] = "point"
    colour: options.Colour = "auto"
    neighbours: Annotated[
        int | None, Option(metavar="N", help="How many points a normal is fitted to.")
    ] = None
    max_distance: Annotated[float | None, Option(metavar="LENGTH", help="Drop longer matches.")] = (
        None
    )
    trim: Annotated[
        float | None, Option(metavar="SHARE", help="Drop this share of the matches, the worst.")
    ] = None
    kernel: Annotated[
        Literal["huber", "cauchy", "geman-mcclure", "tukey"] | None,
        Option(metavar="NAME", help="A robust loss: huber, cauchy, geman-mcclure or tukey."),
    ] = None
    kernel_scale: Annotated[
        float | None,
        Option(metavar="LENGTH", help="Its width; by default, from the median residual."),
    ] = None
    max_iterations: Annotated[
        int | None, Option(metavar="N", help="Stop after this many iterations.")
    ] = None
    # The function's `tolerance`. Here that name is the length that deviations are held to.
    min_step: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SHARE",
            help="Stop at a step below this share of the target's radius. 0 never stops early.",
        ),
    ] = None

    def keywords(self) -> dict[str, Any]:
        given = vars(self) | {"min_step": None, "tolerance": self.min_step}
        return {name: value for name, value in given.items() if value is not None}


@options.grouped
def icp(
    outputs: Outputs,
    inputs: Inputs,
    loop: Loop,
    init: Annotated[
        str, Option(metavar="START", help="identity, or a transform file.")
    ] = "identity",
    matcher: Annotated[
        Literal["nn", "ot", "swgg", "gaussian", "sinkhorn"],
        Option(metavar="NAME", help="What pairs the points: nn, ot, swgg, gaussian or sinkhorn."),
    ] = "nn",
    mass: options.Mass = None,
    deviations: options.Deviations = False,
    tolerance: options.Tolerance = None,
) -> None:
    """Run plain ICP on every point from one start, and judge where it ends."""
    outputs.check([*inputs.files, init])
    survey = Survey(deviations=deviations, tolerance=tolerance)
    survey.check()
    with progress():
        source, target, keywords = inputs.load()
        log.info("Running the loop")
        result = regot.icp(
            source,
            target,
            matcher=options.matcher_of(matcher, mass),
            init=options.pose_of(init, source.dim),
            **keywords,
            **loop.keywords(),
        )
        inspection = survey.inspect(source, target, result)
        settings = {"matcher": matcher, "mass": mass, "init": init} | vars(loop) | vars(survey)
        outputs.write(source, target, result, inspection, vars(inputs) | settings)
    outputs.conclude(source, target, result, inspection)
