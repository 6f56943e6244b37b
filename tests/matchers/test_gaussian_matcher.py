import numpy as np
import pytest
from scipy.stats import special_ortho_group

from regot import Cloud
from regot.geometry.poses import compose, move
from regot.matchers.gaussian import Gaussian
from regot.transport import HDGaussian


@pytest.mark.parametrize(
    ("size", "dim", "fitted"), [(2, None, 1), (3, None, 2), (3, 1, 1), (12, None, "cv")]
)
def test_turning_the_model_equals_fitting_the_moved_source(size, dim, fitted):
    rng = np.random.default_rng(size)
    x, y = (rng.normal(size=(n, size)) * rng.random(size) + 3 for n in (200, 150))
    match = Gaussian(dim).bind(Cloud(x), Cloud(y), rng)
    for scale in (1, 0.3):
        pose = compose(scale * special_ortho_group.rvs(size, random_state=rng), rng.random(size))
        moved = move(x, pose)
        expected = HDGaussian.fit(moved, fitted).monge_map(HDGaussian.fit(y, fitted))(moved)
        np.testing.assert_allclose(match(pose).points, expected, atol=1e-9)


@pytest.mark.parametrize("target_rank", range(4))
@pytest.mark.parametrize("source_rank", range(4))
def test_flat_and_collinear_clouds_get_as_much_of_the_target_as_they_can(source_rank, target_rank):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(90, r)) @ rng.normal(size=(r, 3)) for r in (source_rank, target_rank))
    points = Gaussian().bind(Cloud(x + 1), Cloud(y + 2), rng)(np.eye(4)).points - 2
    np.testing.assert_allclose(points.mean(axis=0), y.mean(axis=0), atol=1e-9)
    missing = np.cov(y.T) - np.cov(points.T)
    assert np.linalg.matrix_rank(missing, tol=1e-9) == max(target_rank - source_rank, 0)
