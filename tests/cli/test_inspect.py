"""Deviations, tolerances and conditions, as a shell runs them."""

import json

import numpy as np
import pytest
from shapes import terrain, turn
from workflows.scans import results

import regot
from regot.geometry.poses import move

DENT = np.array([60.0, 0, 15])  # On the bracket's long side.


@pytest.fixture(scope="module")
def part(data, tmp_path_factory):
    """The bundled scan with a dent 1 deep; and its model."""
    path, truth = tmp_path_factory.mktemp("part") / "dented.ply", data / "bracket_scan_to_model.txt"
    points = move(regot.read(data / "bracket_scan.ply").points, np.loadtxt(truth))
    points[:, 1] += np.exp(-((points - DENT) ** 2).sum(axis=1) / 40)
    regot.write(path, move(points, np.linalg.inv(np.loadtxt(truth))))
    return path, data / "shapes/bracket.obj"


def test_a_dent_fails_a_tolerance_and_is_shown(cli, part, tmp_path, open_page):
    outputs = "-o", tmp_path / "out.ply", "--report", tmp_path / "page.html"
    run = cli("align", *part, "--tolerance", 0.3, "--json", *outputs)
    figures = json.loads(run.stdout)["deviations"]
    assert (run.returncode, figures["outcome"]) == (4, "fail")
    assert figures["min"] == pytest.approx(-1, abs=0.15)
    assert np.linalg.norm(figures["worst"][0]["at"] - DENT) < 3
    field = regot.read(tmp_path / "out.ply").fields["deviation"]
    assert np.mean(np.abs(field) <= 0.3) == pytest.approx(figures["within"])

    page = open_page(tmp_path / "page.html")
    assert page.locator(".badge").inner_text() == "fail"
    assert "Out of tolerance" in page.locator("#outcome").inner_text()
    assert "tolerance: 0.3" in page.locator("#settings").inner_text()
    plot = page.locator("#deviations .plotly-graph-div")
    scale = plot.evaluate("plot => plot.data.find(trace => trace.name == 'deviation').marker")
    assert -scale["cmin"] == scale["cmax"] >= -figures["min"]
    assert plot.evaluate("plot => plot.layout.scene.camera.eye.y") < 0  # On the dent's side.
    assert len(figures["worst"]) == 1
    assert plot.locator(".annotation-text").first.text_content() == "1"


def test_a_pass_and_a_pose_that_is_not_ok_have_their_own_statuses(cli, part, data):
    truth = "--transform", data / "bracket_scan_to_model.txt"
    run = cli("evaluate", *part, *truth, "--tolerance", 1.5)
    assert (run.returncode, run.stdout.splitlines()[-1].split()[0]) == (0, "PASS")
    run = cli("evaluate", *part, "--transform", "identity", "--tolerance", 1e6)
    assert (run.returncode, "UNPROVEN" in run.stdout) == (3, True)
    for bad in ("0", "nan", "inf"):
        run = cli("align", *part, "--tolerance", bad)
        assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)


def test_a_batch_holds_each_part_to_the_tolerance(cli, part, data, tmp_path, open_page):
    rows = f"good,{data / 'bracket_scan.ply'},{part[1]}", f"dented,{part[0]},{part[1]}"
    (tmp_path / "pairs.csv").write_text("\n".join(["name,source,target", *rows]))
    command = "batch", tmp_path / "pairs.csv", "-o", tmp_path / "out", "--clouds", "same"
    assert cli(*command, "--tolerance", 1.5).returncode == 0
    assert cli(*command, "--tolerance", 0.3).returncode == 4
    good, dented = results(tmp_path / "out")
    assert (good["outcome"], dented["outcome"]) == ("pass", "fail")
    field = regot.read(tmp_path / "out" / dented["cloud_file"]).fields["deviation"]
    assert field.min() == pytest.approx(float(dented["deviation_min"]))
    expected = regot.align(*part)
    assert float(dented["shift_y"]) == expected.shift[1]
    assert float(dented["yaw_sd"]) == expected.angles_sd[2]
    page = open_page(tmp_path / "out/report.html")
    assert page.locator("#pairs .name").all_inner_texts() == ["dented", "good"]


def test_ground_alone_drives_the_fit_of_two_surveys_in_feet(cli, tmp_path):
    rng, grass = np.random.default_rng(0), np.arange(20_000) % 3 > 0
    after, before = (100 * terrain(rng, 20_000) for _ in "ab")
    after[grass, 2] += 1.5
    before[grass, 2] += 0.5
    after = move(after, turn(0, 0, 0.5, shift=[2, -1, 0.25]))
    for name, points in (("after", after), ("before", before)):
        table = np.column_stack([points + np.array([6e5, 8e5, 0]), 2 + grass])
        header = "x (ft),y (ft),z (ft),class"
        np.savetxt(tmp_path / f"{name}.csv", table, "%.3f", ",", header=header, comments="")
    files = "align", tmp_path / "after.csv", tmp_path / "before.csv", "--init", "identity"
    options = "--source-where", "class == 2", "--target-where", "class < 3", "--lock", "roll,pitch"
    result = json.loads(cli(*files, *options, "--json").stdout)
    assert result["shift"] == pytest.approx([-2, 1, -0.25], abs=0.05)
    assert result["angles"] == pytest.approx([0, 0, -0.5], abs=0.01)
    assert (result["unit"], result["angles_sd"][:2]) == ("ft", [0, 0])
    assert " ft, y +" in cli(*files, *options).stdout
    run = cli(*files, "--target-where", "kind == 2")
    assert (run.returncode, run.stderr.count("\n"), "x, y, z, class" in run.stderr) == (2, 1, True)
