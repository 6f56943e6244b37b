import json
import struct

import numpy as np
import pytest

import regot
from regot import Cloud, RegotError
from regot.geometry.polygons import polygon_triangles
from regot.geometry.poses import compose

QUARTER = compose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([10.0, 0, 0]))
OBJ = """# a part
mtllib part.mtl
v {} # first
v {}
vt 0.5 0.5
v {}
vn {}
usemtl steel
f 1/1/1 2/1/1 3/1/1
f -1 -2 -3
v {}
l 1 4
"""
STL = """solid part
 facet normal {3}
  outer loop
   vertex {0}
   vertex {1}
   vertex {2}
  endloop
 endfacet
endsolid part
"""
OFF = "COFF\n# a part\n3 1 0\n{} 255 0 0 255\n{} 0 9 0 255\n{} 0 0 7 255\n3 0 1 2 0.5 0.5 0.5\n"
BEFORE = "1 0 0", "0 1 0", "0 0 1", "1 0 0", "0 0 0"
AFTER = "10.0 1.0 0.0", "9.0 0.0 0.0", "10.0 0.0 1.0", "0.0 1.0 0.0", "10.0 0.0 0.0"


@pytest.mark.parametrize(("name", "template"), [("a.obj", OBJ), ("a.stl", STL), ("a.off", OFF)])
def test_a_text_mesh_changes_only_in_what_moved(tmp_path, name, template):
    (path := tmp_path / name).write_text(template.format(*BEFORE))
    cloud = regot.read(path)
    assert cloud.faces.tolist() == [[0, 1, 2], [2, 1, 0]][: 1 + (name == "a.obj")]
    regot.write(path, cloud.transformed(QUARTER))
    assert path.read_text() == template.format(*AFTER)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obj", "v 0 0 0\n\nv 1 0\n", "line 3 is not a vertex"),
        ("a.obj", "v 0 0 0\nvt 0 0\nv 1 0 x\n", "line 3 is not numbers"),
        ("a.obj", "v 0 0 0\nv", "line 2 holds no values"),
        ("a.obj", "v 0 0 0\nf 1 1 1\nf 1 1\n", "line 3 is a face of fewer"),
        ("a.obj", "v 0 0 0\nf 1 1 2\n", "not among its 1"),
        ("a.obj", "1 2 3\n", "holds no vertices"),
        ("a.off", "OFF\n1 1 0\n0 0 0\n4 0 0 0\n", "line 4 lacks corners"),
        ("a.off", "OFF\n9000000000 0 0\n0 0 0\n", "declares 9,000,000,000 points"),
        ("a.stl", STL.format(*BEFORE)[:-15], "endsolid"),
    ],
)
def test_a_bad_text_mesh_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(RegotError, match=message):
        regot.read(tmp_path / name)


@pytest.mark.parametrize(
    ("face", "per_vertex"),
    [
        ("1//1 2/1/2 3", True),
        ("1/2 2/3 3/1", True),
        ("1//1 2//3 3//2", False),
        ("1/1/2 2 3", False),
    ],
)
def test_obj_normals_are_the_cloud_s_only_if_each_belongs_to_its_vertex(tmp_path, face, per_vertex):
    (path := tmp_path / "a.obj").write_text("v 0 0 0\nvn 0 0 1\n" * 3 + f"f {face}\n")
    cloud = regot.read(path)
    assert cloud.faces.tolist() == [[0, 1, 2]] and (cloud.normals is not None) == per_vertex


def test_modelnet_s_glued_header_is_read(tmp_path):
    (path := tmp_path / "a.off").write_text("OFF3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")
    assert regot.read(path).faces.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("corners", [4, 5, 8, 30])
def test_the_triangles_of_a_concave_face_cover_just_its_area(corners):
    rng = np.random.default_rng(0)
    for _ in range(30):
        angles = (np.arange(corners) + 0.9 * rng.random(corners)) * 2 * np.pi / corners
        ring = rng.uniform(0.1, 1, corners) * np.exp(1j * angles)
        frame = np.linalg.qr(rng.normal(size=(3, 3)))[0][:2]
        points = np.column_stack([ring.real, ring.imag]) @ frame
        a, b, c = points[polygon_triangles(np.arange(corners), np.array([corners]), points).T]
        assert np.cross(b - a, c - a).sum(axis=0) @ np.cross(*frame) > 0  # Its winding is kept.
        area = (ring.conj() * np.roll(ring, -1)).imag.sum()
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() == pytest.approx(area)


def test_binary_stl_may_begin_with_solid_and_keeps_its_attributes(tmp_path):
    def content(*numbers):
        return b"solid".ljust(80) + struct.pack("<I12fH", 1, *numbers, 31)

    (path := tmp_path / "a.stl").write_bytes(content(1, 0, 0, *np.eye(3).ravel()))
    regot.write(path, regot.read(path).transformed(QUARTER))
    assert path.read_bytes() == content(0, 1, 0, 10, 1, 0, 9, 0, 0, 10, 0, 1)
    with pytest.raises(RegotError, match="holds triangles"):
        regot.write(path, np.eye(3))


def edited_glb(path, **changes):
    regot.write(path, Cloud(np.eye(3), faces=[[0, 1, 2]]))
    data = path.read_bytes()
    end = 20 + int.from_bytes(data[12:16], "little")
    head = json.dumps(json.loads(data[20:end]) | changes).encode()
    head += b" " * (-len(head) % 4)
    sizes = struct.pack("<II", 20 + len(head) + len(data) - end, len(head))
    path.write_bytes(data[:8] + sizes + b"JSON" + head + data[end:])
    return path


def test_glb_places_its_nodes_and_keeps_its_scene(open3d, tmp_path):
    turn = {"mesh": 0, "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 2, 2]}
    nodes = [{"translation": [0, 0, 5], "children": [1]}, turn]
    path = edited_glb(tmp_path / "a.glb", nodes=nodes, materials=[{"name": "steel"}])
    cloud = regot.read(path)
    np.testing.assert_allclose(cloud.points, [[0, 2, 5], [-2, 0, 5], [0, 0, 7]], atol=1e-14)
    regot.write(path, moved := cloud.transformed(QUARTER))
    assert b"steel" in path.read_bytes()
    np.testing.assert_allclose(open3d.io.read_triangle_mesh(path).vertices, moved.points, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes": [{"children": [0]}]}, "a node twice"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "meshopt"),
        ({"nodes": [{"mesh": 0, "extensions": {"EXT_mesh_gpu_instancing": {}}}]}, "instancing"),
        ({"buffers": [{"uri": "other.bin"}]}, "other.bin; put that file beside it"),
        ({"nodes": [7]}, "damaged"),
    ],
)
def test_a_glb_that_cannot_be_read_says_why(tmp_path, changes, message):
    with pytest.raises(RegotError, match=message):
        regot.read(edited_glb(tmp_path / "a.glb", **changes))


def test_a_glb_with_a_sparse_accessor_is_read_and_moved(open3d, tmp_path):
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5125}}
    sparse["values"] = {"bufferView": 0, "byteOffset": 4}  # The first vertex becomes 0 0 0.
    positions = {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}
    indices = {"bufferView": 1, "componentType": 5125, "count": 3, "type": "SCALAR"}
    path = edited_glb(tmp_path / "a.glb", accessors=[positions | {"sparse": sparse}, indices])
    cloud = regot.read(path)
    assert cloud.points.tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 1]]
    regot.write(path, moved := cloud.transformed(QUARTER))
    np.testing.assert_allclose(regot.read(path).points, moved.points, atol=1e-6)


def test_a_gltf_of_points_which_open3d_skips_is_read(tmp_path):
    regot.write(tmp_path / "a.glb", np.eye(3))
    document = regot.read(tmp_path / "a.glb").layout.header.document
    document["buffers"][0]["uri"] = "the%20points.bin"
    np.eye(3, dtype="<f4").tofile(tmp_path / "the points.bin")
    (tmp_path / "a.gltf").write_text(json.dumps(document))
    assert np.array_equal(regot.read(tmp_path / "a.gltf").points, np.eye(3))
