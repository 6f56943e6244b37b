import json
import pickle

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shapes import scan_pair, terrain, turn

import regot
from regot.geometry.poses import move


@pytest.fixture(scope="module")
def room():
    source, target, _ = scan_pair(0, "room", 20_000, apart=0.3)
    return source, target, regot.align(source, target)


def test_the_figures_are_their_definitions(room):
    source, target, result = room
    moved = move(source, result.transform)
    forward, backward = KDTree(target).query(moved)[0], KDTree(moved).query(target)[0]
    inliers = forward[forward <= result.inlier_distance]
    shares = len(inliers) / len(source), np.mean(backward <= result.inlier_distance)
    assert result.overlap == pytest.approx(shares)
    assert (result.fitness, result.sample_size) == (result.overlap[0], len(source))
    assert result.inlier_rmse == pytest.approx(np.sqrt(np.mean(inliers**2)))
    assert result.residual_percentiles == pytest.approx(np.percentile(inliers, [16, 50, 84]))


def test_each_points_distance_stays_in_its_row(room):
    source, target, result = room
    holed = source.copy()
    holed[::5, 1] = np.nan
    expected = KDTree(target).query(move(source, result.transform))[0]
    expected[::5] = np.nan
    np.testing.assert_allclose(
        regot.distances(holed, target, result.transform), expected, atol=1e-6
    )


def test_the_divergence_falls_and_has_the_unit_squared():
    target = terrain(np.random.default_rng(0), 400)
    small, large = (regot.icp((target + 0.1) * unit, target * unit) for unit in (1, 10))
    assert small.sinkhorn_divergence < 1e-5
    assert (small.sinkhorn_divergence_initial, large.sinkhorn_divergence_initial) == pytest.approx(
        (0.03, 3), rel=1e-3
    )


def test_the_deviations_predict_the_scatter_of_repeated_scans():
    errors, predicted = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        source, target = (terrain(rng, 4000) + rng.normal(0, 0.003, (4000, 3)) for _ in "ab")
        result = regot.align(source, target, init=np.eye(4))
        centre = source.mean(axis=0)
        angles = Rotation.from_matrix(result.transform[:3, :3]).as_rotvec()
        errors.append([*angles, *(move(centre[None], result.transform)[0] - centre)])
        predicted.append(result.standard_deviations)
    ratios = np.sqrt(np.mean(np.square(errors), axis=0)) / np.mean(predicted, axis=0)
    assert (ratios > 1 / 3).all()
    assert (ratios < 3).all()


def test_a_result_pickles_small_and_whole(room):
    result = room[2]
    stored = pickle.dumps(result)
    assert len(stored) < 20_000
    copy = pickle.loads(stored)
    assert json.dumps(copy.to_dict(), allow_nan=False) == json.dumps(result.to_dict())
    assert len(copy.history) == len(result.history) > 0
    assert "<th>verdict</th>" in copy._repr_html_()


@pytest.mark.parametrize("call", [regot.icp, regot.align])
def test_changing_an_input_or_the_pose_afterwards_changes_nothing(call):
    target = terrain(np.random.default_rng(0))
    source = move(target, turn(1, 2, 3))
    before = source.copy()
    expected, result = call(source, target).to_dict(), call(source, target)
    np.testing.assert_array_equal(source, before)
    source[:] = target[:] = result.transform[:] = 0
    assert {**result.to_dict(), "transform": None} == {**expected, "transform": None}
