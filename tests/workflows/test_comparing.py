import itertools

import numba
import numpy as np
import pytest
from workflows.scans import results, write_pairs, write_scans

import regot
from regot.matchers import Nearest
from regot.workflows.runs import _once_compiled


class Spy:
    def __init__(self):
        self.seen = []

    def bind(self, source, target, rng):
        self.seen.append((len(source), len(target), source.points.tobytes()))
        return Nearest().bind(source, target, rng)


class Broken:
    def bind(self, source, target, rng):
        raise ValueError("no")


@pytest.fixture
def pairs(tmp_path):
    write_scans(tmp_path, 1)
    row = "p", "0.npy", "target.npy", "truth.txt"
    return write_pairs(tmp_path, [row], "name,source,target,truth")


def test_every_matcher_gets_the_same_trials_in_both_modes(tmp_path, data):
    spies = {"a": Spy(), "b": Spy()}
    options = {"trials": 2, "points": 300, "rotation": [5, 170]}
    matchers = spies | {"auto": "auto"}
    found = regot.compare(data / "shapes/lump.ply", tmp_path, matchers=matchers, **options)
    assert set(spies["a"].seen) == set(spies["b"].seen)
    scores = {(score.matcher, score.mode): score for score in found.scores}
    assert set(scores) == {*itertools.product("ab", ("bare", "align")), ("auto", "align")}
    bare = [row for row in results(tmp_path) if (row["matcher"], row["mode"]) == ("a", "bare")]
    assert [row["right"] for row in bare] == ["true", "true", "false", "false"]
    assert [float(row["start_angle"]) for row in bare] == pytest.approx([5, 5, 170, 170])
    assert (scores["a", "bare"].right, scores["a", "bare"].trials) == (2, 4)
    turns = [float(row["rotation_error"]) for row in bare]
    assert scores["a", "bare"].rotation_error == pytest.approx(np.median(turns))


def test_a_pairs_bare_run_is_thinned_and_its_align_run_is_align(tmp_path, pairs):
    spy = Spy()
    regot.compare(pairs, tmp_path / "out", matchers=[spy, "auto"], points=123)
    assert spy.seen[0][:2] == (123, 123)
    source, truth = np.load(tmp_path / "0.npy"), np.loadtxt(tmp_path / "truth.txt")
    gap = regot.align(source, tmp_path / "target.npy").transform - truth
    error = np.sqrt(((source @ gap[:3, :3].T + gap[:3, 3]) ** 2).sum(axis=1).mean())
    assert float(results(tmp_path / "out")[-1]["pose_error"]) == pytest.approx(error)


def test_a_pair_can_start_at_an_angle_from_its_truth(tmp_path, pairs):
    regot.compare(pairs, tmp_path / "out", matchers=["auto"], rotation=120)
    (row,) = results(tmp_path / "out")
    assert (float(row["start_angle"]), row["right"]) == (pytest.approx(120), "true")


def test_a_wider_comparison_runs_only_what_is_new(tmp_path, pairs):
    out = tmp_path / "out"
    regot.compare(pairs, out, matchers=["nn"])
    assert regot.compare(pairs, out, matchers=["nn", "auto"], trials=2).reused == 2
    assert regot.compare(pairs, out, matchers=["nn"], seed=1).reused == 0
    assert len(results(out)) == 2


def test_a_matchers_error_is_a_miss_and_a_bad_shape_is_nobodys(tmp_path, data):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes/cut.ply").write_text("ply\n")
    (tmp_path / "shapes/horn.obj").symlink_to(data / "shapes/horn.obj")
    out = tmp_path / "shapes/out"
    found = regot.compare(tmp_path / "shapes", out, matchers=[Broken()], trials=1, points=100)
    assert [(score.right, score.trials, score.seconds) for score in found.scores] == [
        (0, 1, None)
    ] * 2
    assert [(row["verdict"], row["right"]) for row in results(out)] == [("error", "false")] * 4
    assert "cut.ply" in found.reasons[0]
    assert found.reasons[1] == "horn.obj, Broken bare: ValueError: no"


def test_a_run_that_compiled_is_done_again():
    kernel, calls, entrant = numba.njit(lambda x: x + 1), [], ("a test", "bare")

    def runs(value):
        calls.clear()
        _once_compiled(lambda: calls.append(kernel(value)), entrant)
        return len(calls)

    assert [runs(1), runs(2), runs(2.5), runs(3.5)] == [2, 1, 2, 1]


@pytest.mark.parametrize(
    "options", [{"noise": 0.1}, {"trials": 0}, {"trials": 10**9}, {"matchers": [Spy(), Spy()]}]
)
def test_a_bad_option_is_refused_before_any_work(tmp_path, pairs, options):
    with pytest.raises(regot.RegotError, match=f"^{next(iter(options))}: "):
        regot.compare(pairs, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
