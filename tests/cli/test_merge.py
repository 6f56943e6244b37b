import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import regot


def test_a_folder_becomes_one_cloud_with_poses(cli, data, tmp_path):
    cloud, poses = tmp_path / "site.laz", tmp_path / "poses.csv"
    run = cli("merge", data / "stations", "-o", cloud, "--save-poses", poses, "--json")
    assert run.returncode == 0 and "warning" not in run.stderr, run.stderr
    rows, whole = list(csv.DictReader(poses.read_text().splitlines())), regot.read(cloud)
    last = np.array([[rows[-1][f"m{i}{j}"] for j in range(4)] for i in range(4)], float)
    assert np.array_equal(last, json.loads(run.stdout)["poses"][-1])
    moved = regot.read(rows[-1]["scan"]).transformed(last).points
    assert np.allclose(whole.points[whole.fields["scan"] == 4], moved, atol=1e-5)


def test_a_scan_that_is_left_out_is_named_and_so_is_what_was_written(cli, data, tmp_path):
    scans = data / "scan_a.ply", data / "scan_b.ply", data / "object_a.ply"
    run = cli("merge", *scans, "-o", tmp_path / "site.ply")
    assert run.stdout.endswith(f"\nwrote     {tmp_path / 'site.ply'}\n")
    assert run.returncode == 3 and "2 of 3" in run.stdout
    assert f"left out  {data / 'object_a.ply'}" in run.stdout


def test_an_input_is_not_replaced(cli, tmp_path):
    for name in "ab":
        regot.write(tmp_path / f"{name}.ply", np.eye(3))
    run = cli("merge", tmp_path, "-o", tmp_path / "a.ply")
    assert run.returncode == 2 and "is an input" in run.stderr and not run.stdout


def test_a_killed_run_resumes_on_workers_and_leaves_only_its_outputs(cli, data, tmp_path):
    pytest.importorskip("distributed")
    poses = tmp_path / "poses.csv"
    args = ["merge", str(data / "stations"), "--save-poses", str(poses)]
    assert cli(*args).returncode == 0
    whole = poses.read_text()
    poses.unlink()
    # The command itself, killed outright once its first searches have joined some scans.
    program = (
        "import os, runpy, regot.multiway.network as network\n"
        "network.edge_at = lambda *_: os.kill(os.getpid(), 9)\n"
        "runpy.run_module('regot', run_name='__main__')"
    )
    assert subprocess.run([sys.executable, "-c", program, *args]).returncode == -9
    assert [path.name for path in tmp_path.iterdir()] == ["poses.csv.work"]
    run = cli(*args, "--workers", 2)
    assert run.returncode == 0 and not run.stderr
    assert int(re.search(r"reused +(\d+)", run.stdout)[1]) > 4  # Four readings, and searches.
    assert poses.read_text() == whole and list(tmp_path.iterdir()) == [poses]


def test_bad_input_leaves_no_work_behind(cli, data, tmp_path):
    (tmp_path / "bad.ply").write_text("ply")
    run = cli("merge", data / "stations", tmp_path / "bad.ply", "-o", tmp_path / "site.laz")
    assert run.returncode == 2 and "bad.ply" in run.stderr and run.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["bad.ply"]
