import numpy as np
import pytest
from scipy.spatial import KDTree
from shapes import any_pose, error, kabsch, terrain, turn

import regot
from regot.geometry.poses import compose, move

RESIDUALS = "point", "plane", "gicp"
NUDGE = turn(2, -3, 4, shift=[0.03, -0.02, 0.04])


@pytest.fixture
def target():
    return terrain(np.random.default_rng(0))


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_one_point_iteration_is_match_then_least_squares(dim):
    x, y = np.random.default_rng(dim).normal(size=(2, 300, dim)) + 1e3
    distances, rows = KDTree(y).query(x)
    result = regot.icp(x, y, max_iterations=1)
    assert error(x, result.transform, kabsch(x, y[rows])) < 1e-9
    (entry,) = result.history
    assert (entry.matches, entry.rmse) == (300, pytest.approx(np.sqrt(np.mean(distances**2))))


@pytest.mark.parametrize("residual", ["plane", "gicp"])
def test_a_surface_step_is_gauss_newton_on_the_textbook_cost(residual, target):
    source = move(terrain(np.random.default_rng(1)), turn(0.2, 0.1, 0.3, shift=0.002))

    def normals(points):
        around = points[KDTree(points).query(points, 10)[1]]
        around -= around.mean(axis=1, keepdims=True)
        return np.linalg.eigh(around.mT @ around)[1][:, :, :1]

    rows = KDTree(target).query(source)[1]
    own, theirs = (n @ n.mT for n in (normals(source), normals(target)[rows]))
    metric = (
        theirs if residual == "plane" else np.linalg.inv(2 * np.eye(3) - 0.999 * (own + theirs))
    )
    jacobian = np.concatenate(
        [np.cross(np.eye(3), source[:, None]).mT, np.tile(np.eye(3), (len(source), 1, 1))], axis=2
    )
    weighted, gaps = jacobian.mT @ metric, (target[rows] - source)[..., None]
    twist = np.linalg.solve((weighted @ jacobian).sum(axis=0), (weighted @ gaps).sum(axis=0))[:, 0]
    step = regot.icp(source, target, residual=residual, max_iterations=1).transform
    assert error(source, step, turn(*np.degrees(twist[:3]), shift=twist[3:])) < 1e-5


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-6, 0), (100, [5e5, 6e6, 300])])
def test_a_nudged_copy_returns_in_any_unit_and_place(residual, unit, origin, target):
    source, target = (points * unit + origin for points in (move(target, NUDGE), target))
    result = regot.icp(source, target, residual=residual)
    np.testing.assert_allclose(move(source, result.transform), target, rtol=0, atol=1e-6 * unit)
    np.testing.assert_array_equal(result.history[-1].transform, result.transform)
    assert result.verdict == "ok"


@pytest.mark.parametrize("residual", RESIDUALS)
def test_a_curve_in_2d_returns(residual):
    angle = np.sort(np.random.default_rng(0).uniform(0, 5, 300))
    curve = (1 + 0.3 * np.sin(3 * angle))[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    nudge = compose(turn(0, 0, 1)[:2, :2], [0.01, -0.02])
    pose = regot.icp(move(curve, nudge), curve, residual=residual).transform
    assert error(curve, pose @ nudge, np.eye(3)) < 0.01 * (residual == "point") + 1e-6


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": name} for name in ("huber", "cauchy", "geman-mcclure", "tukey")),
        {"kernel": "tukey", "kernel_scale": 0.1},
        {"trim": 0.3},
        {"max_distance": 0.15},
        {"weights": np.arange(3000) >= 600},
    ],
    ids=lambda options: str(next(iter(options.items())))[:25],
)
def test_each_defence_sheds_the_outliers_that_mislead_the_bare_loop(residual, options, target):
    nudge = turn(0.5, -1, 1, shift=0.01)
    source = move(target, nudge)
    source[:600, 2] += 0.4
    poses = (
        regot.icp(source, target, residual=residual, **each).transform for each in ({}, options)
    )
    bare, defended = (error(target, pose @ nudge, np.eye(4)) for pose in poses)
    assert defended < 1e-3 < 0.01 < bare


@pytest.mark.parametrize("residual", RESIDUALS)
def test_every_step_keeps_to_the_motion(residual, target):
    source = move(target, NUDGE)
    for entry in regot.icp(source, target, residual=residual, motion="yaw").history:
        assert entry.transform[2, :3].tolist() == [0, 0, 1]
    for entry in regot.icp(source, target, residual=residual, motion="translation").history:
        np.testing.assert_array_equal(entry.transform[:3, :3], np.eye(3))
    pose = regot.icp(1.03 * source, target, residual=residual, motion="similarity").transform
    np.testing.assert_allclose(move(1.03 * source, pose), target, atol=1e-6)


def test_a_distant_source_does_not_shrink_to_a_point(target):
    pose = regot.icp(target + 50, target, motion="similarity").transform
    assert np.cbrt(np.linalg.det(pose)) > 0.499


def test_no_tolerance_runs_every_iteration(target):
    assert len(regot.icp(target, target, tolerance=0, max_iterations=7).history) == 7
    assert len(regot.icp(target, target).history) == 1


def test_no_matches_is_a_failure_with_no_error_figure(target):
    result = regot.icp(target + 5, target, max_distance=0.01)
    assert (result.verdict, result.fitness, result.inlier_rmse) == ("failed", 0, None)
    np.testing.assert_array_equal(result.transform, np.eye(4))


def test_it_starts_from_init(target):
    pose = any_pose(np.random.default_rng(0))
    source = move(target, np.linalg.inv(pose))
    assert error(source, regot.icp(source, target, init=NUDGE @ pose).transform, pose) < 1e-6


def test_above_3d_only_a_copy_is_confirmed():
    x, y = np.random.default_rng(0).normal(size=(2, 400, 6))
    assert regot.icp(x + 0.05, x).verdict == "ok"
    assert regot.icp(x, y).verdict == "failed"
