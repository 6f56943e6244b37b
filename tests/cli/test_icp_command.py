"""`regot icp`, as a shell runs it."""

import json

import numpy as np
import pytest
from shapes import error, turn

import regot


@pytest.fixture
def pair(data):
    return [data / f"object_{side}.ply" for side in "ab"]


def test_it_takes_the_steps_of_the_python_call(cli, pair, data, tmp_path):
    truth = np.loadtxt(data / "object_a_to_b.txt")
    start = turn(0, 1, 0.5) @ truth
    np.savetxt(tmp_path / "start.txt", start)
    options = {"residual": "plane", "kernel": "tukey", "kernel_scale": 0.004, "trim": 0.1}
    options |= {"max_distance": 0.02, "neighbours": 12, "max_iterations": 20}
    words = [
        word for key, value in options.items() for word in (f"--{key.replace('_', '-')}", value)
    ]
    words += "--deviations", "--report", tmp_path / "report.html"
    outputs = "--json", "-o", tmp_path / "moved.ply", "--save-transform", tmp_path / "pose.txt"
    run = cli("icp", *pair, "--init", tmp_path / "start.txt", "--min-step", 0, *words, *outputs)
    assert (run.returncode, json.loads(run.stdout)["verdict"]) == (0, "ok")
    assert json.loads(run.stdout)["deviations"]["rms"] < 0.005
    assert "tukey" in (tmp_path / "report.html").read_text("utf-8")
    pose, source = np.loadtxt(tmp_path / "pose.txt"), regot.read(pair[0])
    assert np.array_equal(pose, regot.icp(*pair, init=start, tolerance=0, **options).transform)
    assert error(source.points, pose, truth) < 5e-4
    moved = regot.read(tmp_path / "moved.ply").points
    np.testing.assert_allclose(moved, source.transformed(pose).points, atol=1e-6)


def test_a_start_too_far_off_is_not_trusted(cli, pair):
    run = cli("icp", *pair, "--matcher", "sinkhorn", "--max-iterations", 1)
    assert run.returncode == 3 and run.stdout.startswith("failed")


@pytest.mark.parametrize(
    ("words", "named"),
    [(["--matcher", "auto"], "--matcher"), (["--kernel-scale", 1], "needs a kernel")],
)
def test_bad_options_get_one_line(cli, pair, words, named):
    run = cli("icp", *pair, *words)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert named in run.stderr
