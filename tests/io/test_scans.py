"""PCD, PTX and E57, which hold grids and sensor poses; and NumPy's and KITTI's arrays."""

import sys

import numpy as np
import pytest

import regot
from regot import RegotError
from regot.geometry.poses import compose, move

QUARTER = compose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([10.0, 0, 0]))
PCD = """VERSION 0.7
FIELDS x y z _ rgb feature t
SIZE 4 4 4 1 4 4 8
TYPE F F F U U F U
COUNT 1 1 1 2 1 2 1
WIDTH 2
HEIGHT 2
VIEWPOINT 1 0 0 1 0 0 0
POINTS 4
DATA ascii
1.0 2.0 3.0 0 0 66051 0.5 0.25 1700000000000000001
nan nan nan 0 0 0 0.0 0.0 0
4.0 5.0 6.0 0 0 255 1.0 2.0 3
7.0 8.0 9.0 0 0 0 3.0 4.0 5
"""
DAMAGE = [
    ("POINTS 4", "POINTS 5", "5 points in 2 rows of 2"),
    (" 255 ", " -1 ", "line 13 has a rgb that is no uint32"),
    ("5.0 6.0", "5.0", "line 13 holds 8 values, not 9"),
    ("5.0 6.0", "5.0 six", "line 13 is not numbers"),
    ("SIZE 4", "SIZE", "do not agree"),
]
FRAME = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
PTX = f"1\n2\n{FRAME}0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 0 0 1\n1 2 3 0.5 1 2 3\n0 0 0 0.5\n"
PTX += f"1\n1\n{FRAME}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n4 5 6 0.25 4 5 6\n"


def test_pcd_keeps_its_rows_and_fields_and_moves_its_sensor(tmp_path):
    (path := tmp_path / "a.pcd").write_text(PCD)
    cloud = regot.read(path)
    assert [cloud.fields[name][0] for name in ("red", "green", "blue")] == [1, 2, 3]
    regot.write(path, cloud)
    assert path.read_text().endswith(PCD)
    regot.write(path, cloud.transformed(QUARTER))
    (station,) = regot.read(path).stations
    assert station.grid == (2, 2)
    np.testing.assert_allclose(station.pose, QUARTER @ cloud.stations[0].pose, atol=1e-14)


def test_compressed_pcd_stays_compressed_and_open3d_reads_it(open3d, tmp_path):
    points = np.random.default_rng(0).integers(1, 10, size=(5000, 3))
    open3d.io.write_point_cloud(
        path := tmp_path / "a.pcd", regot.Cloud(points).to_open3d(), compressed=True
    )
    regot.write(path, regot.read(path).transformed(QUARTER))
    assert path.stat().st_size < 5000 * 12 / 2
    assert np.array_equal(open3d.io.read_point_cloud(path).points, move(points, QUARTER))


@pytest.mark.parametrize(("old", "new", "message"), DAMAGE)
def test_a_bad_pcd_is_refused(tmp_path, old, new, message):
    (path := tmp_path / "a.pcd").write_text(PCD.replace(old, new))
    with pytest.raises(RegotError, match=message):
        regot.read(path)


@pytest.fixture
def ptx(tmp_path):
    (tmp_path / "a.ptx").write_text(PTX)
    return tmp_path / "a.ptx"


def test_ptx_places_each_scan_and_marks_missing_returns(ptx, caplog):
    cloud = regot.read(ptx)
    np.testing.assert_equal(cloud.points, [[8, 1, 3], [np.nan] * 3, [4, 5, 6]])
    assert cloud.fields["blue"].tolist() == [3, 0, 6]
    regot.write(ptx.with_suffix(".ply"), cloud)
    assert "the sensor poses, the division into scans, the rows and columns" in caplog.text
    caplog.clear()
    regot.write(ptx.with_suffix(".ply"), cloud.with_field("scan", np.array([0, 0, 1])))
    assert "the sensor poses, the rows and columns" in caplog.text
    with pytest.raises(RegotError, match="does not write"):
        regot.write(ptx, cloud)


def test_a_cut_ptx_is_refused(ptx):
    for end in range(1, len(PTX.splitlines())):
        ptx.write_text("\n".join(PTX.splitlines()[:end]))
        if end != 12:  # The first scan is whole.
            with pytest.raises(RegotError, match="cut short"):
                regot.read(ptx)


def test_e57_gets_the_scans_poses_and_grid_of_a_ptx(ptx):
    pye57 = pytest.importorskip("pye57")
    regot.write(path := ptx.with_suffix(".e57"), regot.read(ptx))
    with pye57.E57(str(path)) as file:
        assert file.scan_count == 2
        np.testing.assert_allclose(file.scan_position(0), [[10, 0, 0]])
        assert file.read_scan_raw(0)["rowIndex"].tolist() == [0, 1]
        np.testing.assert_allclose(file.read_scan(0)["cartesianX"], [8])


def test_a_moved_e57_keeps_its_own_coordinates_and_its_images(tmp_path):
    pye57 = pytest.importorskip("pye57")
    path, library = tmp_path / "a.e57", pye57.libe57
    local = {f"cartesian{axis}": np.arange(3.0) + i for i, axis in enumerate("XYZ")}
    with pye57.E57(str(path), mode="w") as file:
        file.write_scan_raw(local, name="hall", translation=np.array([1.0, 0, 0]))
        image, blob = library.StructureNode(file.image_file), library.BlobNode(file.image_file, 4)
        file.root["images2D"].append(image)
        image.set("jpegImage", blob)
        blob.write(np.arange(4, dtype="u1"), 0, 4)
    regot.write(path, regot.read(path).transformed(QUARTER))
    with pye57.E57(str(path)) as file:
        assert file.get_header(0)["name"].value() == "hall"
        np.testing.assert_allclose(file.scan_position(0), [[10, 1, 0]])
        np.testing.assert_equal(file.read_scan_raw(0), local)
        assert file.root["images2D"][0]["jpegImage"].read_buffer().tolist() == [0, 1, 2, 3]


def test_spherical_e57_is_read(tmp_path):
    pytest.importorskip("pye57")
    from regot.io import e57, e57_tree

    columns = dict(
        zip(e57.SPHERICAL, np.array([[2, 3], [np.pi / 2, 0], [0, np.pi / 2]]), strict=True)
    )
    scan = {"points": e57_tree.Records(dict.fromkeys(columns, e57_tree.double(0)), columns)}
    e57_tree.save_tree(path := tmp_path / "a.e57", e57_tree.XmlTree({"data3D": [scan]}, {}))
    np.testing.assert_allclose(regot.read(path).points, [[0, 2, 0], [0, 0, 3]], atol=1e-15)


def test_e57_names_its_extra_when_it_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(RegotError, match=r"pye57.*\[e57\]"):
        regot.write(tmp_path / "a.e57", np.eye(3))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(6, 2), (6, 3), (6, 4), (2, 3, 3)])
def test_a_matrix_stays_a_matrix(tmp_path, shape, order):
    array = np.asarray(np.random.default_rng(0).random(shape), "f4", order)
    np.save(path := tmp_path / "a.npy", array)
    cloud = regot.read(path)
    assert np.array_equal(cloud.points, array.reshape(6, -1)[:, :3])
    regot.write(path, cloud)
    np.testing.assert_array_equal(np.load(path), array, strict=True)


@pytest.mark.parametrize("array", [np.array([{}]), np.zeros(5), np.zeros((3, 999)), np.eye(3) * 1j])
def test_other_arrays_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(RegotError, match=r"save an \(n, 3\) array"):
        regot.read(tmp_path / "a.npy")


def test_bin_takes_other_layouts_by_name_and_refuses_other_content(tmp_path):
    np.arange(15, dtype="<f4").tofile(path := tmp_path / "a.bin")
    assert regot.read(path, "x,y,z,intensity,ring").fields["ring"].tolist() == [4, 9, 14]
    for content in (path.read_bytes(), b"1.0 2.0 3.0 4.0\n", np.random.default_rng(0).bytes(1600)):
        path.write_bytes(content)
        with pytest.raises(RegotError, match="single-precision"):
            regot.read(path)


def test_pcd_padding_of_no_length_takes_no_room(tmp_path):
    head = "FIELDS x y z _ ring\nSIZE 4 4 4 1 1\nTYPE F F F U U\nCOUNT 1 1 1 0 1\nPOINTS 1\n"
    for data in (b"ascii\n1 2 3 7\n", b"binary\n" + np.array([1, 2, 3], "<f4").tobytes() + b"\7"):
        (path := tmp_path / "a.pcd").write_bytes(head.encode() + b"DATA " + data)
        cloud = regot.read(path)
        assert (cloud.points.tolist(), cloud.fields["ring"].tolist()) == ([[1, 2, 3]], [7])


def test_the_last_three_of_ten_ptx_columns_are_normals_and_turn(ptx):
    ptx.write_text(
        PTX.replace("0.5 1 2 3", "0.5 1 2 3 1 0 0").replace("25 4 5 6", "25 4 5 6 1 0 0")
    )
    assert regot.read(ptx).normals.tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]
