"""The protocol that every matcher follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from regot.geometry.cloud import Cloud


@dataclass(slots=True)
class Matches:
    """Where source points should go. A source point may appear several times, or not at all."""

    source: np.ndarray  # (k,) rows of the source
    points: np.ndarray  # (k, d) positions in the target's frame; they need not be target points
    weights: np.ndarray | None = None  # (k,) at any scale
    target: np.ndarray | None = None  # (k,) rows of the target, where `points` are its points

    def __len__(self) -> int:
        return len(self.source)


Match = Callable[[np.ndarray], Matches]


@runtime_checkable
class Matcher(Protocol):
    """It may also have `takes_meshes = True`, to get a target's faces and not samples of them;
    `within(reach)`, which returns a matcher that need not look farther than that; and
    `on_shared_part = True`, to be bound by `align` to the points that the clouds share as well."""

    def bind(self, source: Cloud, target: Cloud, rng: np.random.Generator) -> Match:
        """Prepare one run, and return the function from a pose of the source to its matches."""
        ...


def limited(matcher: Matcher, reach: float) -> Matcher:
    """`matcher`, told that longer matches than `reach` will be dropped, if it can use that."""
    within = getattr(matcher, "within", None)
    return within(reach) if within else matcher
