"""Arrays to and from Open3D's point clouds and meshes, legacy and tensor."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regot.compute import libraries
from regot.errors import RegotError
from regot.geometry.colour import CHANNELS


def is_open3d(value: Any) -> bool:
    return any(kind.__module__.startswith("open3d.") for kind in type(value).__mro__)


def parts_of(geometry: Any, name: str) -> dict[str, Any]:
    """A `Cloud`'s arguments, which may share the geometry's memory."""
    o3d = libraries.open3d()
    faces = None
    if isinstance(geometry, o3d.geometry.PointCloud):
        named = {"positions": geometry.points, "normals": geometry.normals}
        named["colors"] = geometry.colors
    elif isinstance(geometry, o3d.geometry.TriangleMesh):
        named = {"positions": geometry.vertices, "normals": geometry.vertex_normals}
        named["colors"], faces = geometry.vertex_colors, np.asarray(geometry.triangles)
    elif isinstance(geometry, o3d.t.geometry.PointCloud):
        named = {key: values.cpu().numpy() for key, values in geometry.point.items()}
    elif isinstance(geometry, o3d.t.geometry.TriangleMesh):
        named = {key: values.cpu().numpy() for key, values in geometry.vertex.items()}
        if "indices" in geometry.triangle:
            faces = geometry.triangle.indices.cpu().numpy()
    else:
        raise RegotError(
            f"{name}: is a {type(geometry).__name__}; give Open3D's PointCloud or TriangleMesh"
        )
    arrays = {key: np.asarray(values) for key, values in named.items() if len(values)}
    # As Open3D itself does, ignore an attribute that only some of the points have.
    arrays = {k: v for k, v in arrays.items() if len(v) == len(arrays.get("positions", ()))}
    points, normals = arrays.pop("positions", np.empty((0, 3))), arrays.pop("normals", None)
    fields = {}
    if (colours := arrays.pop("colors", None)) is not None:
        levels = np.rint(colours * 255.0)  # Bytes are what files hold, so use them where exact.
        if colours.dtype.kind == "f" and np.abs(levels.clip(0, 255) / 255 - colours).max() < 1e-7:
            colours = levels.astype(np.uint8)
        fields = dict(zip((*CHANNELS, "alpha"), colours.T, strict=False))
    fields |= {key: v[:, 0] if v.shape[1:] == (1,) else v for key, v in arrays.items()}
    return {"points": points, "normals": normals, "faces": faces, "fields": fields}


def geometry_of(
    points: np.ndarray,
    normals: np.ndarray | None,
    faces: np.ndarray | None,
    colours: np.ndarray | None,
    fields: Mapping[str, np.ndarray],
    *,
    name: str,
    tensor: bool,
) -> Any:
    """A geometry that owns its memory. 2-D points lie in the plane z = 0."""
    if points.shape[1] > 3:
        raise RegotError(f"{name}: is {points.shape[1]}-D; Open3D holds 2-D and 3-D points only")
    o3d = libraries.open3d()
    given = {"positions": points, "normals": normals, "colors": colours}
    named = {k: np.pad(v, [(0, 0), (0, 3 - v.shape[1])]) for k, v in given.items() if v is not None}
    if not tensor:
        vectors = {key: o3d.utility.Vector3dVector(values) for key, values in named.items()}
        if faces is None:
            geometry, prefix = o3d.geometry.PointCloud(vectors.pop("positions")), ""
        else:
            triangles = o3d.utility.Vector3iVector(faces.astype(np.int32))
            geometry = o3d.geometry.TriangleMesh(vectors.pop("positions"), triangles)
            prefix = "vertex_"
        for key, vector in vectors.items():
            setattr(geometry, prefix + key, vector)
        return geometry
    for key, values in fields.items():
        if values.dtype.kind in "buif" and not (colours is not None and key in CHANNELS):
            named.setdefault(key, values.reshape(len(values), -1).copy())
    geometry = o3d.t.geometry.PointCloud() if faces is None else o3d.t.geometry.TriangleMesh()
    for key, values in named.items():
        (geometry.point if faces is None else geometry.vertex)[key] = o3d.core.Tensor(values)
    if faces is not None:
        geometry.triangle.indices = o3d.core.Tensor(faces.copy())
    return geometry
