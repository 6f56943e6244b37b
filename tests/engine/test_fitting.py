import numpy as np
import pytest
from shapes import any_pose, error, kabsch

from regot.engine.motions import Motion
from regot.engine.residuals import fit_points
from regot.geometry.poses import move


@pytest.mark.parametrize("dim", [2, 3, 7])
def test_the_fit_is_a_rotation_and_as_good_as_the_svds_on_points_of_any_rank(dim):
    rng = np.random.default_rng(dim)
    for rank in [*range(dim + 1)] * 40:
        x = rng.normal(size=(20, rank)) @ rng.choice([-1, 0, 1, 0.3], (rank, dim))
        flip = np.diag(rng.choice([-1, 1], dim))
        y = x @ flip if rng.random() < 0.3 else move(x @ flip, any_pose(rng, dim))
        y = y + rng.choice([0, 0.1]) * rng.normal(size=y.shape)
        pose = fit_points(x, y, np.ones(20), Motion("rigid", dim)).transform
        linear = pose[:-1, :-1]
        np.testing.assert_allclose(linear @ linear.T, np.eye(dim), atol=1e-12)
        assert np.linalg.det(linear) > 0
        own, best = (np.square(move(x, each) - y).sum() for each in (pose, kabsch(x, y)))
        assert own == pytest.approx(best, abs=1e-9)


def test_a_weight_counts_like_a_repeat_and_the_size_is_the_movement():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(5000, 3)), rng.integers(0, 4, 5000)
    y = move(x, any_pose(rng)) + rng.normal(size=x.shape)
    step = fit_points(x, y, weights * 1.0, Motion("rigid", 3))
    x, y = x.repeat(weights, axis=0), y.repeat(weights, axis=0)
    np.testing.assert_allclose(step.transform, kabsch(x, y), atol=1e-12)
    assert step.size == pytest.approx(error(x, step.transform, np.eye(4)), rel=0.02)
