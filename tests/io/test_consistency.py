"""A file that has been moved or converted means to other programs what it meant before."""

import csv
import json
import os
import signal
import struct

import laspy
import numpy as np
import pyproj
import pytest
from scipy.spatial.transform import Rotation

import regot
from regot import Cloud, RegotError
from regot.geometry.cloud import Station
from regot.geometry.missing import missing_rows
from regot.geometry.poses import compose, move
from regot.io import check_units
from regot.io.crs import declared

POSE = compose(Rotation.from_rotvec([0.1, 0.2, 0.7]).as_matrix(), np.array([3.0, -2, 0.5]))
POINTS = np.random.default_rng(0).integers(8, 800, (30, 3)) / 8
BYTES = np.random.default_rng(1).integers(256, size=(30, 3), dtype="u1")
FACES = np.arange(30).reshape(-1, 3)
SOME = np.arange(30) % 4 == 1


def coloured(cloud, colours):
    for name, values in zip(("red", "green", "blue"), colours.T, strict=True):
        cloud = cloud.with_field(name, values)
    return cloud


def again(path, cloud):
    if path.suffix == ".e57":
        pytest.importorskip("pye57")
    regot.write(path, cloud)
    return regot.read(path)


def new_las(point_format, version="1.4", **fields):
    data = laspy.LasData(laspy.LasHeader(version=version, point_format=point_format))
    data.header.scales = [0.001] * 3
    data.x, data.y, data.z = POINTS.T
    for name, values in fields.items():
        data[name] = values
    return data


def viewpoint_of(path):
    line = path.read_bytes().split(b"VIEWPOINT")[1].splitlines()[0]
    numbers = np.array(line.split(), float)
    return compose(Rotation.from_quat(numbers[3:], scalar_first=True).as_matrix(), numbers[:3])


@pytest.mark.parametrize("viewpoint", [b"0 0 0 1 0 0 0", b"1 2 3 0.6 0 0 0.8"])
def test_a_pcd_moves_once_whether_or_not_a_viewer_applies_its_viewpoint(tmp_path, viewpoint):
    regot.write(path := tmp_path / "a.pcd", POINTS)
    path.write_bytes(path.read_bytes().replace(b"0 0 0 1 0 0 0", viewpoint))
    view, moved = viewpoint_of(path), again(path, regot.read(path).transformed(POSE))
    np.testing.assert_allclose(moved.points, move(POINTS, POSE), atol=1e-4)
    seen = move(moved.points, viewpoint_of(path))
    np.testing.assert_allclose(seen, move(POINTS, POSE @ view), atol=1e-4)
    np.testing.assert_allclose(moved.stations[0].pose, POSE @ view, atol=1e-12)
    assert moved.comments == ()


def test_points_that_are_already_placed_get_no_viewpoint(tmp_path):
    back = again(tmp_path / "a.pcd", Cloud(POINTS, stations=(Station(30, POSE),)))
    assert np.array_equal(viewpoint_of(tmp_path / "a.pcd"), np.eye(4))
    np.testing.assert_allclose(back.stations[0].pose, POSE, atol=1e-12)


@pytest.mark.parametrize("kind", ["zeros", "station", "void", "huge", "withheld"])
@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".laz", ".e57", ".csv", ".pts", ".npy", ".obj"])
def test_missing_points_never_become_real_in_a_file(tmp_path, suffix, kind):
    points, parts = POINTS.copy(), {}
    if kind == "withheld":
        parts = {"fields": {"withheld": SOME.astype("u1")}}
    elif kind == "station":
        points[SOME], parts = POSE[:3, 3], {"stations": (Station(30, POSE),)}
    else:
        points[SOME, 0 if kind == "zeros" else 2 :] = {"zeros": 0, "void": -9999, "huge": 1e38}[
            kind
        ]
    far = compose(POSE[:3, :3], np.array([5e5, 5e6, 0]))
    first = again(path := tmp_path / f"a{suffix}", Cloud(points, **parts))
    for cloud, pose in ((first, np.eye(4)), (again(path, first.transformed(far)), far)):
        real = cloud.points[~missing_rows(cloud)]
        np.testing.assert_allclose(real, move(POINTS[~SOME], pose), rtol=0, atol=1e-3)


def test_zeros_that_the_offsets_of_las_cannot_hit_are_still_missing(tmp_path):
    data = new_las(6)
    data.change_scaling(offsets=[0.12345, 1.00031, -7.7777])
    data.x, data.y, data.z = (POINTS * ~SOME[:, None]).T
    data.write(tmp_path / "a.las")
    assert np.array_equal(missing_rows(regot.read(tmp_path / "a.las")), SOME)


@pytest.mark.parametrize("suffix", [".e57", ".glb"])
def test_feet_become_metres_in_a_format_that_has_no_other_unit(tmp_path, caplog, suffix):
    feet = Cloud(POINTS, crs=pyproj.CRS("EPSG:2263+6360").to_wkt())
    back = again(tmp_path / f"a{suffix}", feet)
    np.testing.assert_allclose(back.points, POINTS * 1200 / 3937, rtol=1e-6)
    assert "converted from the US survey foot" in caplog.text
    assert declared(back).horizontal.metres == declared(back).height.metres == 1
    if back.crs:  # The same place on the ground.
        to_feet = pyproj.Transformer.from_crs(back.crs, "EPSG:2263")
        np.testing.assert_allclose(to_feet.transform(*back.points[0, :2]), POINTS[0, :2], atol=1e-4)
    with pytest.raises(RegotError, match="its unit is the metre"):
        check_units(back, feet, scaled=False)
    with pytest.raises(RegotError, match="degrees"):
        regot.write(tmp_path / f"a{suffix}", Cloud(POINTS, crs=pyproj.CRS(4326).to_wkt()))


def test_a_matrix_in_single_precision_changes_only_the_poses_of_an_e57(tmp_path):
    pye57 = pytest.importorskip("pye57")
    cloud = again(path := tmp_path / "a.e57", POINTS + np.array([5e5, 5e6, 0]))
    moved = cloud.transformed(POSE.astype("f4"))
    np.testing.assert_allclose(again(path, moved).points, moved.points, rtol=0, atol=1e-4)
    with pye57.E57(str(path)) as file:
        assert np.array_equal(file.read_scan_raw(0)["cartesianX"], cloud.points[:, 0])


def test_the_files_that_a_mesh_refers_to_are_found_from_another_folder(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("a b.mtl", "c.mtl", "d.mtl", "skin.png"):
        (tmp_path / name).touch()
    mesh = "mtllib a b.mtl\nmtllib c.mtl d.mtl lost.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
    (tmp_path / "a.obj").write_text(mesh)
    regot.write(tmp_path / "a.ply", Cloud(POINTS, comments=("TextureFile skin.png",)))
    expected = {
        "a.obj": b"mtllib ../a b.mtl\nmtllib ../c.mtl ../d.mtl lost.mtl\n",
        "a.ply": b"comment TextureFile ../skin.png\n",
    }
    for name, lines in expected.items():
        regot.write(tmp_path / "out" / name, regot.read(tmp_path / name).transformed(POSE))
        assert lines in (tmp_path / "out" / name).read_bytes()


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".pts", ".off", ".xyzrgb"])
@pytest.mark.parametrize("widened", [1, 256, 257])
def test_colour_takes_the_depth_of_its_format(open3d, tmp_path, suffix, widened):
    red, green, blue = BYTES.T.astype("u2") * widened
    new_las(7, red=red, green=green, blue=blue).write(tmp_path / "a.las")
    cloud = again(path := tmp_path / f"a{suffix}", regot.read(tmp_path / "a.las"))
    if suffix != ".off":
        np.testing.assert_allclose(open3d.io.read_point_cloud(path).colors, BYTES / 255, atol=1e-6)
    regot.write(tmp_path / "b.las", cloud)
    assert np.array_equal(laspy.read(tmp_path / "b.las").red, BYTES[:, 0].astype("u2") * 256)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".e57", ".pts", ".obj", ".off", ".glb"])
def test_colours_added_or_replaced_are_written(request, tmp_path, suffix):
    cloud = again(path := tmp_path / f"a{suffix}", Cloud(POINTS, faces=FACES))
    for colours in (BYTES, BYTES[::-1] / 255):
        cloud = again(path, coloured(cloud, colours))
        np.testing.assert_allclose(
            cloud.colours(), colours / colours.max() * BYTES.max() / 255, atol=2e-3
        )
    if suffix == ".las":
        assert laspy.read(path).point_format.id == 7
    if suffix == ".glb":
        seen = request.getfixturevalue("open3d").io.read_triangle_mesh(path).vertex_colors
        np.testing.assert_allclose(seen, cloud.colours(), atol=1e-6)
    assert suffix != ".pcd" or b" rgb\n" in path.read_bytes()


def test_twelve_bits_of_colour_in_an_e57_are_not_dark(tmp_path):
    pytest.importorskip("pye57")
    from regot.io import e57_tree

    regot.write(path := tmp_path / "a.e57", coloured(Cloud(POINTS), BYTES.astype("u2") * 16))
    tree = e57_tree.load_tree(path)
    limits = tree.root["data3D"][0]["colorLimits"]
    limits |= {key: e57_tree.integer(4095) for key in limits if key.endswith("Maximum")}
    e57_tree.save_tree(path, tree)
    np.testing.assert_allclose(regot.read(path).colours(), BYTES / 255, atol=5e-3)


@pytest.mark.parametrize("point_format", [9, 10])
def test_waveforms_of_several_channels_are_not_garbled(tmp_path, point_format):
    new_las(point_format, scanner_channel=SOME * 1, x_t=POINTS[:, 0]).write(tmp_path / "a.las")
    with pytest.raises(RegotError, match=r"waveforms.*write \.las"):
        regot.write(tmp_path / "a.laz", regot.read(tmp_path / "a.las"))
    assert os.listdir(tmp_path) == ["a.las"]
    one = again(tmp_path / "a.laz", regot.read(tmp_path / "a.las")[SOME])
    assert np.array_equal(one.fields["x_t"], POINTS[SOME, 0])


@pytest.mark.parametrize("channels", [1, 2])
def test_laz_of_item_version_4_is_read_or_refused_for_what_it_is(tmp_path, channels):
    new_las(7, scanner_channel=np.arange(30) % channels).write(path := tmp_path / "a.laz")
    data = bytearray(path.read_bytes())
    at = data.index(b"laszip encoded") + 52
    data[at + 38] = data[at + 44] = 4
    path.write_bytes(data)
    if channels == 1:
        np.testing.assert_allclose(regot.read(path).points, POINTS)
    else:
        with pytest.raises(RegotError, match="item version 4"):
            regot.read(path)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_inside_the_laz_codec_is_an_interrupt(tmp_path, monkeypatch):
    class Interrupted(laspy.LasWriter):
        def write_points(self, points):
            write, self.dest.write = self.dest.write, lambda data: interrupt(write, data)
            super().write_points(points)

    def interrupt(write, data):
        signal.raise_signal(signal.SIGINT)
        return write(data)

    monkeypatch.setattr(laspy, "LasWriter", Interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        regot.write(tmp_path / "a.laz", np.random.default_rng(0).random((60_000, 3)))
    signal.signal(signal.SIGINT, before)
    assert not os.listdir(tmp_path)


def test_a_new_field_leaves_the_records_of_other_extra_bytes_alone(tmp_path):
    data = new_las(6)
    data.add_extra_dim(laspy.ExtraBytesParams("gain", "u2", "of the receiver"))
    data.write(path := tmp_path / "a.las")
    content = bytearray(path.read_bytes())
    at = content.index(b"gain") - 4
    content[at + 3] = 0b111  # It states no_data, min and max.
    struct.pack_into("<Q16xQ16xQ", content, at + 40, 65535, 3, 900)
    path.write_bytes(content)
    back = again(path, regot.read(path).with_field("residual", POINTS[:, 0]))
    assert content[at : at + 192] in path.read_bytes()
    assert np.array_equal(back.fields["residual"], POINTS[:, 0])


def keyed(path, keys, wkt=None, bit=False):
    data = new_las(3, "1.4" if wkt else "1.2")
    entries = [1, 1, 0, len(keys), *(n for k, v in keys.items() for n in (k, 0, 1, v))]
    data.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()))
    if wkt:
        data.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", wkt.encode() + b"\0"))
    data.header.global_encoding.wkt = bit
    data.write(path)
    return regot.read(path)


@pytest.mark.parametrize("projection", [32633, 32767])
def test_a_new_point_format_gets_its_crs_as_wkt(tmp_path, projection):
    old = keyed(tmp_path / "old.las", {1024: 1, 3072: projection, 3076: 9001})
    back = again(tmp_path / "a.las", Cloud(POINTS).with_crs(old))
    header = laspy.read(tmp_path / "a.las").header
    assert header.point_format.id == 6 and header.global_encoding.wkt
    assert header.vlrs.get("WktCoordinateSystemVlr") and back.crs == old.crs


@pytest.mark.parametrize(("bit", "code"), [(False, 32633), (True, 2263)])
def test_the_wkt_bit_says_which_crs_rules(tmp_path, bit, code):
    cloud = keyed(tmp_path / "a.las", {1024: 1, 3072: 32633}, pyproj.CRS(2263).to_wkt(), bit)
    for point_format, version in ((3, "1.2"), (6, "1.4")):
        new_las(point_format, version).write(path := tmp_path / "b.las")
        taken = again(path, regot.read(path).with_crs(cloud))
        assert {pyproj.CRS(each.crs).to_epsg() for each in (cloud, taken)} == {code}


@pytest.mark.parametrize("code", [4326, 4978])
def test_geocentric_keys_are_not_degrees(tmp_path, code):
    cloud = keyed(tmp_path / "a.las", {1024: 3, 2048: code})
    assert not declared(cloud).angular and declared(cloud).horizontal.metres == 1


def test_a_cut_cloud_keeps_the_layout_of_its_las_or_table(tmp_path):
    new_las(1, "1.2", gps_time=np.arange(30)).write(path := tmp_path / "a.las")
    assert again(path, regot.read(path)[SOME]).fields["gps_time"].tolist() == list(range(1, 30, 4))
    assert laspy.read(path).point_format.id == 1
    (path := tmp_path / "a.txt").write_text("x;y;z;v\n3\n1,5;2;3;0,10\n4;5;6;0,20\n7;8;9;0,30\n")
    regot.write(path, regot.read(path)[[2, 0]])
    assert path.read_text() == "x;y;z;v\n2\n7,0;8,0;9,0;0,30\n1,5;2,0;3,0;0,10\n"


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10", "1.2"],
        ["1.10", "2.50", "1E5"],
        ["7", "007", "8"],
        ["0x1F", "1", "2"],
        ["12345678901234567890123", "1", "2"],
        ["two\r\nlines", "# and\n\n// more\n1,2,3,4", 'a "b", c'],
        ["NA", " kerb ", "=1+1"],
    ],
)
def test_labels_come_back_as_they_were_typed(tmp_path, labels, suffix):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([["x", "y", "z", "peg"], *([1.5, 2, 3, label] for label in labels)])
    cloud = regot.read(tmp_path / "a.csv")
    assert len(set(cloud.fields["peg"].tolist())) == 3
    regot.write(path := tmp_path / f"b{suffix}", cloud.transformed(POSE))
    with path.open(newline="") as file:
        rows = list(csv.reader(file, delimiter=",\t"[suffix == ".tsv"]))
    assert [row[3] for row in rows[1:]] == labels


def test_open3d_reads_the_meshes_that_regot_has_no_reader_for(open3d, tmp_path):
    mesh = Cloud(POINTS, faces=FACES).to_open3d(tensor=True)
    open3d.t.io.write_triangle_mesh(tmp_path / "a.gltf", mesh)
    names = ["a.gltf"]
    if open3d.t.io.write_triangle_mesh(tmp_path / "a.fbx", mesh):  # From version 0.20, as is USD.
        (tmp_path / "a.usda").write_text(
            f'#usda 1.0\ndef Mesh "part" {{\nint[] faceVertexCounts = {[3] * 10}\n'
            f"int[] faceVertexIndices = {list(range(30))}\n"
            f"point3f[] points = {list(map(tuple, POINTS.tolist()))}\n}}\n"
        )
        names += ["a.fbx", "a.usda"]
    for cloud in (regot.read(tmp_path / name) for name in names):
        assert np.array_equal(cloud.points[cloud.faces], POINTS[FACES])
    document = json.loads((tmp_path / "a.gltf").read_text())
    document["nodes"] = [{"mesh": 0}, {"mesh": 0, "translation": [0, 0, 500]}]
    document["scenes"][0]["nodes"] = [0, 1]
    head = json.dumps(document).encode().ljust(8000)
    sizes = struct.pack("<III", 2, 20 + len(head), len(head))
    (tmp_path / "b.glb").write_bytes(b"glTF" + sizes + b"JSON" + head)  # Its buffer is a.bin.
    (tmp_path / "out").mkdir()
    moved = again(tmp_path / "out/b.glb", regot.read(tmp_path / "b.glb").transformed(POSE))
    expected = move(np.vstack([POINTS, POINTS + np.array([0, 0, 500])]), POSE)
    np.testing.assert_allclose(moved.points[moved.faces.ravel()], expected, atol=1e-3)

    document["nodes"][1]["translation"] = document["nodes"][0]["translation"] = [5e5, 5e6, 0]
    (tmp_path / "a.gltf").write_text(json.dumps(document))
    (tmp_path / "a.fbx").write_bytes(b"Kaydara FBX Binary  \0")
    for name, cause in (("a.gltf", "would round it"), ("a.fbx", "no triangles")):
        with pytest.raises(RegotError, match=cause):
            regot.read(tmp_path / name)
