"""Write then read is the identity, and a damaged file is refused or read, in every format."""

import logging
import multiprocessing
import pickle

import numpy as np
import pytest

import regot
from regot import Cloud, RegotError
from regot.geometry.poses import compose
from regot.io import WRITABLE

MAP = np.array([512_345.678, 5_819_822.652, 301.5])
TURN = compose(np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]]), np.array([1.0, 2, 3]))
TYPES = "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"
SINGLE = ".bin", ".stl", ".glb"
WKT = 'LOCAL_CS["site grid",UNIT["metre",1]]'


@pytest.fixture(
    params=[suffix for suffix in WRITABLE if suffix not in (".txt", ".asc", ".xyzn", ".xyzrgb")]
)
def path(request, tmp_path):
    if request.param == ".e57":
        pytest.importorskip("pye57")
    return tmp_path / f"cloud{request.param}"


def rich_mesh(seed, count=30):
    rng = np.random.default_rng(seed)
    normals = rng.normal(size=(count, 3))
    fields = {f"of_{kind}": (rng.random(count) * 100).astype(kind) for kind in TYPES}
    fields |= {name: rng.integers(256, size=count, dtype="u1") for name in ("red", "green", "blue")}
    return Cloud(
        rng.integers(-8000, 8000, (count, 3)) / 8,  # Exact in every format.
        normals=normals / np.linalg.norm(normals, axis=1, keepdims=True),
        faces=np.arange(count).reshape(-1, 3),
        fields=fields,
        crs=WKT,
        comments=("surveyed in März",),
    )


@pytest.mark.parametrize("seed", range(3))
def test_each_part_comes_back_or_is_named(path, seed, caplog):
    cloud = rich_mesh(seed, 3 * 10**seed)
    with caplog.at_level(logging.WARNING, "regot"):
        regot.write(path, cloud)
    back, lost = regot.read(path), caplog.text
    np.testing.assert_allclose(back.points, cloud.points, rtol=1e-15)
    assert ("faces" in lost) != np.array_equal(back.faces, cloud.faces)
    assert ("CRS" in lost) != (back.crs == WKT)
    assert ("comments" in lost) != (back.comments == cloud.comments)
    if "normals" not in lost:
        np.testing.assert_allclose(back.normals, cloud.normals, atol=1e-7)
    if "red" not in lost:
        np.testing.assert_allclose(back.colours(), cloud.colours())
    for kind in TYPES:
        if f"of_{kind}" not in lost:
            values = back.fields[f"of_{kind}"]
            assert np.array_equal(values.astype(kind), cloud.fields[f"of_{kind}"])
            assert values.dtype == kind or path.suffix in (".xyz", ".csv", ".tsv")


def test_a_file_moved_in_its_own_format_loses_nothing(path, caplog):
    regot.write(path, rich_mesh(0))
    moved = pickle.loads(pickle.dumps(regot.read(path))).transformed(TURN)
    caplog.clear()
    regot.write(path, moved)
    back = regot.read(path)
    assert not caplog.records
    np.testing.assert_allclose(back.points, moved.points, atol=6e-4)
    assert (back.crs, back.comments) == (moved.crs, moved.comments)
    assert np.array_equal(back.faces, moved.faces)
    assert list(back.fields) == list(moved.fields)
    for name, values in moved.fields.items():
        np.testing.assert_array_equal(back.fields[name], values, strict=True)
    if moved.normals is not None:
        np.testing.assert_allclose(back.normals, moved.normals, atol=1e-6)


def test_a_similarity_is_applied_in_full(path):
    regot.write(path, rich_mesh(0))
    moved = regot.read(path).transformed(TURN @ np.diag([1e-3, 1e-3, 1e-3, 1]))
    regot.write(path, moved)
    np.testing.assert_allclose(regot.read(path).points, moved.points, atol=1e-6)


def test_a_field_added_to_a_file_is_kept_or_named(path, caplog):
    regot.write(path, rich_mesh(0))
    residual = np.linspace(0, 1, 30)
    caplog.clear()
    for values in (residual + 1, residual):  # The second replaces the first.
        regot.write(path, regot.read(path).with_field("residual", values))
    back = regot.read(path)
    assert "residual" in caplog.text or np.array_equal(back.fields["residual"], residual)


def test_map_coordinates_keep_their_precision_or_are_refused(path):
    regot.write(path, rich_mesh(0))
    moved, before = regot.read(path).transformed(compose(np.eye(3), MAP)), path.read_bytes()
    if path.suffix in SINGLE:
        with pytest.raises(RegotError, match="single precision"):
            regot.write(path, moved)
        assert path.read_bytes() == before
    else:
        regot.write(path, moved)
        np.testing.assert_allclose(regot.read(path).points, moved.points, rtol=0, atol=1e-8)


def test_points_that_are_not_finite_keep_their_rows(path, caplog):
    points = rich_mesh(0).points.copy()
    points[4] = np.nan
    cloud = Cloud(points, faces=np.arange(30).reshape(-1, 3))
    if path.suffix == ".glb":
        with pytest.raises(RegotError, match="not finite"):
            regot.write(path, cloud)
        return
    regot.write(path, cloud)
    if path.suffix in (".las", ".laz"):
        assert "1 points that are missing" in caplog.text
        points = np.delete(points, 4, axis=0)
    np.testing.assert_allclose(regot.read(path).points, points)


def test_a_plane_cloud_is_written(path):
    cloud = Cloud(rich_mesh(0).points[:, :2], faces=np.arange(30).reshape(-1, 3))
    regot.write(path, cloud)
    back = regot.read(path).points
    np.testing.assert_allclose(back[:, :2], cloud.points)
    assert not back[:, 2:].any()


def test_a_cloud_of_many_chunks_keeps_its_order(path):
    count = 99_999
    points = np.random.default_rng(0).integers(-8000, 8000, (count, 3)) / 8
    regot.write(path, Cloud(points, faces=np.arange(count).reshape(-1, 3)))
    regot.write(path, regot.read(path))
    assert np.abs(regot.read(path).points - points).max() < 1e-12


def damaged(data, rng):
    data, at = bytearray(data), int(len(data) * rng.random() ** 2)  # Mostly in the header.
    match rng.integers(5):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + rng.integers(1, 30)]
        case 2:
            data[at : at + 4] = rng.bytes(4)
        case 3:
            data[at:at] = b"9999999999"
        case 4:
            data[at] = rng.choice(list(b'0-. \n,"e\xff'))
    return data


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_in_one_line_or_gives_a_valid_cloud(path):
    regot.write(path, rich_mesh(0))
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(150):
        path.write_bytes(damaged(whole, rng))
        try:
            cloud = regot.read(path)
        except RegotError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
            refused += 1
        else:
            assert len(Cloud(cloud.points, cloud.normals, cloud.faces, cloud.fields)) > 0
    assert refused > 30


def test_a_cut_file_is_refused(path):
    regot.write(path, rich_mesh(0, 3000))
    half = path.read_bytes()[: path.stat().st_size // 2 + 1]
    if path.suffix in (".xyz", ".csv", ".tsv", ".obj"):  # With no count, only a short line tells.
        half = half[: half.rindex(b"\n") + 4]
    path.write_bytes(half)
    with pytest.raises(RegotError, match=r"cut short|line"):
        regot.read(path)


def test_extensions_are_known_in_any_case(path):
    upper = path.with_suffix(path.suffix.upper())
    regot.write(upper, rich_mesh(0))
    assert len(regot.read(upper)) == 30


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_reads_laz_after_its_parent(tmp_path):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("no fork here")
    regot.write(path := tmp_path / "a.laz", np.random.default_rng(0).random((110_000, 3)))
    points = regot.read(path).points
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(regot.read, [path]).get(60).points, points)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".xyz", ".pts", ".obj", ".off", ".stl", ".glb"])
def test_open3d_reads_what_regot_writes(open3d, tmp_path, suffix):
    cloud, path = rich_mesh(0), tmp_path / f"a{suffix}"
    regot.write(path, cloud)
    if suffix in (".pcd", ".xyz", ".pts"):
        found = open3d.io.read_point_cloud(path)
        np.testing.assert_allclose(found.points, cloud.points)
        if suffix != ".xyz":
            np.testing.assert_allclose(found.colors, cloud.colours())
    else:
        mesh = open3d.io.read_triangle_mesh(path)
        corners = np.asarray(mesh.vertices)[np.asarray(mesh.triangles)]
        np.testing.assert_allclose(corners, cloud.points[cloud.faces])


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".pts", ".obj", ".off", ".stl", ".glb"])
def test_regot_reads_what_open3d_writes(open3d, tmp_path, suffix, text):
    cloud, path = rich_mesh(0), tmp_path / f"a{suffix}"
    if suffix in (".pcd", ".pts"):
        geometry = Cloud(cloud.points, cloud.normals, fields=cloud.fields).to_open3d()
        open3d.io.write_point_cloud(path, geometry, write_ascii=text, compressed=True)
    else:
        mesh = cloud.to_open3d().compute_triangle_normals()
        open3d.io.write_triangle_mesh(path, mesh, write_ascii=text and suffix == ".ply")
    back = regot.read(path)
    np.testing.assert_allclose(back.points, cloud.points, rtol=1e-5)
    if suffix not in (".stl", ".glb"):
        np.testing.assert_allclose(back.colours(), cloud.colours(), atol=1e-5)
