import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from workflows.scans import matrices, results, write_pairs, write_scans

import regot
from regot import RegotError
from regot.matchers import Exact, Nearest
from regot.running import recent
from regot.running.jobs import matcher_key


@pytest.fixture
def pairs(tmp_path):
    return write_scans(tmp_path, 3)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


class Own:
    def __init__(self, fail_at=None):
        self.fail_at = fail_at

    def bind(self, source, target, rng):
        if self.fail_at:
            raise self.fail_at
        return Nearest().bind(source, target, rng)


def test_each_pose_is_that_of_align_to_the_bit(tmp_path, pairs, out):
    steps = []
    summary = regot.batch(pairs, out, seed=3, progress=lambda *step: steps.append(step))
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert summary.verdicts.total() == 3
    for row in results(out):  # These shared a target, and `align` here reads its own.
        alone = regot.align(tmp_path / row["source"], tmp_path / row["target"], seed=3)
        assert np.array_equal(np.loadtxt(out / row["transform_file"]), alone.transform)
        assert (row["verdict"], float(row["fitness"])) == (alone.verdict, alone.fitness)


def test_a_rows_own_start_truth_and_moved_cloud(tmp_path, pairs, out):
    source, truth = np.load(tmp_path / "0.npy"), np.loadtxt(tmp_path / "truth.txt")
    picked = source[::400]
    np.savetxt(tmp_path / "picks.txt", np.c_[picked, picked @ truth[:3, :3].T + truth[:3, 3]])
    np.savetxt(tmp_path / "far.txt", np.eye(4) + 9 * np.eye(4, k=3))
    starts = {"init": ("truth.txt", ""), "picks": ("", "picks.txt"), "far": ("", "")}
    rows = [(name, "0.npy", "target.npy", *start, "truth.txt") for name, start in starts.items()]
    write_pairs(tmp_path, rows, "name,source,target,init,picks,truth")
    regot.batch(pairs, out, init=tmp_path / "far.txt", motion="translation", clouds="PLY")
    init, _, far = results(out)
    pose = np.loadtxt(out / init["transform_file"])
    assert np.allclose(pose[:3, :3], truth[:3, :3])  # A translation keeps the start's rotation.
    assert (init["right"], far["right"]) == ("true", "false")
    moved = regot.read(out / init["cloud_file"]).points
    assert np.allclose(moved, source @ pose[:3, :3].T + pose[:3, 3])
    regot.batch(pairs, out, init="identity")
    assert results(out)[1]["right"] == "true"
    assert not list((out / "clouds").iterdir())  # They went with the old poses.


def test_a_field_that_the_new_format_drops_is_named_in_its_row(tmp_path, pairs, out):
    source = regot.read(tmp_path / "0.npy")
    regot.write(tmp_path / "warm.ply", source.with_field("heat", np.ones(len(source))))
    write_pairs(tmp_path, [("warm", "warm.ply", "target.npy"), ("plain", "0.npy", "target.npy")])
    regot.batch(pairs, out, clouds="obj")
    warm, plain = results(out)
    assert "heat" in warm["warnings"]
    assert not plain["warnings"]


def test_only_what_changed_runs_again(tmp_path, pairs, out):
    assert regot.batch(pairs, out).reused == 0
    before = results(out)
    assert regot.batch(pairs, out).reused == 3
    assert results(out) == before

    scan, status = tmp_path / "1.npy", (tmp_path / "1.npy").stat()
    np.save(scan, np.load(scan) + 0.25)
    os.utime(scan, ns=(status.st_atime_ns, status.st_mtime_ns))  # The same size and date.
    old = matrices(out)
    assert regot.batch(pairs, out).reused == 2
    assert [name for name, text in matrices(out).items() if text != old[name]] == ["p1"]

    (out / "transforms/p0.txt").unlink()
    assert regot.batch(pairs, out).reused == 2
    assert matrices(out)["p0"] == old["p0"]
    assert regot.batch(pairs, out, seed=1).reused == 0


def test_a_pair_that_goes_bad_loses_its_old_pose_and_costs_no_other(tmp_path, pairs, out):
    regot.batch(pairs, out)
    (tmp_path / "0.npy").write_bytes(b"")
    summary = regot.batch(pairs, out)
    assert (summary.verdicts["error"], summary.reused, summary.all_ok) == (1, 2, False)
    assert "0.npy: is empty" in results(out)[0]["reason"]
    assert not (out / "transforms/p0.txt").exists()


def test_a_users_matcher_is_reused_only_under_its_version():
    assert matcher_key(Own()) != matcher_key(Own())
    first, second = Own(), Own()
    first.version = second.version = 1
    assert matcher_key(first) == matcher_key(second)
    second.fail_at = 2
    assert matcher_key(first) != matcher_key(second)
    assert matcher_key("ot") == matcher_key(Exact()) != matcher_key(Exact(mass=0.5))


def test_a_pair_that_ends_the_process_goes_last_next_time(pairs, out):
    with pytest.raises(SystemExit):
        regot.batch(pairs, out, matcher=Own(SystemExit))
    verdicts = []

    def watch(done, total):
        if done == 3:
            verdicts.extend(row["verdict"] == "error" for row in results(out))

    summary = regot.batch(pairs, out, progress=watch)
    assert verdicts == [True, False, False]  # Published before the suspect ran.
    assert "error" not in summary.verdicts


def test_any_exception_is_one_pairs_error(pairs, out):
    regot.batch(pairs, out, matcher=Own(ZeroDivisionError("oops")))
    assert {row["reason"] for row in results(out)} == {"ZeroDivisionError: oops"}


@pytest.mark.parametrize(
    "options",
    [
        {"matcher": "icp"},
        {"motion": "affine"},
        {"seed": -1},
        {"clouds": "ptx"},
        {"weights": np.ones(3)},
        {"init": np.ones((4, 4))},
        {"workers": 0},
        {"workers": 1, "scheduler": "tcp://127.0.0.1:1"},
    ],
)
def test_a_bad_option_is_refused_before_any_work(pairs, out, options):
    with pytest.raises(RegotError, match=f"^{next(iter(options))}: "):
        regot.batch(pairs, out, **options)
    assert not out.exists()


def test_an_input_is_never_overwritten(tmp_path, pairs, out):
    with pytest.raises(RegotError, match="is an input"):
        regot.batch(pairs.rename(tmp_path / "results.csv"), tmp_path)
    row = "p0", "0.npy", "target.npy", "out/transforms/p0.txt"
    with pytest.raises(RegotError, match=r"p0\.txt: is an input"):
        regot.batch(write_pairs(tmp_path, [row], "name,source,target,init"), out)


def test_one_run_at_a_time_and_one_command_to_a_folder(pairs, out, data):
    with pytest.raises(RegotError, match="another run is using it"):
        regot.batch(pairs, out, progress=lambda *_: regot.batch(pairs, out))
    with pytest.raises(RegotError, match="holds the results of regot batch"):
        regot.compare(data / "shapes", out)


FORMAT_1 = """
CREATE TABLE about (command TEXT);
INSERT INTO about VALUES ('batch');
CREATE TABLE jobs (id TEXT PRIMARY KEY, key TEXT, starts INTEGER, record TEXT);
INSERT INTO jobs VALUES ('p0', 'outdated', 0, '{"verdict": "ok", "cloud_file": "clouds/p0.ply"}');
"""


def test_a_journal_of_format_1_opens_and_a_later_one_is_left_alone(pairs, out):
    def stamp(script):
        with closing(sqlite3.connect(out / "journal.sqlite")) as database:
            database.executescript(script)

    out.mkdir()
    stamp(FORMAT_1 + "PRAGMA user_version = 1")
    assert regot.batch(pairs, out).verdicts.total() == len(matrices(out)) == 3
    stamp("PRAGMA user_version = 99")
    with pytest.raises(RegotError, match="a later regot wrote it"):
        regot.batch(pairs, out)
    (out / "journal.sqlite").write_bytes(b"no database" * 100)
    with pytest.raises(RegotError, match="is damaged"):
        regot.batch(pairs, out)
    assert len(matrices(out)) == 3


def test_a_shared_target_is_read_once_and_the_rest_are_let_go(tmp_path):
    write_scans(tmp_path, recent.SPARE_CLOUDS + 3, points=100)
    paths = sorted(map(str, tmp_path.glob("*.npy")))
    first, target = recent.read(paths[0], paths[-1])
    assert all(recent.read(path, paths[-1])[1] is target for path in paths[1:-1])
    assert recent.read(paths[0])[0] is not first
    recent.forget()
