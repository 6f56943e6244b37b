import json
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from shapes import corridor, pipe, plane, scan_pair, sphere, terrain, turn

import regot
from regot.geometry.poses import move
from regot.pairwise.refine import precision_at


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


@pytest.mark.parametrize("call", [regot.align, partial(regot.icp, residual="plane")])
def test_the_deviations_predict_the_scatter_of_repeated_scans(call):
    errors, predicted = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        source, target = (terrain(rng, 4000) + rng.normal(0, 0.003, (4000, 3)) for _ in "ab")
        result = call(source, target, init=np.eye(4))
        centre = source.mean(axis=0)
        angles = Rotation.from_matrix(result.transform[:3, :3]).as_rotvec()
        errors.append([*angles, *(move(centre[None], result.transform)[0] - centre)])
        predicted.append(result.standard_deviations)
    ratios = np.sqrt(np.mean(np.square(errors), axis=0)) / np.mean(predicted, axis=0)
    assert 0.6 < np.sqrt(np.mean(ratios**2)) < 1.4
    assert ((ratios > 0.4) & (ratios < 2)).all()


def test_the_pose_in_a_surveyors_terms_is_the_transform():
    rng, origin = np.random.default_rng(0), np.array([5e5, 6e6, 300])
    target = terrain(rng, 8000) + origin
    source = 1.01 * move(terrain(rng, 8000), turn(1, -2, 3, shift=0.02)) + origin
    source[:5], weights = 0, np.arange(8000) % 4 > 0
    result = regot.align(source, target, motion="similarity", weights=weights)
    np.testing.assert_allclose(result.centre, source[5:][weights[5:]].mean(axis=0), 0, 1e-6)
    linear = result.scale * Rotation.from_euler("xyz", result.angles, degrees=True).as_matrix()
    moved = (source[5:] - result.centre) @ linear.T + result.centre + result.shift
    np.testing.assert_allclose(moved, move(source[5:], result.transform), 0, 1e-6)
    assert abs(result.scale - 1 / 1.01) < 4 * result.scale_sd < 1e-3


def test_what_is_left_out_is_what_changed():
    rng = np.random.default_rng(0)
    source, target = (rng.normal(terrain(rng, 20_000), 1e-3) for _ in "ab")
    assert regot.align(source, target, init=np.eye(4)).left_out < 0.02
    source[source[:, 0] < -0.5, 2] -= 0.02
    assert regot.align(source, target, init=np.eye(4)).left_out == pytest.approx(0.25, abs=0.03)


def test_the_shared_divergence_is_the_squared_error_whatever_the_overlap():
    ground = terrain(np.random.default_rng(0), 8000)
    source, target = ground[ground[:, 0] < 0.3] + [0.02, 0, 0.02], ground[ground[:, 0] > -0.5]
    result = regot.icp(source, target, residual="plane", max_distance=0.04, kernel="tukey")
    curve = result.shared_divergences
    assert len(curve) == len(result.history) + 1
    assert curve[0] == pytest.approx(8e-4, rel=0.15)
    assert curve[-1] < 2e-5 < 0.1 < result.sinkhorn_divergence
    assert result.to_dict()["shared_divergences"] == [curve[0], curve[-1]]


def test_only_the_verdict_of_the_bare_loop_takes_a_search(caplog):
    target = terrain(np.random.default_rng(0))
    result = regot.icp(move(target, turn(1, 2, 3)), target)
    with caplog.at_level("INFO", "regot"):
        assert (result.fitness, result.covariance.shape) == (1, (6, 6))
        assert result.inlier_rmse < 1e-4
        assert "Searching" not in caplog.text
        assert result.verdict == "ok"
        assert "Searching" in caplog.text


@pytest.mark.parametrize(("noise", "thinned"), [(0.002, False), (0.02, True)])
def test_the_bare_loop_prepares_surfaces_only_if_its_own_normals_are_poor(
    noise, thinned, monkeypatch
):
    rng, calls = np.random.default_rng(0), []
    monkeypatch.setattr("regot.result.precision_at", lambda *a: calls.append(a) or precision_at(*a))
    source, target = (rng.normal(terrain(rng, 4000), noise) for _ in "ab")
    result = regot.icp(source, target, residual="plane")
    deviations = result.standard_deviations
    assert bool(calls) == thinned
    judged = regot.evaluate(source, target, result.transform)
    np.testing.assert_allclose(deviations, judged.standard_deviations, rtol=0.3)
    assert result.inlier_distance == pytest.approx(judged.inlier_distance)


def two_walls(rng):
    return np.column_stack([rng.uniform(-5, 5, 400), rng.choice([-1, 1], 400)])


@pytest.mark.parametrize("shape", [plane, pipe, sphere, corridor, two_walls])
def test_the_bare_loop_is_unsure_along_a_free_motion(shape):
    rng = np.random.default_rng(0)
    source, target = (rng.normal(shape(rng), 0.002) for _ in "ab")
    deviations = regot.icp(source, target, max_iterations=0).standard_deviations
    assert deviations.min() < 0.01 < 0.1 < deviations.max()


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
