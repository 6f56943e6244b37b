"""A file that is gone through in parts, against the same file read whole."""

import tracemalloc

import laspy
import numpy as np
import pytest

import regot
from regot import io
from regot.geometry.angles import rotation_from
from regot.geometry.cloud import Station
from regot.geometry.poses import compose
from regot.io import large
from regot.io.parts import write_moved
from regot.measure.sample import Sample, sample_of
from regot.prepare import points as search

COUNT, PART = 3000, 700
SUFFIXES = "ply", "pcd", "las", "laz"
WKT = 'LOCAL_CS["site grid",UNIT["metre",1]]'
TURN = rotation_from(np.array([0.1, -0.2, 0.7]))
POSES = {
    "near": compose(TURN, np.array([1.0, 2, 3])),
    "to a map": compose(TURN, np.array([5e5, 5e6, 30])),
    "still": np.eye(4),
    "to another unit": compose(10 * TURN),
    "down to the voids": compose(np.eye(3), np.array([0, 0, -9990.0])),
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    monkeypatch.setattr(large, "part_rows", lambda _: PART)


def cloud_with(quirk):
    """Each quirk is in a row or two of the later parts, and decides something for all."""
    rng = np.random.default_rng(0)
    points = rng.integers(-8000, 8000, (COUNT, 3)) / 8 / 125
    fields = {name: rng.integers(256, size=COUNT).astype("u2") for name in ("red", "green", "blue")}
    fields |= {"intensity": rng.integers(999, size=COUNT).astype(float), "id": np.arange(COUNT)}
    normals, stations = rng.normal(size=(COUNT, 3)).astype("f4"), ()
    if quirk == "zeros apart":
        points[[5, 2900]] = 0
    elif quirk == "one zero":
        points[0] = 0
    elif quirk == "voids":
        points[[5, *range(1400, 2100)], 2] = -9999
    elif quirk == "deep ground":
        points[[5, 2900], 2] = -9999, -9990
    elif quirk == "not finite":
        points[:PART], points[2500, 0], fields["intensity"][1500] = np.nan, np.inf, np.nan
    elif quirk == "late values":
        points[2901, 0] += 1e-5
        fields["red"][2903], fields["intensity"][2905], fields["id"][2907] = 1001, 7.5, 2**40
    elif quirk == "a station":
        stations = (Station(COUNT, compose(TURN, np.array([1.0, 2, 4])), (50, 60)),)
        points[[5, 2900]] = 1, 2, 4
    elif quirk == "singles":
        points = points.astype("f4")
        fields = {name: fields[name].astype("u1") for name in ("red", "green", "blue")}
        fields |= {f"vp_{axis}": rng.random(COUNT, "f4") for axis in "xyz"}
        fields["pair"] = rng.random((COUNT, 2))
    elif quirk == "flat":
        points, normals = points[:, :2], None
    return regot.Cloud(points, normals, None, fields, WKT, comments=("Day 2",), stations=stations)


def assert_written_alike(path, pose, suffix, caplog, frame=None):
    whole, parted = (path.with_name(f"{name}.{suffix}") for name in ("whole", "parts"))
    caplog.clear()
    moved = regot.read(path).transformed(pose)
    regot.write(whole, moved if frame is None else moved.with_crs(frame))
    warnings = [message.replace("whole.", "parts.") for message in caplog.messages]
    caplog.clear()
    write_moved(parted, io.open_large(path), pose, frame)
    assert caplog.messages == warnings
    found, wanted = regot.read(parted), regot.read(whole)
    if (wanted.points[:, -1] == -9999).any():  # Voids move at a mean height, which rounds.
        np.testing.assert_allclose(found.points, wanted.points, rtol=1e-12)
        assert parted.stat().st_size == whole.stat().st_size
    else:
        assert parted.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("given", SUFFIXES[:3])
@pytest.mark.parametrize(
    "quirk",
    [
        *("zeros apart", "one zero", "voids", "deep ground", "not finite"),
        *("late values", "a station", "singles"),
    ],
)
def test_parts_are_written_as_the_whole_is(tmp_path, caplog, quirk, given):
    regot.write(path := tmp_path / f"given.{given}", cloud_with(quirk))
    for pose in POSES.values():
        for suffix in SUFFIXES[:3]:
            assert_written_alike(path, pose, suffix, caplog)


def test_laz_and_a_flat_cloud_are_too(tmp_path, caplog):
    regot.write(tmp_path / "a.laz", cloud_with("zeros apart"))
    regot.write(tmp_path / "flat.ply", cloud_with("flat"))
    for suffix in SUFFIXES:
        assert_written_alike(tmp_path / "a.laz", POSES["near"], suffix, caplog)
        assert_written_alike(tmp_path / "flat.ply", compose(np.eye(2), 5e6), suffix, caplog)


@pytest.mark.parametrize("crs", [None, WKT.replace("site", "town")])
def test_the_crs_is_taken_or_lapses(tmp_path, caplog, crs):
    regot.write(tmp_path / "a.las", cloud_with("one zero"))
    frame = regot.Cloud(np.eye(3), crs=crs)
    assert_written_alike(tmp_path / "a.las", POSES["to a map"], "las", caplog, frame)
    assert regot.read(tmp_path / "parts.las").crs == crs


def test_a_pcd_keeps_its_padding_and_an_alpha_that_one_point_uses(tmp_path, caplog):
    rows = np.zeros(COUNT, [("xyz", "f4", 3), ("_", "u1", 4), ("rgb", "u4")])
    rows["xyz"], rows["rgb"] = cloud_with("singles").points, np.arange(COUNT)
    rows["_"][:, 0], rows["rgb"][-1] = np.arange(COUNT) % 251, 2**31
    head = "FIELDS x y z _ rgb\nSIZE 4 4 4 1 4\nTYPE F F F U U\nCOUNT 1 1 1 4 1\n"
    head += f"POINTS {COUNT}\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(head.encode() + rows.tobytes())
    for suffix in SUFFIXES:
        assert_written_alike(tmp_path / "a.pcd", POSES["near"], suffix, caplog)


def test_a_big_endian_ply_keeps_its_camera(tmp_path, caplog):
    head = f"ply\nformat binary_big_endian 1.0\nelement vertex {COUNT}\n"
    head += "".join(f"property float {axis}\n" for axis in "xyz") + "element camera 1\n"
    head += "".join(f"property float view_p{axis}\n" for axis in "xyz") + "end_header\n"
    rows = np.vstack([cloud_with("singles").points, [1, 2, 3]]).astype(">f4")
    (tmp_path / "a.ply").write_bytes(head.encode() + rows.tobytes())
    for pose in POSES.values():
        assert_written_alike(tmp_path / "a.ply", pose, "ply", caplog)


def test_a_las_keeps_its_extended_records_and_may_be_its_own_output(tmp_path):
    regot.write(path := tmp_path / "a.laz", cloud_with("one zero"))
    las = laspy.read(path)
    las.evlrs.append(laspy.VLR("mine", 1, "", b"kept"))
    las.write(path)
    wanted = regot.read(path).transformed(POSES["near"]).points
    write_moved(path, io.open_large(path), POSES["near"], None)
    np.testing.assert_allclose(regot.read(path).points, wanted, atol=5.1e-4)
    assert laspy.read(path).evlrs[-1].record_data == b"kept"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_cut_or_changes_is_refused(tmp_path, suffix):
    regot.write(path := tmp_path / f"a.{suffix}", cloud_with("singles"))
    opened = io.open_large(path)
    path.write_bytes(path.read_bytes()[:-5000])
    for file in (lambda: opened, lambda: io.open_large(path)):
        with pytest.raises(regot.RegotError, match=rf"a\.{suffix}: (is cut|changed)"):
            write_moved(tmp_path / "b.ply", file(), POSES["near"], None)
    assert list(tmp_path.iterdir()) == [path]


def test_meshes_and_text_are_read_whole(tmp_path):
    regot.write(tmp_path / "mesh.ply", regot.Cloud(np.eye(3), faces=[[0, 1, 2]]))
    (tmp_path / "text.pcd").write_text("FIELDS x y z\nPOINTS 1\nDATA ascii\n1 2 3\n")
    assert io.open_large(tmp_path / "mesh.ply") is io.open_large(tmp_path / "text.pcd") is None


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("quirk", ["zeros apart", "one zero", "voids", "deep ground", "a station"])
def test_the_sample_is_the_one_that_the_search_draws(tmp_path, monkeypatch, quirk, suffix):
    monkeypatch.setattr(search, "MAX_POINTS", 2500)
    regot.write(path := tmp_path / f"a.{suffix}", cloud_with(quirk))
    sample, whole = sample_of(path), regot.read(path)
    assert isinstance(sample, Sample) and len(sample) <= 2500
    found, wanted = search.search_scan(sample), search.search_scan(whole)
    np.testing.assert_array_equal(found.cloud.points, wanted.cloud.points)
    np.testing.assert_equal(found.station, wanted.station)
    fields = (dict(each.attributes.on(each.cloud.points).fields) for each in (found, wanted))
    np.testing.assert_equal(*fields)
    np.testing.assert_allclose(sample.centre, search.usable(whole, None)[0].mean(axis=0))


def test_files_give_the_pose_of_their_arrays(tmp_path, monkeypatch, data):
    monkeypatch.undo()
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    monkeypatch.setattr(large, "PART_BYTES", 0)
    monkeypatch.setattr(search, "MAX_POINTS", 20_000)
    paths, rng = [tmp_path / "scan_a.ply", tmp_path / "scan_b.ply"], np.random.default_rng(0)
    arrays = [rng.choice(regot.read(data / path.name).points, 80_000) for path in paths]
    for path, array in zip(paths, arrays, strict=True):
        array += rng.normal(0, 1e-4, array.shape)
        array[::40_000] = 0
        regot.write(path, array)
    found, wanted = regot.align(*paths, lock="z"), regot.align(*arrays, lock="z")
    assert found.to_dict() == wanted.to_dict()


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(large, "part_rows", lambda _: 5000)
    monkeypatch.setattr(search, "MAX_POINTS", 5000)
    regot.write(path := tmp_path / f"a.{suffix}", np.random.default_rng(0).random((300_000, 3)))
    tracemalloc.start()
    try:
        write_moved(path, sample_of(path).file, POSES["near"], None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def test_a_batch_gives_the_same_files_without_reading_them_whole(tmp_path, monkeypatch, data):
    pairs = tmp_path / "pairs.csv"
    pairs.write_text(f"name,source,target\nlump,{data}/object_a.ply,{data}/object_b.ply\n")
    monkeypatch.setattr(large, "LARGE_BYTES", 2**40)
    regot.batch(pairs, tmp_path / "whole", clouds="las")
    monkeypatch.setattr(large, "LARGE_BYTES", 0)
    monkeypatch.setattr(io, "read", None)
    assert regot.batch(pairs, tmp_path / "parts", clouds="las").all_ok
    for name in ("transforms/lump.txt", "clouds/lump.las"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
