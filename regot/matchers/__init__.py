"""What pairs source points with places in the target, at each iteration of ICP."""

from typing import Any

from regot.errors import RegotError
from regot.matchers.base import Matcher, Matches
from regot.matchers.exact import Exact
from regot.matchers.gaussian import Gaussian
from regot.matchers.nearest import Nearest
from regot.matchers.sinkhorn import Sinkhorn
from regot.matchers.sliced import Sliced
from regot.matchers.solver import Solver

__all__ = [
    "NAMES",
    "Exact",
    "Gaussian",
    "Matcher",
    "Matches",
    "Nearest",
    "Sinkhorn",
    "Sliced",
    "Solver",
    "as_matcher",
]

NAMES: dict[str, Any] = {
    "nn": Nearest,
    "ot": Exact,
    "swgg": Sliced,
    "gaussian": Gaussian,
    "sinkhorn": Sinkhorn,
}


def as_matcher(matcher: str | Matcher) -> Matcher:
    if isinstance(matcher, str) and matcher in NAMES:
        return NAMES[matcher]()
    if isinstance(matcher, type):
        raise RegotError(f"matcher: {matcher.__name__} is a class; give {matcher.__name__}()")
    if isinstance(matcher, str) or not callable(getattr(matcher, "bind", None)):
        raise RegotError(
            f"matcher: {matcher!r} is unknown; choose from {', '.join(NAMES)}, "
            "or give an object with a bind method"
        )
    return matcher
