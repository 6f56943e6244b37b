"""Matchers where the clouds overlap in part, and nobody says by how much."""

import numpy as np
import ot
import pytest
from shapes import any_pose, error, terrain, turn

import regot
from regot.geometry.poses import invert, move
from regot.matchers import NAMES, Exact, Solver
from regot.matchers.sinkhorn import SLACK, slack_plan
from regot.running.jobs import matcher_key
from regot.transport.exact_solver import ExactSolver
from regot.transport.plan import checked_measures

UNBALANCED = Solver(ot.unbalanced.sinkhorn_unbalanced, reg=0.003, reg_m=0.005)


def ends(count, pose, seed=0):
    """Two samples of a terrain that share 70% of each, the source displaced by `pose`."""
    rng = np.random.default_rng(seed)
    x, y = terrain(rng, count), terrain(rng, count)
    return move(x[x[:, 0] < 0.54], invert(pose)), y[y[:, 0] > -0.54]


@pytest.mark.parametrize("matcher", [Exact(mass="auto"), "sinkhorn", UNBALANCED], ids=str)
def test_the_bare_loop_finds_the_overlap_that_balanced_transport_misses(matcher):
    truth = turn(15, -10, 8, shift=0.1)
    source, target = ends(900, truth)
    found, balanced = (
        regot.icp(source, target, matcher=each, max_iterations=40).transform
        for each in (matcher, "ot")
    )
    assert error(source, found, truth) < 0.1 and error(source, balanced, truth) > 0.3


@pytest.mark.parametrize("name", NAMES)
def test_through_align_each_matcher_ends_on_the_shared_part(name):
    truth = any_pose(np.random.default_rng(1))
    source, target = ends(4000, truth)
    assert (
        error(source, regot.align(source, target, matcher=name, refine=False).transform, truth)
        < 0.2
    )
    assert error(source, regot.align(source, target, matcher=name).transform, truth) < 0.005


@pytest.mark.parametrize("matcher", [Exact(mass="auto"), "sinkhorn"], ids=str)
@pytest.mark.parametrize("dim", [2, 5])
def test_they_work_in_any_dimension(matcher, dim):
    target = np.random.default_rng(0).normal(size=(200, dim))
    pose = regot.icp(target + 0.02, target, matcher=matcher).transform
    np.testing.assert_allclose(move(target + 0.02, pose), target, atol=1e-4)
    piles = np.zeros((9, dim)) + 1, np.zeros((12, dim)) + 3
    np.testing.assert_allclose(move(piles[0], regot.icp(*piles, matcher=matcher).transform), 3)


def test_a_warm_start_from_another_mass_still_gives_the_optimum():
    x, y = ends(400, np.eye(4))
    solver = ExactSolver(*checked_measures(x, y))
    for mass in (0.8, 0.75, 0.3, 1.0, 0.9):
        rows, cols, moved = solver.solve(np.eye(4), mass)
        cost = moved @ ((x[rows] - y[cols]) ** 2).sum(axis=1)
        assert cost == pytest.approx(regot.transport.exact(x, y, mass=mass).cost, rel=1e-10)


def test_the_slack_plan_is_the_fixed_point_of_its_dense_scaling():
    rng = np.random.default_rng(0)
    kernel, masses = 0.02 * rng.random((9, 7)), rng.uniform(0.5, 2, 7)
    plan = slack_plan(kernel, np.tile(np.arange(7), (9, 1)), masses)
    unsent, unfilled = 1 - plan.sum(axis=1), masses - plan.sum(axis=0)
    np.testing.assert_allclose(plan, kernel * np.outer(unsent, unfilled) / SLACK, rtol=1e-2)


def test_pots_exact_solver_takes_the_steps_of_our_own():
    source, target = ends(200, turn(0, 10, 5))
    poses = [
        regot.icp(source, target, matcher=each, residual="plane", max_iterations=3).transform
        for each in (Solver(ot.emd), "ot")
    ]
    np.testing.assert_allclose(*poses, atol=1e-6)


def test_a_solver_runs_in_align_and_compare_and_resumes_only_if_its_code_is_known(data, tmp_path):
    options = {"matchers": {"pot": UNBALANCED}, "trials": 1, "points": 200, "rotation": 10}
    first, second = (
        regot.compare(data / "shapes/lump.ply", tmp_path, workers=1, **options) for _ in "ab"
    )
    assert [score.share for score in first.scores] == [1, 1] and second.reused == 2
    assert matcher_key(Solver(ends)) != matcher_key(Solver(ends))
    assert matcher_key(Solver(ot.emd)) != matcher_key(Solver(ot.emd, numItermax=5))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c: (c, {}),
        lambda a, b, c: c[1:],
        lambda a, b, c: -c,
        lambda a, b, c: c * np.nan,
    ],
)
def test_what_is_no_plan_is_refused(function):
    with pytest.raises(regot.RegotError, match=r"^Solver\(.*returned"):
        regot.icp(*ends(30, np.eye(4)), matcher=Solver(function))


def test_a_cost_matrix_too_large_to_hold_is_refused():
    with pytest.raises(regot.RegotError, match="thin the clouds"):
        regot.icp(*ends(12_000, np.eye(4)), matcher=Solver(ot.emd))
