"""Paths, whole-or-nothing outputs, and transforms as files."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import regot
from regot import RegotError
from regot.io import atomic, check_writable, read_transform, write_transform

POSE = np.array([[0.6, -0.8, 0, 1.5], [0.8, 0.6, 0, 2], [0, 0, 1, -3], [0, 0, 0, 1]])
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ply", None, "no such file"),
        ("a.ply", b"", "is empty"),
        ("a.docx", b"x", "does not read .docx files"),
        ("a.xyz", b"ply\nformat ascii 1.0\n", "misnamed.*rename it to .ply"),
        ("a.ply", b"LASF" + bytes(400), "misnamed.*rename it to .las"),
        ("a.las", b"1 2 3\n", "does not begin with 'LASF'"),
        ("a.csv", b"PK\3\4", "workbook"),
    ],
)
def test_a_file_that_is_no_cloud_is_named_with_the_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RegotError, match=f"{name}: .*{message}"):
        regot.read(tmp_path / name)


def test_outputs_that_cannot_be_written_are_refused_early(tmp_path):
    (tmp_path / "folder.ply").mkdir()
    for name, message in (
        ("a.doc", "not write"),
        ("no/a.ply", "not exist"),
        ("folder.ply", "folder"),
    ):
        with pytest.raises(RegotError, match=message):
            check_writable(tmp_path / name)
    check_writable(tmp_path / "a.ply")
    assert os.listdir(tmp_path) == ["folder.ply"]


@posix
def test_an_output_keeps_its_link_and_its_permissions(tmp_path):
    (real := tmp_path / "real.txt").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link.txt").symlink_to(real)
    with atomic(link) as temporary:
        temporary.write_text("new")
        assert real.read_text() == "old"
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o640


@posix
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    code = """
import importlib.util, pathlib, resource, numpy, regot, regot.io
count = 30_000
cloud = regot.Cloud(numpy.random.rand(count, 3), faces=numpy.arange(count).reshape(-1, 3))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
for suffix in regot.io.WRITABLE:
    (path := pathlib.Path("a" + suffix)).write_text("old")
    try:
        regot.write(path, cloud)
    except regot.RegotError:
        assert path.read_text() == "old"
        path.unlink()
"""
    subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, check=True)
    assert not os.listdir(tmp_path)


def test_a_killed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    code = (
        "import os, regot.io\nwith regot.io.atomic('a.txt') as p: p.write_text('ne'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    assert (tmp_path / "a.txt").read_text() == "old"


def rows(delimiter=" ", matrix=POSE):
    return "\n".join(delimiter.join(map(str, row)) for row in matrix)


@pytest.mark.parametrize(
    "content",
    [
        rows(),
        "\ufeff# scan 1 to scan 2\r\n" + rows(", ") + "\r\n,,,\r\n",
        "Transformation 1\n" + rows(";").replace(".", ","),
        rows("\t").replace(".", ","),
        rows(",").replace("\n", ","),
        rows().replace("\n", " "),
        rows(matrix=POSE[:3]),
        "Tr: " + rows(matrix=POSE[:3]).replace("\n", " "),
        str(POSE),
        json.dumps(POSE.tolist()),
        json.dumps({"verdict": "ok", "transform": POSE.tolist()}),
    ],
)
def test_a_transform_is_read_in_each_form(tmp_path, content):
    (path := tmp_path / "pose.txt").write_bytes(content.encode())
    assert np.array_equal(read_transform(path, 3), POSE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rows(matrix=POSE * [1.01, 1, 1, 1]), "shears or stretches"),
        (rows(matrix=POSE * [-1, 1, 1, 1]), "mirrors"),
        (rows(matrix=POSE.T), "transpose"),
        (rows(matrix=np.eye(3)), "give a 4×4"),
        (rows(matrix=[POSE[:3].ravel()] * 2), "24 numbers on 2 lines"),
        (rows().replace("0.8 0.6", "0.8 x"), "line 2"),
        (rows().replace("1.5", "x"), "line 1"),
        (rows().encode("utf-16-le").decode(), "UTF-16"),
        ('{"pose": 1}', 'no "transform"'),
        ('{"transform": [', "damaged"),
    ],
)
def test_a_bad_transform_is_refused(tmp_path, content, message):
    (path := tmp_path / "pose.txt").write_text(content)
    with pytest.raises(RegotError, match=f"pose.txt: .*{message}"):
        read_transform(path, 3)


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_a_saved_transform_keeps_every_bit(tmp_path, dim):
    pose = np.eye(dim + 1)
    pose[:-1, -1] = np.random.default_rng(0).random(dim) * 1e7
    write_transform(path := tmp_path / "pose.txt", pose)
    assert np.array_equal(np.loadtxt(path), pose) and np.array_equal(read_transform(path), pose)
