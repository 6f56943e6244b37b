"""The result of `merge`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regot import io
from regot.geometry.cloud import Cloud, Station
from regot.geometry.poses import move
from regot.io.files import FilePath
from regot.io.parts import write_parts
from regot.io.trajectories import write_poses
from regot.multiway.inputs import Source


class Link(NamedTuple):
    """Two scans that were compared. Lengths are in the data's unit."""

    source: int
    target: int
    used: bool
    overlap: float  # The share of the smaller scan that coincides with the other.
    residual: float  # RMS, across the surfaces where they coincide.
    disagreement: float | None  # With the final poses, RMS; `None` between two groups.
    note: str  # How it was found, or why it was not used.


class Sample(NamedTuple):
    """A few thousand points of a scan, for pictures."""

    points: np.ndarray
    colours: np.ndarray | None  # (n, 3), from 0 to 1.


@dataclass(frozen=True, eq=False, repr=False)
class Merged:
    poses: np.ndarray  # (n, d+1, d+1): into the frame of the first scan of each one's group.
    placed: np.ndarray  # (n,) flags
    groups: np.ndarray  # (n,) from 0, the largest first
    reasons: tuple[str, ...]  # Why each scan was not placed; empty if it was.
    links: tuple[Link, ...]  # The worst first.
    reference: int
    reused: int = 0  # Readings and searches that an earlier run had finished.
    _sources: list[Source] = field(default_factory=list)
    _samples: list[Sample] = field(default_factory=list)  # In their own frames.

    @property
    def names(self) -> list[str]:
        return [source.name for source in self._sources]

    def __repr__(self) -> str:
        used = sum(link.used for link in self.links)
        return f"<Merged: {self.placed.sum()} of {len(self.placed)} scans placed, {used} links>"

    def cloud(self, voxel: float | None = None) -> Cloud:
        """The placed scans as one cloud, with the field `scan`. Files are read again."""
        return _joined(self._parts(), voxel)

    def write(self, path: FilePath, voxel: float | None = None) -> None:
        """Write `cloud(voxel)`: one scan at a time, where the format allows."""
        parts = partial(self._parts, apart=Path(path).suffix.lower() == ".e57")
        if voxel is None:
            write_parts(path, parts)
        else:
            io.write(path, _joined(parts(), voxel))

    def write_poses(self, path: FilePath, form: str = "csv") -> None:
        """`form` is "csv", or for a trajectory of the placed scans "kitti" or "tum"."""
        write_poses(path, form, self.names, self.poses, self.placed, self.groups, self.reasons)

    def sample(self, scan: int) -> Sample:
        """Of a scan, in its group's frame."""
        points, colours = self._samples[scan]
        return Sample(move(points, self.poses[scan]), colours)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return {
            "scans": self.names,
            "reference": self.reference,
            "poses": self.poses.tolist(),
            "placed": self.placed.tolist(),
            "groups": self.groups.tolist(),
            "reasons": list(self.reasons),
            "links": [link._asdict() for link in self.links],
        }

    def _parts(self, apart: bool = True) -> Iterator[Cloud]:
        """The reference comes first. With nothing placed, it is all there is."""
        frame = None
        for index in np.flatnonzero(self.groups == 0).tolist():
            cloud = self._sources[index].read()
            if frame is None:
                frame = cloud[:1]
            if (
                apart and not cloud.stations
            ):  # So that an E57 keeps the scans apart, each with its pose.
                cloud = replace(cloud, stations=(Station(len(cloud), np.eye(cloud.dim + 1)),))
            numbers = np.full(len(cloud), index, np.uint16 if len(self.poses) < 2**16 else np.int32)
            yield cloud.transformed(self.poses[index]).with_crs(frame).with_field("scan", numbers)


def _joined(parts: Iterator[Cloud], voxel: float | None) -> Cloud:
    if voxel is None:
        return Cloud.concatenate(parts)
    return Cloud.concatenate(part.thinned(voxel) for part in parts).thinned(voxel)
