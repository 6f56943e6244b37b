"""`regot align` and `regot evaluate`, as a shell runs them."""

import json
import shutil

import numpy as np
import pytest

import regot
from regot.geometry.poses import compose, move


@pytest.fixture
def pair(data, tmp_path):
    return [shutil.copy(data / f"object_{side}.ply", tmp_path / f"{side}.ply") for side in "ab"]


@pytest.fixture
def truth(data):
    return data / "object_a_to_b.txt"


def miss(source, transform, truth):
    points = regot.read(source).points
    return np.abs(move(points, np.array(transform)) - move(points, np.loadtxt(truth))).max()


def assert_refused(run, *named):
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1), run.stderr
    assert all(str(name) in run.stderr for name in named), run.stderr


def test_json_the_saved_matrix_and_the_moved_cloud_agree(cli, pair, truth, tmp_path):
    moved, matrix = tmp_path / "moved.ply", tmp_path / "pose.txt"
    run = cli("align", *pair, "--json", "-o", moved, "--residuals", "--save-transform", matrix)
    result = json.loads(run.stdout)
    assert (run.returncode, result["verdict"]) == (0, "ok")
    assert all("Compiling" in line for line in run.stderr.splitlines())
    assert miss(pair[0], result["transform"], truth) < 1e-3
    assert np.loadtxt(matrix).tolist() == result["transform"]
    cloud = regot.read(moved)
    expected = move(regot.read(pair[0]).points, np.loadtxt(matrix))
    np.testing.assert_allclose(cloud.points, expected, atol=1e-7)
    distances = regot.distances(*pair, result["transform"])
    np.testing.assert_allclose(cloud.fields["residual"], distances, rtol=1e-6)


def test_the_summary_holds_the_verdict_and_the_whole_matrix(cli, pair):
    run = cli("align", *pair, "--seed", 3, "--threads", 1, env={"PYTHONIOENCODING": "ascii"})
    assert run.stdout.startswith("ok ")
    matrix = np.loadtxt(run.stdout.split("\ntransform")[1].splitlines())
    assert np.array_equal(matrix, regot.align(*pair, seed=3).transform)


def test_options_reach_the_library(cli, pair, truth):
    options = "--matcher", "ot", "--mass", 0.7, "--no-refine", "--motion", "similarity"
    run = cli("align", *pair, "--json", "--init", truth, *options)
    expected = regot.align(
        *pair,
        matcher=regot.matchers.Exact(mass=0.7),
        refine=False,
        motion="similarity",
        init=np.loadtxt(truth),
    )
    assert json.loads(run.stdout)["transform"] == expected.transform.tolist()


def test_picks_give_the_start(cli, pair, truth, tmp_path):
    points = regot.read(pair[0]).points[[100, 3000, 4040, 7900]]
    picks = points, move(points, np.loadtxt(truth)) + 1e-3
    np.savetxt(tmp_path / "picks.csv", np.hstack(picks), delimiter=",")
    result = json.loads(cli("align", *pair, "--json", "--picks", tmp_path / "picks.csv").stdout)
    assert result["transform"] == regot.align(*pair, picks=picks).transform.tolist()
    assert miss(pair[0], result["transform"], truth) < 1e-3


@pytest.mark.parametrize("form", ["stable", "weights.npy", "weights.csv"])
def test_weights_let_the_stable_part_drive_the_fit(cli, data, tmp_path, form):
    target = regot.read(data / "object_b.ply").points
    stable = np.arange(len(target)) < len(target) // 3
    source = target + ~stable[:, None] * [0.003, 0, 0]
    regot.write(tmp_path / "a.ply", regot.Cloud(source, fields={"stable": stable.astype("u1")}))
    np.save(tmp_path / "weights.npy", stable)
    rows = "".join("0,5\r\n" if each else "0\r\n" for each in stable)
    (tmp_path / "weights.csv").write_bytes(f"\ufeffWeight\r\n{rows}\r\n".encode())
    options = "--json", "--init", "identity", "--weights", form
    run = cli("align", "a.ply", data / "object_b.ply", *options, cwd=tmp_path)
    assert np.abs(move(source, np.array(json.loads(run.stdout)["transform"])) - source).max() < 3e-4


def test_a_doubtful_pose_exits_3_and_still_writes(cli, pair, tmp_path):
    np.savetxt(tmp_path / "far.txt", pose := compose(np.eye(3), 5.0))
    outputs = "-o", tmp_path / "moved.ply", "--save-transform", tmp_path / "same.txt"
    run = cli("evaluate", *pair, "--transform", tmp_path / "far.txt", *outputs)
    assert run.returncode == 3
    assert run.stdout.startswith("failed ")
    assert np.array_equal(np.loadtxt(tmp_path / "same.txt"), pose)
    assert len(regot.read(tmp_path / "moved.ply")) == len(regot.read(pair[0]))


def test_evaluate_accepts_the_truth_and_may_replace_its_source(cli, pair, truth):
    source = regot.read(pair[0]).with_field("residual", np.arange(8000.0))
    regot.write(pair[0], source)
    run = cli("evaluate", *pair, "--transform", truth, "-o", pair[0], "--residuals")
    after = regot.read(pair[0])
    assert run.returncode == 0
    np.testing.assert_allclose(after.points, move(source.points, np.loadtxt(truth)), atol=1e-7)
    assert np.array_equal(after.fields["residual"], source.fields["residual"])
    assert np.median(after.fields["residual_2"]) < 2e-3


def test_the_moved_cloud_takes_the_targets_crs(cli, data, tmp_path):
    from pyproj import CRS

    target = regot.read(data / "scan_b.ply").points + np.array([512_000, 5_819_000, 300])
    regot.write(tmp_path / "map.laz", regot.Cloud(target, crs=CRS(32633).to_wkt()))
    run = cli("align", data / "scan_a.ply", tmp_path / "map.laz", "-o", tmp_path / "moved.las")
    assert run.returncode == 0
    assert CRS(regot.read(tmp_path / "moved.las").crs).to_epsg() == 32633


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--save-transform", "a.ply"], "is an input"),
        (["--report", "link.html"], "is an input"),
        (["--init", "start.txt", "--save-transform", "./start.txt"], "is an input"),
        (["-o", "out.txt", "--save-transform", "out.txt"], "-o"),
        (["--save-transform", "out.html", "--report", "out.html"], "--save-transform"),
        (["--screenshot", "start.txt"], ".png"),
        (["--save-transform", "pose.txt", "-o", "absent/out.ply"], "absent"),
        (["--save-transform", "pose.txt", "--report", "absent/out.html"], "absent"),
        (["-o", "out.docx"], "out.docx"),
        (["--residuals"], "-o"),
        (["--mass", "0.5"], "--matcher ot"),
        (["--init", "absent.txt"], "absent.txt"),
        (["--weights", "start.txt"], "start.txt"),
        (["--weights", "absent"], "absent"),
    ],
)
def test_bad_options_are_refused_and_no_file_changes(cli, pair, tmp_path, options, named):
    np.savetxt(tmp_path / "start.txt", np.eye(4))
    (tmp_path / "link.html").symlink_to("b.ply")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert_refused(cli("align", *pair, *options, cwd=tmp_path), named)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_cut_file_is_named(cli, pair):
    pair[1].write_bytes(pair[1].read_bytes()[:5000])
    assert_refused(cli("align", *pair, "--json"), pair[1])


def test_a_failed_write_prints_no_result_and_keeps_the_old_file(cli, pair, truth, tmp_path):
    resource = pytest.importorskip("resource")
    arguments = "evaluate", *pair, "--transform", truth, "-o", tmp_path / "moved.ply"
    cli(*arguments)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    run = cli(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert_refused(run, "moved.ply")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
