import numpy as np
import pytest

from regot import Cloud, RegotError
from regot.geometry.cloud import Station


def labelled(count=500):
    points = np.random.default_rng(0).random((count, 3))
    stations = Station(100, np.eye(4), (10, 10)), Station(count - 100, np.diag([-1.0, -1, 1, 1]))
    return Cloud(points, -points, fields={"row": np.arange(count)}, crs="map", stations=stations)


@pytest.mark.parametrize("rows", [np.arange(500) % 3 == 0, [400, 2, -1], slice(50, 300), []])
def test_a_cut_keeps_each_points_own_values(rows):
    cloud = labelled()
    part = cloud[rows]
    assert np.array_equal(part.fields["row"], np.arange(500)[rows]) and part.crs == "map"
    assert np.array_equal(part.points, cloud.points[rows])
    assert np.array_equal(part.normals, -part.points)


def test_stations_and_faces_follow_a_cut():
    assert [(s.count, s.grid) for s in labelled()[90:130].stations] == [(10, None), (30, None)]
    assert labelled()[[400, 2]].stations == ()
    mesh = Cloud(np.arange(12).reshape(4, 3), faces=[[0, 1, 2], [1, 2, 3]])
    assert mesh[1:].faces.tolist() == [[0, 1, 2]] and mesh[:2].faces is None
    assert Cloud.concatenate([mesh, mesh]).faces[2:].tolist() == [[4, 5, 6], [5, 6, 7]]


@pytest.mark.parametrize("rows", [[True, False], [500], "row", [0.5], (slice(None), 0), None])
def test_what_selects_no_rows_is_refused(rows):
    with pytest.raises(RegotError, match=r"^rows: "):
        labelled()[rows]


def test_thinning_keeps_the_point_nearest_each_cells_centroid():
    cloud = labelled()
    cells = np.floor((cloud.points - cloud.points.min(axis=0)) / 0.3) @ [100, 10, 1]
    expected = []
    for cell in np.unique(cells):
        rows = np.flatnonzero(cells == cell)
        offsets = np.linalg.norm(cloud.points[rows] - cloud.points[rows].mean(axis=0), axis=1)
        expected += [rows[offsets.argmin()]] * (len(rows) != 2)  # Two are equally near.
    thinned = cloud.thinned(0.3)
    assert len(thinned) == len(np.unique(cells)) and set(expected) <= set(thinned.fields["row"])
    assert len(cloud.thinned(1e-12)) == len(cloud)
    with pytest.raises(RegotError, match="voxel"):
        cloud.thinned(0)


def test_joined_clouds_have_every_field_and_one_depth_of_colour():
    def grey(level, **fields):
        return Cloud([[1, 2, 3]], fields=dict.fromkeys(("red", "green", "blue"), level) | fields)

    joined = Cloud.concatenate([grey([128], time=[0.5]), grey([32768], label=["kerb"])])
    assert joined.fields["red"].tolist() == [32768, 32768]
    assert joined.fields["label"].tolist() == ["", "kerb"]
    np.testing.assert_equal(joined.fields["time"], [0.5, np.nan])
    twice = Cloud.concatenate(labelled() for _ in range(2))
    assert (len(twice.stations), twice.crs, twice.normals.shape) == (4, "map", (1000, 3))


@pytest.mark.parametrize("other", [Cloud(np.eye(2)), Cloud(np.eye(3), crs="other"), np.eye(3)])
def test_clouds_of_different_frames_are_not_joined(other):
    with pytest.raises(RegotError):
        Cloud.concatenate([labelled(), other])
