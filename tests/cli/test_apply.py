import numpy as np
import pytest

import regot
from regot.io import open_large

POSE = np.array([[0.6, -0.8, 0, 5e5], [0.8, 0.6, 0, 5e6], [0, 0, 1, 3], [0, 0, 0, 1]])
WKT = 'LOCAL_CS["site grid",UNIT["metre",1]]'


@pytest.fixture
def folder(tmp_path):
    np.savetxt(tmp_path / "pose.txt", POSE)
    regot.write(tmp_path / "a.ply", regot.Cloud(np.eye(3), fields={"gain": [1.0, 2, 3]}))
    regot.write(tmp_path / "map.ply", regot.Cloud(np.eye(3), crs=WKT))
    return tmp_path


def test_a_cloud_is_moved_given_a_crs_and_moved_back(cli, folder):
    run = cli("apply", "pose.txt", "a.ply", "-o", "b.ply", "--crs-from", "map.ply", cwd=folder)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
    moved = regot.read(folder / "b.ply")
    assert moved.crs == WKT and np.array_equal(moved.points, POSE[:3, :3].T + POSE[:3, 3])
    cli("apply", "pose.txt", "b.ply", "-o", "b.ply", "--invert", cwd=folder, check=True)
    np.testing.assert_allclose(regot.read(folder / "b.ply").points, np.eye(3), atol=1e-8)


def test_a_field_that_is_left_out_is_named(cli, folder):
    run = cli("apply", "pose.txt", "a.ply", "-o", "b.obj", cwd=folder)
    assert run.returncode == 0 and "gain" in run.stderr


def test_columns_settle_a_table_with_ids(cli, folder):
    (folder / "a.csv").write_text("P1,0,0,0\nP2,0,0,1\n")
    cli("apply", "pose.txt", "a.csv", "-o", "b.csv", "--columns", "id,x,y,z", cwd=folder)
    assert (folder / "b.csv").read_text().startswith("P1,500000.0,5000000.0,3.0\n")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("a.ply", "pose.txt", "-o", "b.ply"), "a.ply"),
        (("pose.txt", "a.ply", "-o", "b.bin"), "b.bin"),
        (("pose.txt", "a.ply", "-o", "pose.txt"), "pose.txt"),
        (("pose.txt", "map.ply", "-o", "b.ply", "--crs-from", "a.ply"), "a.ply: has no CRS"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, folder, arguments, named):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = cli("apply", *arguments, cwd=folder)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert named in run.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_large_file_is_moved_in_parts_by_apply_and_by_align(cli, folder, data):
    rng = np.random.default_rng(0)
    points = rng.choice(regot.read(data / "scan_a.ply").points, 2_000_000).astype("f4")
    regot.write(folder / "big.ply", points + 1e-4 * rng.standard_normal(points.shape, "f4"))
    assert open_large(folder / "big.ply")
    saving = "-o", "aligned.ply", "--save-transform", "found.txt"
    cli("align", "big.ply", data / "scan_b.ply", *saving, cwd=folder, check=True)
    moved = regot.read(folder / "big.ply").transformed(np.loadtxt(folder / "found.txt"))
    regot.write(folder / "whole.ply", moved)
    cli("apply", "found.txt", "big.ply", "-o", "big.ply", cwd=folder, check=True)
    assert len({(folder / f"{name}.ply").read_bytes() for name in ("aligned", "whole", "big")}) == 1
