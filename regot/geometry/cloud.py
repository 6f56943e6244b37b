"""A point cloud or mesh, with everything that its file held."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regot.errors import RegotError
from regot.geometry.poses import checked_pose, move, scale_of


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

    @classmethod
    def adopt(cls, points: np.ndarray, **parts: Any) -> "Cloud":
        """A cloud that takes arrays over without a copy. The caller must let go of them."""
        cloud = cls(np.empty((0, 1)))._with(points=np.ascontiguousarray(points, float), **parts)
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

    def __repr__(self) -> str:
        parts = [f"{len(self):,} points in {self.dim}-D"]
        parts += ["normals"] * (self.normals is not None)
        parts += [] if self.faces is None else [f"{len(self.faces):,} triangles"]
        return f"<Cloud {self.name!r}: {', '.join([*parts, *self.fields])}>"

    @property
    def dim(self) -> int:
        return self.points.shape[1]

    def transformed(self, transform: Any) -> "Cloud":
        """The cloud moved by a rigid motion or a similarity, with its normals and sensor poses."""
        pose = checked_pose(transform, "transform", self.dim)
        normals, motion = self.normals, self.layout.motion
        with np.errstate(invalid="ignore", over="ignore"):  # Non-finite rows stay so.
            points = move(self.points, pose)
            if normals is not None:
                normals = normals @ (pose[:-1, :-1].T / scale_of(pose))
        return self._with(
            points=points,
            normals=normals,
            stations=tuple(replace(each, pose=pose @ each.pose) for each in self.stations),
            layout=replace(self.layout, motion=pose if motion is None else pose @ motion),
        )

    def with_field(self, name: str, values: Any) -> "Cloud":
        """The cloud with a value for each point added, or replaced, under `name`."""
        cloud = self._with(fields={**self.fields, name: np.array(values)})
        cloud._check()
        return cloud

    def with_crs(self, other: "Cloud") -> "Cloud":
        """The cloud with the CRS of `other`, whose frame it is now in, if `other` has one."""
        if other.crs is None:
            return self
        layout = replace(self.layout, crs_records=other.layout.crs_records)
        return self._with(crs=other.crs, layout=layout)

    def colours(self) -> np.ndarray | None:
        """Red, green and blue from 0 to 1, (n, 3), if the fields hold them."""
        named = {key.lower().removeprefix("diffuse_"): v for key, v in self.fields.items()}
        for names in (("red", "green", "blue"), "rgb"):
            if all(
                n in named and named[n].ndim == 1 and named[n].dtype.kind in "uif" for n in names
            ):
                rgb = np.column_stack([named[n] for n in names])
                # The type does not tell the depth: many LAS files hold 8 bits in 16.
                top = np.nanmax(rgb, initial=0)
                full = 65535 if top > 255 else 255 if top > 1 or rgb.dtype.kind != "f" else 1
                return np.clip(np.nan_to_num(rgb / float(full)), 0, 1, dtype=float)
        return None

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
