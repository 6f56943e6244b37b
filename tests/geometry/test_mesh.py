import numpy as np
import pytest
from scipy.spatial import ConvexHull, KDTree

from regot import Cloud, RegotError
from regot.geometry.mesh import closest_on, sample_surface


def test_samples_fall_on_faces_in_proportion_to_their_areas():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 1, 5.0]])
    faces, rng = np.arange(6).reshape(2, 3), np.random.default_rng(0)
    samples, normals = sample_surface(points, faces, 20_000, rng)
    high = samples[:, 2] > 1
    assert high.mean() == pytest.approx(0.75, abs=1e-3)
    np.testing.assert_allclose(samples[high].mean(axis=0), points[3:].mean(axis=0), atol=0.02)
    np.testing.assert_allclose(normals, [[0, 0, 1]] * 20_000)


def test_a_mesh_with_no_area_is_refused():
    with pytest.raises(RegotError, match="no area"):
        sample_surface(np.eye(3), np.array([[0, 0, 1]]), 5, np.random.default_rng(0))


def test_the_closest_point_is_on_its_face_and_no_sample_is_closer():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    faces = np.vstack([ConvexHull(points).simplices, rng.choice(300, (10, 3), replace=False)])
    queries = rng.normal(size=(2000, 3))
    found, spots = closest_on(Cloud(points, faces=faces), queries)
    shares = np.linalg.solve(points[faces[found]].transpose(0, 2, 1), spots[..., None])[..., 0]
    assert shares.min() > -1e-3
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-3)
    sampled = KDTree(sample_surface(points, faces, 200_000, rng)[0]).query(queries)[0]
    assert (np.linalg.norm(queries - spots, axis=1) <= sampled + 1e-6).all()
