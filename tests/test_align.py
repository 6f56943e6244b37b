import numpy as np
import pytest
from shapes import any_pose, displaced, error, scan_pair, turn

import regot
from regot.geometry.mesh import sample_surface
from regot.geometry.poses import compose, move

POINTS = {"room": 20_000, "street": 30_000, "object": 8000, "floorplan": 360}
TOLERANCE = {"room": 0.005, "street": 0.05, "object": 0.0005, "floorplan": 0.03}


def pair(kind="room", seed=0):
    return scan_pair(seed, kind, POINTS[kind], apart=0.3)


def assert_right(result, source, truth, tolerance):
    assert error(source, result.transform, truth) < tolerance
    assert result.verdict == "ok", result.reason


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize("seed", range(3))
def test_partly_overlapping_scans_meet_from_any_start(kind, seed):
    source, target, truth = pair(kind, seed)
    source, truth = displaced(source, truth, any_pose(np.random.default_rng(seed), len(truth) - 1))
    assert_right(regot.align(source, target, seed=seed), source, truth, TOLERANCE[kind])


@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e6, 0), (1, [5e5, 6e6, 300])])
def test_the_unit_and_map_coordinates_change_nothing(unit, origin):
    source, target, _ = pair()
    expected = move(source, regot.align(source, target).transform)
    x, y = source * unit + origin, target * unit + origin
    np.testing.assert_allclose(
        (move(x, regot.align(x, y).transform) - origin) / unit, expected, atol=1e-4
    )


@pytest.mark.parametrize("junk", [np.nan, np.inf, 0.0, 3.4e38, "strays", "pile"])
def test_junk_rows_change_nothing(junk):
    source, target, truth = pair()
    rng = np.random.default_rng(0)
    rows = {"strays": rng.normal(0, 1e5, (30, 3)), "pile": np.full((30_000, 3), 77.0)}
    rows = rows[junk] if junk in rows else np.full((30_000, 3), junk)
    spoiled = [rng.permutation(np.vstack([points, rows])) for points in (source, target)]
    assert_right(regot.align(*spoiled), source, truth, 0.005)


@pytest.mark.parametrize("sparse", [0, 1])
def test_densities_may_differ_twentyfold(sparse):
    *clouds, truth = scan_pair(0, "room", 100_000, apart=0.3)
    clouds[sparse] = np.random.default_rng(0).permutation(clouds[sparse])[:5000]
    assert_right(regot.align(*clouds), clouds[0], truth, 0.02)


def test_a_small_part_finds_its_place_in_a_scene_and_the_scene_around_it():
    source, target, truth = scan_pair(0, "room", 100_000, apart=0.1)
    part = source[
        np.linalg.norm(source - source[np.abs(source[:, :2]).sum(axis=1).argmax()], axis=1) < 2
    ]
    part, truth = displaced(part, truth, any_pose(np.random.default_rng(0)))
    assert error(part, regot.align(part, target).transform, truth) < 0.01
    assert error(part, np.linalg.inv(regot.align(target, part).transform), truth) < 0.01


@pytest.mark.parametrize(
    ("motion", "pose"),
    [("yaw", turn(0, 0, 140, shift=[3, -2, 1])), ("translation", turn(0, 0, 0, shift=[3, -2, 1]))],
)
def test_a_restricted_motion_holds_throughout(motion, pose):
    source, target, truth = pair()
    source = move(source, np.linalg.inv(pose) @ truth)
    result = regot.align(source, target, motion=motion)
    assert_right(result, source, pose, 0.005)
    fixed = slice(2, 3) if motion == "yaw" else slice(0, 3)
    for entry in result.history:
        np.testing.assert_array_equal(entry.transform[fixed, :3], np.eye(3)[fixed])
    assert not result.standard_deviations[:2].any()


@pytest.mark.parametrize(
    ("kind", "scale"), [("room", 1e-3), ("object", 37), ("room", 1.1), ("floorplan", 5)]
)
def test_similarity_finds_any_scale(kind, scale):
    source, target, truth = pair(kind)
    pose = any_pose(np.random.default_rng(0), len(truth) - 1)
    pose[:-1] *= scale
    source, truth = displaced(source, truth, pose)
    assert_right(
        regot.align(source, target, motion="similarity"), source, truth, 2 * TOLERANCE[kind]
    )


def test_a_mesh_is_its_surface_as_target_and_as_source(data):
    model, rng = regot.read(data / "shapes/bracket.obj"), np.random.default_rng(0)
    size, truth = np.ptp(model.points), any_pose(rng)
    surface, normals = sample_surface(model.points, model.faces, 20_000, rng)
    scan = move(surface[normals @ [1, 1, 1] > 0], np.linalg.inv(truth))
    result = regot.align(scan, model)
    assert error(scan, result.transform, truth) < 1e-6 * size
    assert result.inlier_rmse < 1e-6 * size
    assert regot.distances(scan, model, truth).max() < 1e-6 * size
    assert error(scan, np.linalg.inv(regot.align(model, scan).transform), truth) < 1e-3 * size
    nudged = regot.icp(scan, model, init=turn(1, 0, 1) @ truth, residual="plane")
    assert error(scan, nudged.transform, truth) < 1e-6 * size


def test_three_rough_picks_are_a_start():
    source, target, truth = pair()
    picked = source[[100, 9000, 17_000]]
    aimed = move(picked, truth) + np.random.default_rng(0).normal(0, 0.1, (3, 3))
    assert_right(regot.align(source, target, picks=(picked, aimed)), source, truth, 0.005)


def test_an_init_stays_local_and_says_that_it_is_wrong():
    source, target, truth = pair()
    assert_right(
        regot.align(source, target, init=turn(3, 2, 8, shift=0.2) @ truth), source, truth, 0.005
    )
    result = regot.align(source, target, init=turn(0, 0, 180) @ truth)
    assert error(source, result.transform, truth) > 1
    assert result.verdict == "failed"


@pytest.mark.parametrize("unstable", [0, 1e-3])
def test_only_stable_ground_drives_the_fit(unstable):
    source, target, truth = pair()
    slid = source[:, 1] < np.quantile(source[:, 1], 0.6)
    changed = source + slid[:, None] * [0.1, 0.1, -0.1]
    assert error(source, regot.align(changed, target).transform, truth) > 0.05
    cloud = regot.Cloud(changed, fields={"stable": np.where(slid, unstable, 1.0)})
    assert error(source, regot.align(cloud, target, weights="stable").transform, truth) < 0.01


def test_2d_scans_saved_with_a_constant_z_are_still_2d():
    source, target, truth = pair("floorplan")
    x, y = (np.column_stack([points, np.full(360, z)]) for points, z in ((source, 0), (target, 2)))
    lifted = compose(np.eye(3), [*truth[:2, 2], 2])
    lifted[:2, :2] = truth[:2, :2]
    result = regot.align(x, y)
    assert_right(result, x, lifted, 0.03)
    assert result.covariance.shape == (6, 6)
    assert regot.evaluate(x, y, result.transform).verdict == "ok"
    assert (
        regot.evaluate(x, y, turn(0, 0, 0, shift=[0, 0, 1]) @ result.transform).verdict == "failed"
    )


def test_a_map_is_prepared_once_and_gives_the_same_bits():
    source, target, _ = pair()
    fresh, cloud = regot.align(source, target), regot.Cloud(target)
    first, second = regot.align(pair(seed=1)[0], cloud), regot.align(source, cloud)
    assert first._assessment.target.cloud is second._assessment.target.cloud
    np.testing.assert_array_equal(second.transform, fresh.transform)
