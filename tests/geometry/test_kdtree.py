import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import special_ortho_group
from shapes import awkward_clouds, terrain, turn

from regot import Cloud
from regot.geometry.kdtree import NearestTracker, build_tree, nearest
from regot.geometry.poses import compose, move


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("kind", awkward_clouds(3))
def test_the_nearest_point_is_scipys(dim, kind):
    points, rng = awkward_clouds(dim)[kind], np.random.default_rng(0)
    queries = rng.normal(size=(700, dim))
    pose = compose(special_ortho_group.rvs(dim, random_state=rng), 0.1)
    rows, gaps = nearest(queries, pose, Cloud(points))
    expected = KDTree(points).query(move(queries, pose))[0]
    np.testing.assert_allclose(np.linalg.norm(gaps, axis=1), expected, atol=1e-6)
    np.testing.assert_allclose(move(queries, pose) - gaps, points[rows], atol=1e-12)
    assert sorted(build_tree(points).order) == list(range(len(points)))


@pytest.mark.parametrize("reach", [0.03, np.inf])
def test_a_tracker_that_skips_searches_still_has_the_nearest_point(reach):
    rng = np.random.default_rng(1)
    source, target = terrain(rng, 6000), terrain(rng)
    tracker, oracle = NearestTracker(source, Cloud(target), reach), KDTree(target)
    for degrees in (20, 8, 3, 1, 0.9, 0.89, 0.5, 0.49, 0, 0, 15):
        pose = turn(degrees, 0, degrees, shift=degrees / 100)
        tracker.update(pose)
        found = np.linalg.norm(move(source, pose) - tracker.points, axis=1)
        expected = oracle.query(move(source, pose))[0]
        np.testing.assert_allclose(found.clip(max=reach), expected.clip(max=reach), atol=1e-6)
