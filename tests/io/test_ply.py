import struct

import numpy as np
import pytest

import regot
from regot import Cloud, RegotError
from regot.geometry.poses import compose

QUARTER = compose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([10.0, 0, 0]))
XYZ = ["property float x", "property float y", "property float z"]
SQUARE = [("fff", corner) for corner in ([0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0])]


@pytest.fixture(params=["ascii", "binary_little_endian", "binary_big_endian"])
def ply(request, tmp_path):
    """`ply(header, rows)` saves a file; each row is a `struct` format and its values."""

    def save(header, rows, name="a.ply"):
        head = "\n".join(["ply", f"format {request.param} 1.0", *header, "end_header\n"]).encode()
        order = ">" if "big" in request.param else "<"
        body = [struct.pack(order + kinds, *values) for kinds, values in rows]
        if request.param == "ascii":
            words = (
                struct.unpack(order + kinds, row)
                for (kinds, _), row in zip(rows, body, strict=True)
            )
            body = [" ".join(map(str, row)).encode() + b"\n" for row in words]
        (tmp_path / name).write_bytes(head + b"".join(body))
        return tmp_path / name

    return save


def test_a_moved_file_differs_only_in_what_moved(ply):
    header = ["comment by hand", "obj_info num_cols 2", "element camera 1"]
    header += [f"property float {name}" for name in ("view_px", "view_py", "view_pz", "focal")]
    header += ["element vertex 3", "property int16 label", *XYZ, "property uint64 time"]
    header += ["element face 1", "property list uchar int vertex_indices", "property uchar red"]
    header += [f"property float n{axis}" for axis in "xyz"]

    def rows(camera, corners, normal):
        vertices = [("hfffQ", [-5, *corner, 2**60 + 1]) for corner in corners]
        return [("ffff", [*camera, 35]), *vertices, ("BiiiBfff", [3, 0, 1, 2, 9, *normal])]

    path = ply(header, rows([1, 1, 1], np.eye(3), [1, 0, 0]))
    regot.write(path, regot.read(path).transformed(QUARTER))
    moved = rows([9, 1, 1], [[10, 1, 0], [9, 0, 0], [10, 0, 1]], [0, 1, 0])
    assert path.read_bytes() == ply(header, moved, "expected.ply").read_bytes()


def test_faces_of_mixed_sizes_become_triangles(ply):
    faces = [("Biii", [3, 0, 1, 2])] * 100 + [("Biiii", [4, 0, 1, 2, 3]), ("Bii", [2, 0, 1])]
    header = ["element vertex 4", *XYZ, "element face 102", "property list uchar int vertex_index"]
    cloud = regot.read(ply(header, SQUARE + faces))
    assert cloud.faces.tolist() == [[0, 1, 2]] * 101 + [[0, 2, 3]]


def test_strips_keep_one_winding(ply):
    header = [
        "element vertex 4",
        *XYZ,
        "element tristrips 1",
        "property list int int vertex_indices",
    ]
    cloud = regot.read(ply(header, [*SQUARE, ("9i", [8, 0, 1, 3, 2, -1, 0, 1, 2])]))
    assert cloud.faces.tolist() == [[0, 1, 3], [3, 1, 2], [0, 1, 2]]


def test_lists_on_vertices_are_kept(ply):
    header = ["element vertex 2", *XYZ, "property list uchar uint views"]
    path = ply(header, [("fffBII", [1, 2, 3, 2, 7, 8]), ("fffB", [4, 5, 6, 0])])
    before, cloud = path.read_bytes(), regot.read(path)
    assert [views.tolist() for views in cloud.fields["views"]] == [[7, 8], []]
    regot.write(path, cloud)
    assert path.read_bytes() == before


def test_coordinates_widen_only_where_they_must(ply):
    camera = ["element camera 1", *[f"property float view_p{axis}" for axis in "xyz"]]
    path = ply(["element vertex 4", *XYZ, *camera], [*SQUARE, SQUARE[0]])
    cloud = regot.read(path)
    regot.write(path, cloud.transformed(compose(np.eye(3), 0.1)))
    assert b"double" not in path.read_bytes()
    regot.write(path, far := cloud.transformed(compose(np.eye(3), 5_000_000.001)))
    assert b"float" not in path.read_bytes()
    assert np.array_equal(regot.read(path).points, far.points)


def test_text_keeps_digits_that_its_declared_type_would_lose(tmp_path):
    header = "\n".join(["ply", "format ascii 1.0", "element vertex 2", *XYZ, "end_header"])
    (path := tmp_path / "a.ply").write_text(
        header + "\n512345.678 5819822.652 1\n512346 5819823 2\n"
    )
    regot.write(path, regot.read(path))
    assert regot.read(path).points[0].tolist() == [512345.678, 5819822.652, 1]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (["element vertex 4000000000", *XYZ], "declares 4,000,000,000 points"),
        (["element vertex 2", *XYZ], "more data than|past the counts"),
        (["element vertex 4", *XYZ, "element face 9", "property list uchar int v"], "cut short"),
        (["element vertex 4", "property float a", "property float b"], "no x and y"),
        (["element vertex 4", "property real x"], "line 4 is not PLY"),
    ],
)
def test_a_header_that_lies_is_refused(ply, header, message):
    with pytest.raises(RegotError, match=message):
        regot.read(ply(header, SQUARE))


def test_a_face_past_the_vertices_is_refused(ply):
    header = ["element vertex 4", *XYZ, "element face 1", "property list uchar int vertex_indices"]
    with pytest.raises(RegotError, match="not among its 4"):
        regot.read(ply(header, [*SQUARE, ("Biii", [3, 0, 1, 4])]))


def test_awkward_fields_are_renamed_converted_or_named(tmp_path, caplog):
    fields = {"two words": [1, 2], "x": [True, False], "long": [2**60 + 1, 0], "note": ["a", "b"]}
    fields |= {"pair": [[1.0, 2], [3, 4]], "red": [0.0, 1], "green": [0.2, 0], "blue": [1.0, 0]}
    regot.write(path := tmp_path / "a.ply", Cloud(np.eye(3)[:2], fields=fields))
    back = regot.read(path).fields
    assert list(back) == ["two_words", "x_2", "pair_0", "pair_1", "red", "green", "blue"]
    assert back["green"].tolist() == [51, 0]
    assert "long, note" in caplog.text


@pytest.mark.parametrize("between", [" ", "\n"])
def test_text_is_a_stream_of_values_whatever_its_lines(tmp_path, between):
    header = ["ply", "format ascii 1.0", "element vertex 3", *XYZ, "element face 1"]
    header += ["property list uchar int vertex_indices", "end_header", ""]
    (path := tmp_path / "a.ply").write_text("\n".join(header) + between.join("1000100013012"))
    cloud = regot.read(path)
    assert np.array_equal(cloud.points, np.eye(3)) and cloud.faces.tolist() == [[0, 1, 2]]
