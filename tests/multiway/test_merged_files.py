import numpy as np
import pytest

import regot
from regot.io.parts import write_parts
from regot.io.trajectories import read_poses
from regot.visual.merge_report import write_merge_report


@pytest.mark.parametrize("suffix", ["las", "laz", "ply", "pcd"])
def test_parts_with_unlike_fields_read_as_their_concatenation(tmp_path, suffix):
    rng = np.random.default_rng(0)
    colours = {key: rng.integers(256, size=500, dtype=np.uint8) for key in ("red", "green", "blue")}
    gappy = rng.normal(size=(300, 3)) + 900
    gappy[7] = np.nan
    parts = [
        regot.Cloud(rng.normal(size=(500, 3)), fields=colours | {"intensity": np.arange(500)}),
        regot.Cloud(gappy, gappy * 0, fields={"intensity": rng.random(300), "t": np.ones(300)}),
    ]
    write_parts(tmp_path / f"a.{suffix}", lambda: iter(parts))
    regot.write(tmp_path / f"b.{suffix}", regot.Cloud.concatenate(parts))
    found, wanted = (regot.read(tmp_path / f"{name}.{suffix}") for name in "ab")
    np.testing.assert_array_equal(found.points, wanted.points)
    np.testing.assert_equal(dict(found.fields), dict(wanted.fields))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.fixture(scope="module")
def result(data):
    return regot.merge(data / "stations")


@pytest.mark.parametrize("form", ["csv", "kitti", "tum"])
def test_poses_read_back(result, tmp_path, form):
    result.write_poses(tmp_path / "poses.txt", form)
    assert np.allclose(read_poses(tmp_path / "poses.txt", 3), result.poses, atol=1e-12)


def test_an_e57_keeps_the_scans_apart_and_can_be_merged_again(result, tmp_path):
    result.write(tmp_path / "site.e57")
    stations = regot.read(tmp_path / "site.e57").stations
    assert np.allclose([each.pose for each in stations], result.poses)
    again = regot.merge(tmp_path / "site.e57")
    assert again.placed.all() and np.allclose(again.poses, np.eye(4), atol=0.01)


def test_the_report_draws_and_lists_each_link(result, tmp_path, open_page):
    write_merge_report(tmp_path / "site.html", result)
    page = open_page(tmp_path / "site.html")
    assert page.inner_text("h1") == "5 of 5 scans placed"
    assert page.locator("#used tbody tr").count() == sum(link.used for link in result.links)
