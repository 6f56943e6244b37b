"""Meshes that Open3D reads: FBX, USD, and glTF as text, with Draco or with sparse accessors."""

from pathlib import Path

from regot.compute import libraries
from regot.geometry.cloud import Cloud, Layout
from regot.io import columns as cols
from regot.io.files import FormatError


def read(path: Path, layout: Layout | None = None) -> Cloud:
    """Every mesh of the scene, where the scene places it."""
    io = libraries.open3d().io
    if path.suffix.lower().startswith(".usd"):  # This reader makes up normals, but alone knows USD.
        meshes = [each.mesh for each in io.read_triangle_model(str(path)).meshes]
    else:
        meshes = [io.read_triangle_mesh(str(path))]
    parts = [Cloud.from_open3d(mesh) for mesh in meshes if mesh.has_triangles()]
    if not parts:
        remedy = "check that it is whole, with its other files beside it; save points as PLY or GLB"
        raise FormatError("Open3D finds no triangles in it", remedy)
    mesh = Cloud.concatenate(parts)
    if not cols.single_suffices(mesh.points):
        cause = f"Open3D would round it by {cols.single_error(mesh.points):.2g}, so far from 0 0 0"
        raise FormatError(cause, "export it as OBJ, PLY or a plain GLB")
    return mesh._with(layout=layout or cols.plain(cols.SINGLE, None, ["the scene's materials"]))
