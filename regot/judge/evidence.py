"""All that a verdict depends on. Lengths are in the target's unit."""

from dataclasses import dataclass

from regot.judge.overlap import Overlap


@dataclass(frozen=True)
class Standing:
    """How a pose stands among the candidates."""

    dim: int
    overlap: Overlap
    lead: float  # Its merit over its best rival's.
    consensus: float  # The share of feature matches that it explains.
    detail: float  # The scans' voxels, over as many as are wanted.
    of_larger: float  # The share of the larger scan that coincides.
    mirror_score: float  # Of the best mirrored pose.


@dataclass(frozen=True)
class Evidence:
    standing: Standing | None  # `None` above 3-D, where there are no surfaces.
    rival: Standing | None = None
    rival_gap: float = 0.0
    tied: bool = False  # Whether some rival fits as cleanly,
    level: bool = False  # and this pose as cleanly as that one.
    mirror_fits: bool = False
    miss: float = 0.0  # How far the pose is from the best fit nearby,
    slack: float = 0.0  # and how far it may be.
    copies: bool = False  # Whether the source's points land on the target's own.
    matched: bool = True  # Whether the loop found any match.
