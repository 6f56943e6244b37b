"""Steps that would destroy an input, or leave a file saying what is no longer true."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import regot
from regot.geometry.poses import compose

FEET = 'LOCAL_CS["site grid",UNIT["foot",0.3048]]'


def test_a_pose_that_is_not_ok_does_not_replace_its_input(cli, data, tmp_path):
    before = (data / "object_a.ply").read_bytes()
    (scan := tmp_path / "scan.ply").write_bytes(before)
    np.savetxt(far := tmp_path / "far.txt", compose(np.eye(3), 1000.0))
    run = cli("evaluate", scan, scan, "--transform", far, "-o", "scan.ply", cwd=tmp_path)
    assert run.returncode == 3 and "does not replace" in run.stderr and "wrote" not in run.stdout
    assert scan.read_bytes() == before
    assert cli("align", scan, data / "object_b.ply", "-o", scan).returncode == 0
    assert scan.read_bytes() != before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("verdict", ["ok", "failed"])
def test_apply_warns_of_a_result_that_is_not_ok(cli, data, tmp_path, verdict, encoding):
    result = json.dumps({"verdict": verdict, "transform": np.eye(4).tolist()})
    (tmp_path / "result.json").write_text(result, encoding)
    run = cli("apply", "result.json", data / "object_a.ply", "-o", "a.ply", cwd=tmp_path)
    assert run.returncode == 0 and (tmp_path / "a.ply").exists()
    assert ("failed" in run.stderr) == (verdict == "failed")


@pytest.mark.parametrize("suffix", [".las", ".ply", ".pcd", ".obj", ".off"])
def test_a_crs_ends_with_a_change_of_unit_or_of_frame(tmp_path, caplog, suffix):
    regot.write(path := tmp_path / f"a{suffix}", regot.Cloud(np.eye(3) + 6e5, crs=FEET))
    cloud, local = regot.read(path), regot.Cloud(np.eye(3))
    moves = {
        compose(np.eye(3), 20.0).tobytes(): FEET,
        compose(np.eye(3), -6e5).tobytes(): None,
        compose(np.eye(3) * 0.3048, 6e5 * (1 - 0.3048)).tobytes(): None,
    }
    for pose, crs in moves.items():
        caplog.clear()
        regot.write(path, cloud.transformed(np.frombuffer(pose).reshape(4, 4)).with_crs(local))
        assert regot.read(path).crs == crs and ("no CRS" in caplog.text) == (crs is None)


def test_columns_for_one_table_do_not_overrule_the_others_header(cli, data, tmp_path):
    points = regot.read(data / "object_a.ply").points
    count = np.arange(len(points))
    np.savetxt(tmp_path / "a.txt", np.column_stack([count, points]))
    np.savetxt(tmp_path / "b.txt", np.column_stack([points, count]), header="x y z i")
    np.savetxt(tmp_path / "c.txt", np.column_stack([points, count]))
    for target in (["b.txt"], ["c.txt", "--target-columns", "x,y,z"]):
        options = "--columns", "id,x,y,z", "--transform", "identity", "--json"
        run = cli("evaluate", "a.txt", *target, *options, cwd=tmp_path)
        assert json.loads(run.stdout)["fitness"] == 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_while_a_library_loads_prints_one_line(data, module):
    code = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("as an extension module reports it") from None
sys.addaudithook(interrupt)
runpy.run_module("regot", run_name="__main__")"""
    command = [sys.executable, "-c", code, "info", data / "object_a.ply"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (130, "", "regot: interrupted\n")
