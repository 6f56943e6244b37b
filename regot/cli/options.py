"""The arguments and options that several commands share. Each command gives the defaults."""

from collections.abc import Callable
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from regot.errors import RegotError

UNTRUSTED = 3  # The exit status for a pose whose verdict is not `ok`.
OUT_OF_TOLERANCE = 4  # For an `ok` pose whose deviations do not pass `--tolerance`.

Source = Annotated[Path, Argument(metavar="SOURCE", help="The cloud or mesh that moves.")]
Target = Annotated[Path, Argument(metavar="TARGET", help="The cloud or mesh that stays.")]

Matcher = Annotated[
    Literal["auto", "nn", "ot", "swgg", "gaussian", "sinkhorn"],
    Option(metavar="NAME", help="What finds the pose: auto, nn, ot, swgg, gaussian or sinkhorn."),
]
Mass = Annotated[
    str | None,
    Option(
        metavar="SHARE", help="With --matcher ot, the share of the mass to move: 0 to 1, or auto."
    ),
]
Init = Annotated[
    str,
    Option(
        metavar="START",
        help="auto searches from any start. identity, or a transform file, starts there and "
        "stays local.",
    ),
]
Motion = Annotated[
    Literal["rigid", "yaw", "translation", "similarity"],
    Option(metavar="KIND", help="rigid, yaw (turns about z alone), translation or similarity."),
]
Refine = Annotated[bool, Option(help="End with robust ICP on the surfaces.")]
Weights = Annotated[
    str | None,
    Option(
        metavar="FIELD|FILE",
        help="Weigh the source's points by one of its fields, or by a file with a number for each.",
    ),
]
TargetWeights = Annotated[
    str | None, Option(metavar="FIELD", help="Weigh the target's points by one of its fields.")
]
SourceWhere = Annotated[
    str | None,
    Option(
        metavar="CONDITION",
        help='Fit to these source points alone, as in "classification == 2 and z < 300".',
    ),
]
TargetWhere = Annotated[
    str | None, Option(metavar="CONDITION", help="The same for the target's points.")
]
Lock = Annotated[
    str | None,
    Option(metavar="AXES", help="Keep these as given: any of x,y,z,roll,pitch,yaw."),
]
Colour = Annotated[
    str,
    Option(
        metavar="FIELD",
        help="What settles a pose that shape cannot: auto (colour or intensity), none, or a field.",
    ),
]
Columns = Annotated[
    str | None, Option(metavar="NAMES", help="A table's columns, such as id,x,y,z.")
]
TargetColumns = Annotated[
    str | None, Option(metavar="NAMES", help="The target's columns, where they differ.")
]
IgnoreUnits = Annotated[
    bool, Option("--ignore-units", help="Go on although the declared units are degrees, or differ.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seeds every random choice.")]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Use at most N threads, not every core.")
]

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="CLOUD", help="Write the moved source, with all it holds."),
]
Residuals = Annotated[
    bool,
    Option("--residuals", help="Add each point's distance to the target to -o, as a field."),
]
Deviations = Annotated[
    bool,
    Option(
        "--deviations",
        help="Measure each point's signed distance across the target's surface, and add it to "
        "the moved cloud as a field.",
    ),
]
Tolerance = Annotated[
    float | None,
    Option(metavar="T", help="Hold the deviations to ±T, and exit with 4 unless they pass."),
]
SaveTransform = Annotated[Path | None, Option(metavar="FILE", help="Write the matrix as text.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page with the verdict and figures.")
]
Screenshot = Annotated[
    Path | None, Option(metavar="FILE.png", help="Write a picture. It needs no display.")
]
View = Annotated[bool, Option("--view", help="Open the result in a window.")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass, whose fields typer then sees as arguments and options."""
    groups: dict[str, Any] = {}
    flat: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in signature(group).parameters})
        command(**values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in flat}
    vars(run)["__signature__"] = Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    return run


def matcher_of(name: str, mass: str | None) -> Any:
    """What `--matcher` and `--mass` stand for, as `align` takes it."""
    if mass is None:
        return name
    if name != "ot":
        raise RegotError("--mass: only exact transport moves a share of the mass; add --matcher ot")
    from regot.matchers import Exact

    if mass == "auto":
        return Exact(mass="auto")
    try:
        share = float(mass)
    except ValueError:
        raise RegotError(f"--mass: {mass!r} is not a share; give 0 to 1, or auto") from None
    return Exact(mass=share)


def init_of(start: str, dim: int) -> Any:
    """What `--init` stands for, as `align` takes it, for points of `dim` dimensions."""
    return start if start == "auto" else pose_of(start, dim)


def pose_of(choice: str, dim: int) -> Any:
    """The matrix in a file, or the identity."""
    import numpy as np

    from regot.io import read_transform

    return np.eye(dim + 1) if choice == "identity" else read_transform(choice, dim)
