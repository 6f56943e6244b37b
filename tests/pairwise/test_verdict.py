import numpy as np
import pytest
import shapes
import simulate
from shapes import any_pose, error, scan_pair, turn

import regot
from regot.geometry.poses import move


def noisy_pair(shape, noise=0.003):
    rng = np.random.default_rng(0)
    return [points + rng.normal(0, noise, points.shape) for points in (shape(rng), shape(rng))]


@pytest.mark.parametrize(
    ("kind", "points"), [("room", 10_000), ("object", 5000), ("floorplan", 360)]
)
def test_scans_of_different_scenes_fail(kind, points):
    source, target = (scan_pair(seed, kind, points)[0] for seed in (1, 2))
    assert regot.align(source, target).verdict == "failed"


@pytest.mark.parametrize(
    ("kind", "points"), [("room", 10_000), ("object", 5000), ("floorplan", 360)]
)
def test_a_mirror_image_is_named_and_never_reflected(kind, points):
    source, target, _ = scan_pair(0, kind, points, apart=0.2)
    result = regot.align(source * [-1, 1, 1][: source.shape[1]], target)
    assert np.linalg.det(result.transform) == pytest.approx(1)
    assert (result.verdict, "mirror" in result.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("shape", "across", "free"),
    [
        (
            shapes.plane,
            [0, 0, 0.1],
            {"translation along x", "translation along y", "rotation about z"},
        ),
        (shapes.corridor, [0, 0.05, 0.08], {"translation along x"}),
        (shapes.pipe, [0, 0.05, 0.08], {"translation along x", "rotation about x"}),
        (shapes.sphere, [0.03, 0.02, 0.04], {f"rotation about {axis}" for axis in "xyz"}),
    ],
)
@pytest.mark.parametrize("init", ["auto", np.eye(4)], ids=["searched", "local"])
def test_free_motions_are_named_and_do_not_slide(shape, across, free, init):
    source, target = noisy_pair(shape)
    result = regot.align(source + across, target, init=init)
    assert (result.verdict, set(result.free_motions)) == ("degenerate", free)
    assert all(name in result.reason for name in free)
    assert error(source, result.transform @ turn(0, 0, 0, shift=across), np.eye(4)) < 0.005
    assert (result.standard_deviations > 0.1).sum() == len(free)


@pytest.mark.parametrize(("shift", "noise"), [(4.2, 0.003), (0, 0.02)])
def test_a_plane_that_overlaps_little_or_is_noisy_stays_where_it_was_put(shift, noise):
    source, target = noisy_pair(shapes.plane, noise)
    source[:, 0] += shift
    result = regot.align(source, target, init=np.eye(4))
    assert result.verdict == "degenerate"
    assert error(source, result.transform, np.eye(4)) < 0.01


def test_a_scanners_own_pattern_does_not_fix_a_corridor():
    world = simulate.Scene("street", [simulate.Solid(simulate.BOX, [0, 0, 1.5], [200, 2, 1.5], 0)])
    rng = np.random.default_rng(0)
    source, target = (
        simulate.scan(world, simulate.pose(np.eye(3), [x, 0.3, 1.2]), 30_000, 0.01, rng)
        for x in (0, 2)
    )
    assert regot.align(source, target).verdict == "degenerate"


def test_a_restricted_motion_is_free_only_within_its_family():
    source, target = noisy_pair(shapes.sphere)
    assert regot.align(source + 0.3, target, motion="translation").verdict == "ok"


def test_a_symmetric_part_is_ambiguous_and_both_poses_fit():
    source, target = noisy_pair(lambda rng: shapes.sphere(rng) * [4, 2, 1])
    source = move(source, any_pose(np.random.default_rng(0)))
    result = regot.align(source, target)
    assert result.verdict == "ambiguous"
    assert error(source, result.transform, result.alternative) > 1
    for pose in (result.transform, result.alternative):
        radii = np.linalg.norm(move(source, pose) / [4, 2, 1], axis=1)
        assert np.abs(radii - 1).mean() < 0.01
        assert regot.evaluate(source, target, pose).verdict == "ambiguous"


@pytest.mark.parametrize("teeth", [3, 7])
def test_a_nearly_aligned_gear_stays_put(teeth):
    source, target = noisy_pair(lambda rng: shapes.gear(rng, teeth), 0.001)
    nudge = turn(3, -2, 6, shift=0.03)
    result = regot.align(move(source, nudge), target)
    assert result.verdict == "ambiguous"
    assert error(source, result.transform @ nudge, np.eye(4)) < 0.005


@pytest.mark.parametrize("miss", [turn(0, 0, 2), turn(0, 0, 0, shift=0.06), turn(0, 0, 90)])
def test_evaluate_tells_the_truth_from_a_miss_and_moves_neither(miss):
    source, target, truth = scan_pair(0, "room", 20_000, apart=0.3)
    for pose, verdict in ((truth, "ok"), (miss @ truth, "failed")):
        result = regot.evaluate(source, target, pose)
        assert (result.verdict, result.history, result.alternative) == (verdict, [], None)
        np.testing.assert_array_equal(result.transform, pose)


def test_a_bare_loop_stuck_in_the_wrong_basin_fails():
    source, target, truth = scan_pair(0, "room", 10_000)
    assert (
        regot.icp(source, target, init=turn(0, 0, 120) @ truth, max_iterations=30).verdict
        == "failed"
    )


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", [kind for kind in shapes.awkward_clouds(3) if kind != "one point"])
def test_awkward_clouds_get_a_rigid_pose_and_are_not_ok_against_a_stranger(dim, kind):
    source = shapes.awkward_clouds(dim)[kind]
    stranger = np.random.default_rng(9).normal(size=(800, dim))
    for pair in ((source, stranger), (stranger, source)):
        result = regot.align(*pair)
        assert np.linalg.det(result.transform) == pytest.approx(1)
        assert result.verdict != "ok"
        assert np.isfinite([result.fitness, result.sinkhorn_divergence]).all()
