"""What holds for every command: help, errors, streams and signals."""

import os
import re
import signal
import subprocess
import sys

import pytest

import regot
from regot.cli import COMMANDS

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def imported(run):
    return {line.split("|")[-1].strip() for line in run.stderr.splitlines()}


def test_help_lists_every_command_and_loads_no_slow_library(cli):
    run = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.returncode == 0
    assert all(f"\n  {name} " in run.stdout for name in COMMANDS)
    assert "typer" in imported(run)
    assert not imported(run) & {"numpy", "numba", "rich", "open3d"}
    assert cli().stdout == run.stdout


def test_align_loads_only_what_it_needs(cli, data):
    pair = data / "object_a.ply", data / "object_b.ply"
    run = cli("align", *pair, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "numba" in imported(run)
    assert not imported(run) & {"open3d", "ot", "plotly", "rich", "laspy", "pyproj", "dask", "PIL"}


def test_version(cli):
    assert cli("--version").stdout == f"regot {regot.__version__}\n"


@pytest.mark.parametrize("page", ["cli", "colour", "formats", "inspection", "pictures"])
def test_the_options_that_the_manual_names_exist(cli, data, page):
    manual = (data.parent / f"docs/{page}.md").read_text(encoding="utf-8")
    helps = "".join(cli(command, "--help").stdout for command in ("align", "evaluate", "apply"))
    named, known = (set(re.findall(r"--[a-z][a-z-]+", text)) for text in (manual, helps))
    assert named and named <= known


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["allign"], "allign"),
        (["align", "a.ply"], "TARGET"),
        (["align", "a.ply", "b.ply", "--voxel", "1"], "--voxel"),
        (["align", "a.ply", "b.ply", "--matcher", "best"], "swgg"),
        (["align", "a.ply", "b.ply", "--threads", "0"], "--threads"),
        (["evaluate", "a.ply", "b.ply"], "--transform"),
        (["align", "two\nlines\x1b.ply", "two\nlines\x1b.ply"], "two lines?.ply"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, named):
    run = cli(*arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert named in run.stderr


@posix
def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    run = cli("--help", stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_stdout_is_an_error(cli, data):
    with open("/dev/full", "w") as full:
        run = cli("info", data / "object_a.ply", stdout=full)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "space" in run.stderr


@posix
def test_a_terminal_gets_progress_and_stdout_only_the_result(data):
    terminal, device = os.openpty()
    command = [sys.executable, "-m", "regot", "align", data / "scan_a.ply", data / "scan_b.ply"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=environment) as run:
        os.close(device)
        shown = b""
        with pytest.raises(OSError):  # How a terminal says that the program has let go of it.
            while part := os.read(terminal, 4096):
                shown += part
            raise OSError
        assert run.stdout.read().startswith(b"ok ")
    os.close(terminal)
    assert b"Reading" in shown


@posix
def test_a_first_run_says_that_it_compiles_and_ctrl_c_stops_it(data, tmp_path):
    pair, output = (data / "scan_a.ply", data / "scan_b.ply"), tmp_path / "moved.ply"
    with subprocess.Popen(
        [sys.executable, "-m", "regot", "align", *pair, "-o", output],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A background job's is off.
    ) as run:
        assert "Compiling" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.communicate(timeout=60) == ("", "regot: interrupted\n")
    assert run.returncode == 130
    assert not output.exists()
