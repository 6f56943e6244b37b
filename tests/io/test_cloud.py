import dataclasses
import pickle
import weakref

import numpy as np
import pytest

import regot
from regot import Cloud, RegotError
from regot.geometry.spacing import spacing
from regot.io import as_cloud


def test_a_cloud_owns_its_arrays_and_is_known_by_identity():
    points, values = np.asfortranarray(np.ones((4, 3))), np.arange(4)
    cloud = Cloud(points, normals=points, fields={"a": values}).with_field("b", values)
    points[:], values[:] = 0, 0
    assert (
        cloud.points.all()
        and cloud.normals.all()
        and cloud.fields["a"][3] == cloud.fields["b"][3] == 3
    )
    for each in (cloud, cloud.transformed(np.eye(4)), pickle.loads(pickle.dumps(cloud, 4))):
        assert each.points.flags.c_contiguous and not each.points.flags.writeable
    assert weakref.WeakKeyDictionary({cloud: 1}).get(Cloud(cloud.points)) is None
    assert as_cloud(cloud, "source") is cloud


@pytest.mark.parametrize("points", [None, [1, 2, 3], [[1, 2], [3]], [["1", "2"]], [[1j, 2]], {}])
def test_what_is_not_a_table_of_numbers_is_refused(points):
    with pytest.raises(RegotError, match=r"^source: "):
        as_cloud(points, "source")


@pytest.mark.parametrize(
    "parts",
    [
        {"normals": [[0, 1]]},
        {"faces": [[0, 1, 3]]},
        {"faces": [[0, 1, 1.5]]},
        {"fields": {"a": [1]}},
    ],
)
def test_parts_must_fit_the_points(parts):
    with pytest.raises(RegotError):
        Cloud(np.eye(3), **parts)


def test_masked_points_are_missing():
    assert np.isnan(Cloud(np.ma.masked_equal([[1, 2], [3, 9]], 9)).points[1, 1])


def test_a_similarity_leaves_normals_their_length():
    moved = Cloud([[1, 0]], normals=[[1, 0]]).transformed([[0, -2, 5], [2, 0, 0], [0, 0, 1]])
    assert (moved.points.tolist(), moved.normals.tolist()) == ([[5, 2]], [[0, 1]])


def test_the_crs_of_a_target_is_taken_only_if_it_has_one():
    source = Cloud(np.eye(3), crs="a")
    assert source.with_crs(Cloud(np.eye(3), crs="b")).crs == "b"
    assert source.with_crs(Cloud(np.eye(3))).crs == "a"


def test_a_file_s_layout_does_not_outlive_its_points(tmp_path):
    regot.write(path := tmp_path / "a.glb", np.eye(3))
    regot.write(path, dataclasses.replace(regot.read(path), points=np.ones((2, 3))))
    assert regot.read(path).points.tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize("tensor", [False, True])
@pytest.mark.parametrize("faces", [None, [[0, 1, 2]]])
def test_open3d_geometry_converts_both_ways(open3d, tensor, faces):
    fields = {
        name: np.array([0, 9, 250], "u1") + i for i, name in enumerate(("red", "green", "blue"))
    }
    cloud = Cloud(np.eye(3) + 5e6, np.eye(3), faces, fields | {"gain": np.arange(3, dtype="u2")})
    geometry = cloud.to_open3d(tensor=tensor)
    kinds = open3d.t.geometry if tensor else open3d.geometry
    assert isinstance(geometry, kinds.TriangleMesh if faces else kinds.PointCloud)
    back = as_cloud(geometry, "source")
    geometry.translate(np.ones(3))
    assert np.array_equal(back.points, cloud.points) and np.array_equal(back.normals, np.eye(3))
    assert np.array_equal(back.faces, faces)
    for name in cloud.fields if tensor else fields:
        np.testing.assert_array_equal(back.fields[name], cloud.fields[name], strict=True)


def test_other_open3d_geometry_is_refused(open3d):
    with pytest.raises(RegotError, match="source: is a LineSet"):
        as_cloud(open3d.geometry.LineSet(), "source")


@pytest.mark.parametrize("side", [30, 700])
def test_spacing_is_that_of_the_whole_cloud(side):
    grid = np.indices((side, side, 1)).reshape(3, -1).T * 0.25
    points = np.vstack([grid, np.zeros((side**2 // 2, 3)), [[np.nan] * 3, [1e9] * 3]])
    assert spacing(np.random.default_rng(0).permutation(points)) == 0.25
    assert spacing(np.ones((side**2, 3))) is None
