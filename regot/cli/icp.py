"""`regot icp`: the bare loop, with every point and one start."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

import regot
from regot.cli import options
from regot.cli.console import log, progress
from regot.cli.inputs import Inputs
from regot.cli.outputs import Outputs


@dataclass(frozen=True, kw_only=True)
class Loop:
    """Named as the keywords of `regot.icp`, whose defaults stand for those that are not given."""

    residual: Annotated[
        Literal["point", "plane", "gicp"],
        Option(metavar="KIND", help="What is minimised: point, plane or gicp."),
    ] = "point"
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
    # In the other commands, --tolerance is a length that deviations are held to.
    tolerance: Annotated[
        float | None,
        Option(
            "--min-step",
            min=0,
            metavar="SHARE",
            help="Stop at a step below this share of the target's radius. 0 never stops early.",
        ),
    ] = None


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
) -> None:
    """Run plain ICP on every point from one start, and judge where it ends."""
    outputs.check([*inputs.files, init])
    with progress():
        source, target, keywords = inputs.load()
        log.info("Running the loop")
        result = regot.icp(
            source,
            target,
            matcher=options.matcher_of(matcher, mass),
            init=options.pose_of(init, source.dim),
            **keywords,
            **{name: value for name, value in vars(loop).items() if value is not None},
        )
        outputs.write(source, target, result)
    outputs.conclude(source, target, result)
