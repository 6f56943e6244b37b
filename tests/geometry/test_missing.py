import numpy as np
import pytest

from regot import Cloud
from regot.geometry.cloud import Station
from regot.geometry.missing import missing_rows
from regot.geometry.poses import move

POSE = np.array([[0.6, 0, 0.8, 5], [0, 1, 0, -7], [-0.8, 0, 0.6, 30], [0, 0, 0, 1]])
SOME = np.arange(70_000) % 9 == 4  # More rows than one chunk.


def ground():
    return np.random.default_rng(0).random((len(SOME), 3)) * [500, 500, 40] + [1, 1, 300]


def marked(kind):
    points = ground()
    if kind == "withheld":
        return Cloud(points, fields={"withheld": SOME.astype("u1")})
    if kind == "station":
        points[SOME] = 0
        return Cloud(move(points, POSE), stations=(Station(len(points), POSE),))
    points[SOME, 0 if kind == 0 else 2 :] = kind
    return Cloud(points)


KINDS = ["withheld", "station", 0, np.nan, -9999, -32768, 32767, np.float32(-9999.9), -3.4e38]


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_missing_stays_so_when_moved_cut_and_joined(kind):
    cloud = marked(kind)
    moved = cloud.transformed(POSE)
    assert np.array_equal(moved.points[~SOME], move(cloud.points, POSE)[~SOME])
    for each in (cloud, moved, moved.transformed(POSE), cloud[::-1][::-1]):
        assert np.array_equal(missing_rows(each), SOME)
    joined = Cloud.concatenate([cloud, Cloud(ground()[:5])])
    assert np.array_equal(missing_rows(joined), [*SOME, *[False] * 5])
    assert len(cloud.thinned(1e-6)) == (~SOME).sum()


def test_a_void_keeps_its_mark_unless_the_ground_comes_to_that_height():
    cloud, down = marked(-9999), np.eye(4)
    assert (cloud.transformed(POSE).points[SOME, 2] == -9999).all()
    down[2, 3] = -10_320
    assert np.array_equal(missing_rows(cloud.transformed(down)), SOME)


def test_real_points_that_look_like_marks_are_kept():
    millimetres = np.rint(ground() * [1, 1, 100]) - [0, 0, 42_000]
    assert (millimetres[:, 2] == -9999).any()
    lone = np.vstack([ground(), np.zeros(3)])
    level = ground() * [1, 1, 0] - [0, 0, 9999]
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 1, 0], [0, 0, -999]]
    mesh = Cloud(corners, faces=[[0, 1, 2], [3, 4, 5]])
    for cloud in (Cloud(millimetres), Cloud(lone), Cloud(level), mesh):
        assert not missing_rows(cloud).any()
