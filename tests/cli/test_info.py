import json

import numpy as np
import pytest

import regot


@pytest.fixture
def path(tmp_path):
    points = [[0, 0, 0], [0.5, 0, 0], [1, 0, 0], [np.nan] * 3]
    crs = 'LOCAL_CS["site grid",UNIT["foot",0.3048]]'
    cloud = regot.Cloud(points, fields={"gain": np.arange(4, dtype="u2")}, crs=crs)
    regot.write(tmp_path / "a.ply", cloud)
    return tmp_path / "a.ply"


def test_json_holds_the_count_bounds_spacing_fields_and_crs(cli, path):
    facts = json.loads(cli("info", path, "--json", check=True).stdout)
    assert (facts["count"], facts["finite"], facts["spacing"]) == (4, 3, 0.5)
    assert facts["bounds"] == {"min": [0, 0, 0], "max": [1, 0, 0]}
    assert facts["fields"] == {"gain": "uint16"}
    assert (facts["crs"], facts["unit"]) == ("site grid", "foot")


def test_people_get_the_same_as_text(cli, path):
    shown = cli("info", path, check=True).stdout
    assert all(
        part in shown for part in ("4 in 3-D", "0 to 1", "0.5", "gain (uint16)", "site grid")
    )


def test_a_cloud_with_no_finite_point_is_still_described(cli, tmp_path):
    regot.write(tmp_path / "a.pcd", np.full((2, 3), np.nan))
    facts = json.loads(cli("info", tmp_path / "a.pcd", "--json", check=True).stdout)
    assert facts["bounds"] is None and facts["spacing"] is None


def test_a_cut_file_gets_one_line(cli, path):
    path.write_bytes(path.read_bytes()[:-5])
    run = cli("info", path)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert "a.ply: is cut short" in run.stderr
