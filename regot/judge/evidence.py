"""All that a verdict depends on, as plain numbers. docs/verdicts.md explains the terms."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Fit:
    """How two scans meet under one pose. Lengths are in voxels, and shares of the smaller scan.

    A motion's *constraint* is the part of its squared movement that is across the surface: 0 for a
    plane sliding, and about 1/3 where the surface faces every way.
    """

    facets: float  # That coincide. A whole wall is one, and so is the side of a bin.
    contradicted: float  # Facets in the other scan's free space, or hovering over its surface.
    voxels: float  # That coincide.
    share: float  # Likewise.
    share_of_larger: float
    close: float  # The share that is near the other scan, whatever its normals.
    clean: float  # Coinciding, over coinciding and conflicting.
    agreement: float  # The same, weighted by constraint, for the motion where that is least.
    support: float  # Coinciding voxels less conflicting ones, likewise.
    constraints: tuple[float, ...]  # Of each independent motion, rising.
    residual: float  # RMS, across the surfaces where they coincide.
    roughness: float  # RMS, of each scan about its own local planes.
    relief: float  # Of the coinciding, the share that bulge the same way less the rest: 0 if flat.
    tight: float  # Of the coinciding, the share that are within a twentieth of a voxel.
    behind: float  # Of the coinciding that are not grazed, the share seen from opposite sides.
    unmoved: bool = False  # Whether it puts the two sensors in one place.
    pinned: int = 0  # Of the weak motions, how many some small feature was found to fix.

    @property
    def score(self) -> float:
        """What poses are ranked by. Surfaces that mostly meet back to back count for less."""
        return self.facets * min(2 - 2 * self.behind, 1) - self.contradicted


class Witnesses(NamedTuple):
    """The points that one pose explains and another contradicts."""

    points: int = 0
    facets: float = 0.0
    missed: float = 0.0  # Facets that the other leaves in open view, where nothing came back.
    certain: float = 0.0  # Of `facets`, those that rest on no unproved sensor.


@dataclass(frozen=True)
class Rival:
    """Another pose, beside the one that is judged."""

    fit: Fit
    against: Witnesses  # It.
    backing: Witnesses  # It, against the judged pose.
    converged: bool = False  # Whether both were fitted closely enough to compare residuals.
    gap: float = 0.0  # In the target's unit.
    opposite: bool = False  # Whether it shows the thing on the floor from its other side.

    def reversed(self, judged: Fit) -> "Rival":
        """The judged pose, as the rival's rival."""
        return Rival(judged, self.backing, self.against, self.converged, self.gap)


class Freed(NamedTuple):
    """The best fit nearby if a motion that is held were free, beside that with it held."""

    fit: Fit
    held: Fit
    gap: float  # In voxels,
    drift: float  # and in radii of the source.
    turn: float  # Degrees.
    shift: float  # Of the source's centre, in the target's unit.
    scale: float


class Likeness(NamedTuple):
    """How the patterns on two scans, in colour or intensity, agree where the surfaces meet."""

    correlation: float = 0.0  # Of their local contrast.
    certainty: float = 0.0  # That it is positive, in standard deviations.
    share: float = 0.0  # Of the smaller scan.
    # Along the loose motion where it is least: the mean product of the two gradients, per cell.
    hold: float = float("inf")
    hold_certainty: float = float("inf")
    gap: float = 0.0  # Of a rival from the judged pose, in the target's unit.

    @property
    def score(self) -> float:
        """What poses are ranked by."""
        return max(self.correlation, 0) * self.certainty


@dataclass(frozen=True)
class Pattern:
    """What colour or intensity says of a pose that shape alone could not confirm."""

    field: str
    likeness: Likeness
    rivals: tuple[Likeness, ...] = ()  # The best first.
    searched: bool = True  # Whether they were sought wherever the surface lets the source go.
    with_sensor: bool = False  # Whether it has the same place in both sensors' views.


@dataclass(frozen=True)
class Evidence:
    dim: int
    fit: Fit | None  # `None` above 3-D, where there are no surfaces.
    rivals: tuple[Rival, ...] = ()  # The best first.
    mirror: Rival | None = None  # The best pose of the source's mirror image.
    challenged: bool = True  # Whether its rivals were sought on purpose.
    pieces: int | None = None  # In 2-D: the separate stretches in which the scans coincide.
    misplaced: int = 0  # In 2-D: the points that contradict the pose, in patches.
    freed: Freed | None = None
    sizes: float = 1.0  # The source's radius over the target's.
    off_surface: float = 0.0  # How far the source lies from the target, in times its own noise.
    miss: float = 0.0  # How far the pose is from the best fit nearby, in the target's unit.
    voxel: float = 1.0  # In that unit, as are the next three.
    radius: float = 1.0  # Of the source.
    noise: float = 0.0  # The median distance between the surfaces, at the best fit,
    distance: float = 0.0  # and at the pose itself.
    pattern: Pattern | None = None  # Only where it is telling; then it stands in for `rivals`.
    bare: bool = False  # Whether the source was fitted as points, having no surface to search by.
    copies: bool = False  # Whether the source's points land on the target's own.
    matched: bool = True  # Whether the loop found any match.
