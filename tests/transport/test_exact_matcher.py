import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from transport.awkward import awkward_pair

import regot
from regot.geometry.poses import compose, move
from regot.matchers import Exact
from regot.transport import exact
from regot.transport.multiscale import TransportProblem


def turned(degrees, shift=0.0, scale=1.0):
    return compose(scale * Rotation.from_euler("y", degrees, degrees=True).as_matrix(), shift)


@pytest.mark.parametrize("mass", [1.0, 0.7])
def test_every_pose_of_a_run_gets_its_optimal_plan(mass):
    x, y = awkward_pair("plain", 400, 330)
    match = Exact(mass).bind(regot.Cloud(x), regot.Cloud(y), np.random.default_rng(0))
    for pose in (turned(0), turned(1, 0.01), turned(1, 0.01), turned(120, 5), turned(120, 5, 1.02)):
        matches, moved = match(pose), move(x, pose)
        cost = matches.weights @ ((moved[matches.source] - matches.points) ** 2).sum(axis=1)
        assert cost == pytest.approx(exact(moved, y, mass=mass).cost, rel=1e-11)
        assert np.array_equal(matches.points, y[matches.target])


def test_a_small_move_starts_from_the_last_solution_and_a_jump_does_not(monkeypatch):
    x, y = awkward_pair("plain", 400, 400)
    match = Exact().bind(regot.Cloud(x), regot.Cloud(y), np.random.default_rng(0))
    match(turned(0))
    fresh_starts, guess = [], TransportProblem._guess
    monkeypatch.setattr(
        TransportProblem, "_guess", lambda self: fresh_starts.append(self) or guess(self)
    )
    match(turned(1, shift=50))
    assert not fresh_starts
    match(turned(90))
    assert fresh_starts


def test_moving_part_of_the_mass_removes_the_bias_of_partial_overlap():
    points = np.random.default_rng(0).random((500, 3)) * [3, 2, 1]
    points = points[np.argsort(points[:, 0])]
    x, y, start = points[:400], points[100:], turned(2, 0.02)
    whole, part = (regot.icp(x, y, matcher=Exact(m), init=start).transform for m in (1.0, 0.75))
    assert np.abs(whole - np.eye(4)).max() > 0.3
    assert np.allclose(part, np.eye(4), atol=1e-6)


def test_a_mass_that_is_no_share_is_refused():
    with pytest.raises(regot.RegotError, match="mass: 70"):
        Exact(mass=70)
