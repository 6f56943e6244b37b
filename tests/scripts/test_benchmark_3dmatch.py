import subprocess
import sys

import benchmark_3dmatch as script
import numpy as np
import pytest
from shapes import any_pose, error, scan_pair, turn

import regot
from regot.geometry.poses import move


def information(points):
    """Σ GᵀG, where G takes a shift and a quaternion's vector part to a point's movement."""
    rates = np.array([np.hstack([np.eye(3), 2 * np.cross(p, np.eye(3))]) for p in points])
    return np.einsum("nij,nik->jk", rates, rates)


def write_blocks(file, blocks):
    lines = [
        "\t".join(map(str, row)) for pair, matrix in blocks.items() for row in [(*pair, 4), *matrix]
    ]
    file.write_text("\r\n".join(lines))


def run(*arguments):
    command = [sys.executable, script.__file__, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_estimate_is_the_rmse_of_the_shared_points():
    rng = np.random.default_rng(0)
    points, truth = rng.normal([0, 1, 3], 1, (200, 3)), any_pose(rng)
    case = script.Case(None, None, truth, information(points))
    pose = truth @ turn(1, -2, 1.5, shift=np.array([0.1, 0.05, -0.02]))
    assert script.rmse(case, pose) == pytest.approx(error(points, pose, truth), rel=0.03)


def test_a_folder_in_the_data_sets_layout(tmp_path):
    source, target, truth = scan_pair(0, "room")
    scene, answers = tmp_path / "room", tmp_path / "room-evaluation"
    scene.mkdir(), answers.mkdir()
    for number, points in {0: target, 2: source, 3: move(source, turn(0, 0, 40))}.items():
        regot.write(scene / f"cloud_bin_{number}.ply", regot.Cloud(points))
    # The first pair is consecutive, and the last has a false truth.
    truths = {(0, 1): np.eye(4), (0, 2): truth, (0, 3): truth}
    write_blocks(answers / "gt.log", truths)
    write_blocks(answers / "gt.info", dict.fromkeys(truths, information(source[::200])))
    assert "| room | 2 | 50.0% | 100.0% | 1 |" in run(tmp_path, "--workers", 1).stdout

    (scene / "cloud_bin_3.ply").unlink()
    done = run(tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and "cloud_bin_3.ply" in done.stderr
