from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from shapes import any_pose, error, terrain, turn

import regot
from regot.engine.loop import Stage, iterate
from regot.engine.motions import AXES, Motion
from regot.engine.residuals import GaussNewton
from regot.engine.surfaces import ToSurface
from regot.geometry.angles import angles_of, rotation_from
from regot.geometry.normals import normals_of
from regot.geometry.poses import compose, move

LOCKS = [lock for count in (1, 2, 3, 5) for lock in combinations(AXES, count)]


def parameters(pose):
    return np.concatenate([angles_of(pose[:3, :3]), pose[:3, 3]])


def test_angles_are_about_the_fixed_axes_in_order():
    for rotation in Rotation.random(20, random_state=0):
        assert np.allclose(angles_of(3 * rotation.as_matrix()), rotation.as_euler("xyz"))
    upright = rotation_from(np.array([0.3, np.pi / 2, 1.0]))
    assert np.allclose(rotation_from(angles_of(upright)), upright)


def test_the_nearest_pose_keeps_what_is_locked_and_leaves_an_allowed_one_alone():
    rng = np.random.default_rng(0)
    for lock in LOCKS:
        motion, locked = Motion("rigid", 3, lock), np.isin(AXES, lock)
        held, other = rng.uniform(-1.4, 1.4, (2, 6))
        given, pose, allowed = (
            compose(rotation_from(each[:3]), each[3:])
            for each in (held, other, np.where(locked, held, other))
        )
        assert np.allclose(motion.nearest(allowed, given), allowed)
        nearest = motion.nearest(pose, given)
        assert np.allclose(motion.nearest(nearest, given), nearest)
        assert np.allclose(nearest[:3, 3], allowed[:3, 3])
    level = Motion("rigid", 3, ("roll", "pitch")).nearest(any_pose(rng), turn(0, 90, 0))
    assert np.allclose(level[2, :3], turn(0, 90, 0)[2, :3])


@pytest.mark.parametrize("lock", LOCKS[::3])
def test_locked_steps_reach_the_constrained_optimum(lock):
    rng = np.random.default_rng(1)
    x, start = terrain(rng, 400), turn(10, -20, 40, shift=[2, 1, -1])
    target = regot.Cloud(move(x, start @ turn(2, -1, 3, shift=[0.03, -0.02, 0.04])))
    normals, rows, free = normals_of(target, 10), np.arange(len(x)), ~np.isin(AXES, lock)
    motion = Motion("rigid", 3, lock)
    residual = GaussNewton(motion.twists, [ToSurface(target, normals)], motion)
    matches = regot.Matches(rows, target.points, target=rows)
    history = iterate(regot.Cloud(x), lambda _: matches, residual, Stage("", 30, 0), start)

    def gaps(values):
        each = parameters(start)
        each[free] = values
        moved = move(x, compose(rotation_from(each[:3]), each[3:]))
        return ((moved - target.points) * normals).sum(axis=1)

    for step in history:
        assert np.allclose(parameters(step.transform)[~free], parameters(start)[~free], atol=1e-12)
    best = least_squares(gaps, parameters(start)[free], xtol=1e-14, ftol=1e-14).x
    assert np.allclose(parameters(history[-1].transform)[free], best, atol=1e-5)


def test_a_locked_shift_is_that_of_the_centroid():
    rng, origin = np.random.default_rng(2), np.array([5e5, 6e6, 300])
    true, target = terrain(rng, 8000), terrain(rng, 8000)
    source = move(true, turn(1, -2, 3, shift=[0.03, 0.02, 0.01])) + origin
    result = regot.align(source, target + origin, lock="z", init=np.eye(4))
    for pose in (result.transform, *(step.transform for step in result.history)):
        assert abs((move(source, pose) - source)[:, 2].mean()) < 1e-8
    assert np.abs(move(source, result.transform) - true - origin).max() < 0.05


def test_target_weights_choose_the_surface_to_fit():
    rng = np.random.default_rng(3)
    source, ground = terrain(rng, 6000), terrain(rng, 6000)
    target = np.vstack([ground, terrain(rng, 12_000) + np.array([0, 0, 0.02])])
    for weights in (np.arange(18_000) < 6000, np.where(np.arange(18_000) < 6000, 1, 1e-3)):
        result = regot.align(source, target, init=np.eye(4), target_weights=weights)
        assert error(source, result.transform, np.eye(4)) < 0.003


@pytest.mark.parametrize(("lock", "words"), [("z,tilt", "'tilt'"), (AXES, "nothing"), (3, "names")])
def test_a_bad_lock_is_refused(lock, words):
    points = terrain(np.random.default_rng(0))
    with pytest.raises(regot.RegotError, match=f"^lock: .*{words}"):
        regot.align(points, points, lock=lock)
