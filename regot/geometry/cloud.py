"""A point cloud or mesh, with everything that its file held."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regot.geometry.poses import checked_pose, move, scale_of


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points, and what travels with them. `points` is read-only, so work on it can be reused."""

    points: np.ndarray  # (n, d) float64
    normals: np.ndarray | None = None  # (n, d)
    faces: np.ndarray | None = None  # (m, 3) triangles, as rows of `points`
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    crs: str | None = None  # WKT
    name: str = "cloud"  # What messages call it.

    def __post_init__(self) -> None:
        points = np.array(self.points, dtype=float, order="C")
        points.flags.writeable = False
        object.__setattr__(self, "points", points)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    def transformed(self, transform: Any) -> "Cloud":
        pose = checked_pose(transform, "transform", self.dim)
        normals = self.normals
        if normals is not None:
            normals = normals @ pose[:-1, :-1].T / scale_of(pose)
        return replace(self, points=move(self.points, pose), normals=normals)

    def with_field(self, name: str, values: np.ndarray) -> "Cloud":
        return replace(self, fields={**self.fields, name: values})
