import contextlib
import os
import pty
import subprocess
import sys
import time

from workflows.scans import matrices, results, write_pairs, write_scans

import regot


def test_the_report_lists_doubtful_pairs_first_and_names_stay_text(tmp_path, cli, open_page, data):
    markup = "<img src=x onerror=f()>"
    scans = data / "object_a.ply", data / "object_b.ply"
    rows = [("=1+1", *scans), ("../up", *scans), (markup, "absent.ply", scans[1])]
    run = cli("batch", write_pairs(tmp_path, rows), "-o", tmp_path / "out", "--clouds", "same")
    assert run.returncode == 3
    assert "2 ok, 1 error" in run.stdout
    written = results(tmp_path / "out")
    assert [row["name"] for row in written] == ["'=1+1", "../up", markup]
    assert len(list((tmp_path / "out/clouds").glob("*.ply"))) == 2
    page = open_page(tmp_path / "out/report.html")
    assert page.locator("#pairs .name").all_inner_texts() == [markup, "=1+1", "../up"]
    assert "absent.ply" in page.locator("#pairs .reason").first.inner_text()
    assert page.locator(".trace.bars").count() == 2


def test_a_killed_batch_does_only_what_is_left(tmp_path):
    pairs, out = write_scans(tmp_path, 24), tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "regot", "batch", pairs, "-o", out]) as process:
        while process.poll() is None and not (out / "transforms/p3.txt").exists():
            time.sleep(0.002)
        process.kill()
    finished = len(list(out.glob("transforms/p*.txt")))
    assert 4 <= finished < 24
    assert regot.batch(pairs, out).reused in (finished - 1, finished)
    regot.batch(pairs, tmp_path / "whole")
    assert matrices(out) == matrices(tmp_path / "whole")


def test_a_terminal_gets_a_bar_and_all_ok_is_status_0(tmp_path, data):
    pairs = write_pairs(tmp_path, [("a", data / "object_a.ply", data / "object_b.ply")])
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "regot", "batch", pairs, "-o", tmp_path / "out"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert b"1/1" in shown


def test_a_missing_pairs_file_is_one_line_and_status_2(tmp_path, cli):
    run = cli("batch", tmp_path / "absent.csv", "-o", tmp_path / "out")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert "absent.csv" in run.stderr
