"""A point cloud or mesh, with everything that its file held."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry.colour import fractions_of
from regot.geometry.directed import moved_fields
from regot.geometry.missing import Marks, at_marks, gaps_in, missing_rows
from regot.geometry.poses import checked_pose, invert, move, scale_of

UNIT_CHANGE = 0.05  # A scale further from 1 is another unit; one nearer mends a survey's error.
# In a map's unit. No error of georeferencing is this large, and no local grid this near a map's.
FRAME_CHANGE = 1000.0


@dataclass(frozen=True, eq=False)
class Station:
    """A run of consecutive points that one sensor saw from one place."""

    count: int
    pose: np.ndarray  # From the sensor's frame to the cloud's.
    grid: tuple[int, int] | None = None  # Of an organised scan: its lines, and the points in each.
    by_columns: bool = False  # Whether those lines are its columns, not its rows.


@dataclass(frozen=True)
class Column:
    """One per-point value, as a file stores it."""

    label: str  # Its name in the file.
    dtype: np.dtype
    role: str  # "point", "normal" or "field"
    key: Any  # The axis of a point or normal; the name of a field.


@dataclass(frozen=True, eq=False)
class Layout:
    """How a file stored a cloud, so that it can be written back the same way."""

    columns: tuple[Column, ...] = ()
    header: Any = None  # The format's own record, which only its writer understands.
    extras: tuple[str, ...] = ()  # What the header holds that no other format can.
    crs_records: Any = None  # The CRS as LAS held it, which may say more than its WKT.
    motion: np.ndarray | None = None  # Since the file was read.
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # As they were read.
    in_metres: bool = False  # By the format's definition.
    crs_lapsed: bool = False  # Whether a move made its CRS false.
    marks: Marks | None = None  # Of an unmoved part of a file, which is not judged alone.


@dataclass(frozen=True, eq=False, repr=False)
class Cloud:
    """Points, and what travels with them. The arrays are read-only, so work can be reused."""

    points: np.ndarray  # (n, d) float64
    normals: np.ndarray | None = None  # (n, d) float64
    faces: np.ndarray | None = None  # (m, 3) triangles, as rows of `points`
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    crs: str | None = None  # WKT
    name: str = "cloud"  # What messages call it.
    comments: tuple[str, ...] = ()
    stations: tuple[Station, ...] = ()
    # Not an argument, so that it cannot outlive the points that it describes.
    layout: Layout = field(default=Layout(), init=False)

    def __post_init__(self) -> None:
        points = _numbers(self.points, self.name, "points")
        if points.ndim != 2 or not points.shape[1]:
            raise RegotError(
                f"{self.name}: the points have shape {points.shape}; give an (n, d) array"
            )
        parts: dict[str, Any] = {"points": points}
        if self.normals is not None:
            parts["normals"] = _numbers(self.normals, self.name, "normals")
        if self.faces is not None:
            parts["faces"] = _numbers(self.faces, self.name, "faces", np.int64)
        parts["fields"] = {key: np.array(values) for key, values in self.fields.items()}
        self.__setstate__(parts)
        self._check()

    @staticmethod
    def adopt(points: np.ndarray, **parts: Any) -> "Cloud":
        """A cloud that takes arrays over without a copy. The caller must let go of them."""
        cloud = _BLANK._with(points=np.ascontiguousarray(points, float), **{"fields": {}} | parts)
        cloud._check()
        return cloud

    def __setstate__(self, parts: dict[str, Any]) -> None:
        self.__dict__.update(parts)
        for array in (self.points, self.normals, self.faces, *self.fields.values()):
            if array is not None:
                array.flags.writeable = False

    def _with(self, **parts: Any) -> "Cloud":
        cloud = object.__new__(type(self))
        cloud.__setstate__(self.__dict__ | parts)
        return cloud

    def _check(self) -> None:
        if self.normals is not None and self.normals.shape != self.points.shape:
            raise RegotError(
                f"{self.name}: the normals have shape {self.normals.shape}; "
                f"give one for each point, {self.points.shape}"
            )
        for key, values in self.fields.items():
            if not isinstance(key, str) or values.shape[:1] != (len(self),):
                raise RegotError(
                    f"{self.name}: field {key!r} has shape {values.shape}; "
                    f"give it a name and a value for each of the {len(self)} points"
                )
        if self.stations and sum(station.count for station in self.stations) != len(self):
            raise RegotError(f"{self.name}: its stations do not count its points; give stations=()")
        if self.faces is None:
            return
        if self.faces.ndim != 2 or self.faces.shape[1] != 3:
            raise RegotError(
                f"{self.name}: the faces have shape {self.faces.shape}; give (m, 3) triangles"
            )
        if not len(self.faces):
            self.__dict__["faces"] = None
        elif self.faces.min() < 0 or self.faces.max() >= len(self):
            raise RegotError(
                f"{self.name}: a face names a vertex that is not among its {len(self)}; "
                "repair the mesh, or export it again"
            )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Cloud":
        """The points of a mask, indices or a slice, and the faces that keep all their corners."""
        from regot.geometry.rows import cut

        return cut(self, rows)

    __iter__ = None  # Or Python and NumPy would take a cloud for a list of clouds.

    def __repr__(self) -> str:
        parts = [f"{len(self):,} points in {self.dim}-D"]
        parts += ["normals"] * (self.normals is not None)
        parts += [] if self.faces is None else [f"{len(self.faces):,} triangles"]
        return f"<Cloud {self.name!r}: {', '.join([*parts, *self.fields])}>"

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    def transformed(self, transform: Any) -> "Cloud":
        """The cloud moved by a rigid motion or a similarity, with all that has a place or a
        direction. What is missing stays so, and a change of unit ends the CRS."""
        pose = checked_pose(transform, "transform", self.dim)
        normals, motion, gaps = self.normals, self.layout.motion, gaps_in(self)
        with np.errstate(invalid="ignore", over="ignore"):  # Non-finite rows stay so.
            points = move(self.points, pose)
            if normals is not None:
                normals = normals @ (pose[:-1, :-1].T / scale_of(pose))
            fields = {**self.fields, **(moved_fields(self.fields, pose) if self.dim == 3 else {})}
            if len(gaps.void):
                points[gaps.void] = self._moved_voids(gaps.void, pose, points)
        points[gaps.no_return] = 0
        motion = pose if motion is None else pose @ motion
        moved = self._with(
            points=points,
            normals=normals,
            fields=fields,
            stations=tuple(replace(each, pose=pose @ each.pose) for each in self.stations),
            layout=replace(self.layout, motion=motion, marks=None),
        )
        return moved._without_crs() if abs(scale_of(pose) - 1) > UNIT_CHANGE else moved

    def _moved_voids(self, rows: np.ndarray, pose: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """A void moves as if it lay at the usual height, and keeps its mark: NaN, if that would
        now pass for a height."""
        real, voids, whole = ~missing_rows(self), self.points[rows], self.layout.marks
        if not whole and not real.any():
            return voids
        marks = voids[:, -1].copy()
        voids[:, -1] = whole.usual_height if whole else self.points[real, -1].mean()
        voids = move(voids, pose)
        voids[:, -1] = marks
        moved[rows] = voids
        if whole:
            still = ~at_marks(marks, whole.crowded_once_moved)
        else:
            still = np.isin(rows, gaps_in(self._with(points=moved.view(), stations=())).void)
        return np.where(still[:, None], voids, np.nan)

    def with_plain_gaps(self) -> "Cloud":
        """The cloud with its missing returns at 0 0 0, where they are known with no station."""
        rows = gaps_in(self).no_return if self.stations else np.empty(0, int)
        if not self.points[rows].any():
            return self
        points = self.points.copy()
        points[rows] = 0
        return self._with(points=points)

    def thinned(self, voxel: float) -> "Cloud":
        """Of the points in each cell of a grid, the one nearest their centroid, as it was."""
        from regot.geometry.rows import thinned

        return thinned(self, voxel)

    @staticmethod
    def concatenate(clouds: Iterable["Cloud"]) -> "Cloud":
        """Clouds that are in one frame, end to end, with every field that any of them has."""
        from regot.geometry.rows import concatenated

        return concatenated(clouds)

    def with_field(self, name: str, values: Any) -> "Cloud":
        """The cloud with a value for each point added, or replaced, under `name`."""
        cloud = self._with(fields={**self.fields, name: np.array(values)})
        cloud._check()
        return cloud

    def with_crs(self, other: "Cloud") -> "Cloud":
        """The cloud with the CRS of `other`, whose frame it is now in.

        If `other` has none, the cloud keeps its own, unless it was moved far to get there.
        """
        if other.crs is None:
            return self._without_crs() if self.crs is not None and self._moved_far() else self
        layout = replace(self.layout, crs_records=other.layout.crs_records, crs_lapsed=False)
        return self._with(crs=other.crs, layout=layout)

    def _without_crs(self) -> "Cloud":
        if self.crs is None:
            return self
        return self._with(crs=None, layout=replace(self.layout, crs_records=None, crs_lapsed=True))

    def _moved_far(self) -> bool:
        rows = np.flatnonzero(~missing_rows(self))
        if self.layout.motion is None or not len(rows):
            return False
        sample = self.points[rows[:: len(rows) // 1000 + 1]]
        shift = np.median(sample - move(sample, invert(self.layout.motion)), axis=0)
        return bool(np.linalg.norm(shift) > FRAME_CHANGE + np.linalg.norm(np.ptp(sample, axis=0)))

    def colours(self) -> np.ndarray | None:
        """Red, green and blue from 0 to 1, (n, 3), if the fields hold them."""
        return fractions_of(self)

    @staticmethod
    def from_open3d(geometry: Any, name: str = "cloud") -> "Cloud":
        """From Open3D's `PointCloud` or `TriangleMesh`, legacy or tensor."""
        from regot.geometry.interop import parts_of

        return Cloud(**parts_of(geometry, name), name=name)

    def to_open3d(self, *, tensor: bool = False) -> Any:
        """A `TriangleMesh` if there are faces, else a `PointCloud`. Tensors keep every field."""
        from regot.geometry.interop import geometry_of

        parts = self.points, self.normals, self.faces, self.colours(), self.fields
        return geometry_of(*parts, name=self.name, tensor=tensor)


def _numbers(values: Any, name: str, what: str, dtype: type = float) -> np.ndarray:
    """A C-ordered copy of `values`, which must be real numbers (whole, for an integer type)."""
    try:
        if type(values) is not np.ndarray and hasattr(values, "filled"):
            values = values.astype(float).filled(np.nan)  # A masked point is a missing one.
        array = np.asarray(values)
        if array.dtype.kind in ("uifO" if dtype is float else "ui") or not array.size:
            return np.array(array, dtype=dtype, order="C")
    except (TypeError, ValueError):
        pass
    kind = "real" if dtype is float else "whole"
    raise RegotError(f"{name}: the {what} are not a table of {kind} numbers; give a 2-D array")


_BLANK = Cloud(np.empty((0, 1)))
